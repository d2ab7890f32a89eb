package route

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"entry/internal/policy/secret"
)

// The descriptors that entry-proxy starts with.
const (
	ListenerFD = 3 // a listening TCP socket on loopback
	FeedFD     = 4 // a pipe of messages from Encode; its end means exit
)

// maxKey is above any real key, and about what servers take in one header.
const maxKey = 32 << 10

// State is all that the proxy knows. Each message replaces it.
type State struct {
	Grants    []Grant
	Keys      map[string]secret.Value // by name; empty if the key has been withdrawn
	AccessLog bool
}

type message struct {
	Grants    []Grant
	Keys      map[string][]byte // bytes, because JSON would mend a string that is not UTF-8
	AccessLog bool
}

// Encode returns one message of the feed, which holds the keys. Those that cannot
// be used are withdrawn in it and named in unfit, so the message is good either way.
func Encode(grants []Grant, value func(name string) secret.Value, accessLog bool) (line []byte, unfit error) {
	keys := map[string][]byte{}
	var names []string
	for _, g := range grants {
		key := strings.TrimSpace(strings.TrimPrefix(value(g.Name).Reveal(), "\ufeff"))
		if !fitsHeader(key) || len(key) > maxKey {
			key, names = "", append(names, g.Name)
		}
		keys[g.Name] = []byte(key)
	}
	slices.Sort(names)
	if len(names) > 0 {
		unfit = fmt.Errorf("%s cannot go in an HTTP header: a proxied key is one line of at most %d KB",
			strings.Join(slices.Compact(names), ", "), maxKey>>10)
	}
	line, _ = json.Marshal(message{grants, keys, accessLog}) // strings, bytes and flags always encode
	return append(line, '\n'), unfit
}

// Decoder reads the feed.
type Decoder struct{ json *json.Decoder }

// NewDecoder reads messages from feed.
func NewDecoder(feed io.Reader) Decoder { return Decoder{json.NewDecoder(feed)} }

// Next waits for a message. At the end of the feed it returns io.EOF.
func (d Decoder) Next() (State, error) {
	var m message
	if err := d.json.Decode(&m); errors.Is(err, io.EOF) {
		return State{}, io.EOF
	} else if err != nil {
		// The decoder's own error may quote the feed.
		return State{}, errors.New("the feed of keys is malformed: entry and entry-proxy must be of one version")
	}
	state := State{m.Grants, map[string]secret.Value{}, m.AccessLog}
	for name, key := range m.Keys {
		state.Keys[name] = secret.New(string(key))
	}
	return state, nil
}
