package policy

// A trait is what one word of a name says about the value.
type trait uint32

const (
	// Words that name a secret.
	password   trait = 1 << iota // any value can be one
	secretWord                   // SECRET and its kin
	token
	key
	connection // a secret unless it is plainly an address
	credential // as often the name of a method
	hint       // a secret only if the value looks random
	wallet     // holds a public address, or a private key, which is longer
	carrier    // a URL or list under this name is a secret if a part of it looks random

	// Words that say what else the value is.
	setting    // something about the secret
	identifier // public, however random it looks
	noun       // names something that may have a random name
	whose      // says whose secret it is as often as something about it
	location   // where the secret is kept
	program    // what prints the secret
	quantity   // a number
	toggle     // on or off
	text       // STRING
	variant    // which one of several, or in what encoding: changes nothing

	// Words that qualify a secret word after them.
	guarding // API key, access token
	public   // public key
	data     // cache key
	lexical  // end-of-text token
	object   // pull secret: the name of one in Kubernetes
	flow     // reset password
	message  // error text about an invalid token
	listing  // redacted keys
	signer   // GPG key: a fingerprint
	link     // connection string
	plural

	loose // has other meanings, so it counts in full only at the end of a name
	plain // a word that only looks like one of the above

	secretKinds = password | secretWord | token | key | connection | credential
)

// has reports whether t has any of the traits in some.
func (t trait) has(some trait) bool { return t&some != 0 }

// hasAll reports whether t has each of the traits in all.
func (t trait) hasAll(all trait) bool { return t&all == all }
