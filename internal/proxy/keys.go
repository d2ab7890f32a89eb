package proxy

import (
	"maps"
	"slices"

	"entry/internal/policy/secret"
	"entry/internal/redact"
)

// remembered is how many values of one secret stay masked, the present one included.
const remembered = 8

// history holds the last values of each secret, by name.
type history map[string][]secret.Value

func (h history) add(name string, value secret.Value) {
	older := slices.DeleteFunc(h[name], func(v secret.Value) bool { return v.Reveal() == value.Reveal() })
	h[name] = append(older[max(0, len(older)+1-remembered):], value)
}

// all returns the values in an order that depends on nothing else.
func (h history) all() (secrets []secret.Named) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		for _, value := range h[name] {
			secrets = append(secrets, secret.Named{Name: name, Value: value})
		}
	}
	return secrets
}

// keys is the grants' keys between two rotations. It is immutable.
type keys struct {
	byName  map[string]secret.Value
	matcher *redact.Matcher // finds them, and their earlier values
}
