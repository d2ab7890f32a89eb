package policy

import "sync"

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

// index is a hash table over vocabulary. readName and find fill it on first use,
// in microseconds, and it never changes again. A map would cost each start far more.
var index struct {
	once  sync.Once
	slots [1 << indexBits]place
	// Two bytes rule out most words before a list is searched.
	startsIssuer, endsGlued pairs
}

const indexBits = 11

// A place is where a word stands in vocabulary. The zero place is free.
type place struct {
	group, length uint8
	start         uint16
}

// pairs is a set of pairs of bytes that may err towards yes.
type pairs [64]uint64

func (p *pairs) add(s string)      { p[s[0]%64] |= 1 << (s[1] % 64) }
func (p *pairs) has(s string) bool { return p[s[0]%64]&(1<<(s[1]%64)) != 0 }

func fillIndex() {
	for _, list := range [...][]string{issuers[:], likelyIssuers[:], dottedIssuers[:]} {
		for _, prefix := range list {
			index.startsIssuer.add(prefix)
		}
	}
	for _, end := range &glued {
		index.endsGlued.add(end[len(end)-2:])
	}
	for group := range vocabulary {
		words := vocabulary[group].words
		for start := 0; start < len(words); start++ {
			word := words[start : start+span(words[start:], alnum, "")]
			slot := slotOf(word)
			for index.slots[slot].length != 0 {
				slot = (slot + 1) % len(index.slots)
			}
			index.slots[slot] = place{uint8(group), uint8(len(word)), uint16(start)}
			start += len(word)
		}
	}
}

func slotOf(word string) int {
	n := len(word)
	mix := uint64(n) | uint64(word[0])<<8 | uint64(word[n/3])<<16 | uint64(word[n/2])<<24 | uint64(word[n-1])<<32
	return int(mix * 0x9E3779B97F4A7C15 >> (64 - indexBits))
}

// traitsOf looks up a word in upper case.
func traitsOf(word string) trait {
	if word == "" {
		return 0
	}
	for slot := slotOf(word); index.slots[slot].length != 0; slot = (slot + 1) % len(index.slots) {
		if p := index.slots[slot]; int(p.length) == len(word) && vocabulary[p.group].words[p.start:int(p.start)+len(word)] == word {
			return vocabulary[p.group].trait
		}
	}
	return 0
}
