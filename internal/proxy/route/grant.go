package route

import (
	"encoding/hex"
	"strings"

	"entry/internal/procenv"

	"golang.org/x/sys/unix"
)

// Grant is one process's right to use the key Name through the proxy.
type Grant struct {
	Name, Placeholder string
	Route             Route // as Resolve returned it
}

// Env returns the variables that the process gets, given the proxy's origin,
// "http://127.0.0.1:PORT". The URL keeps the upstream's path and names no key:
// the placeholder picks the route, so two keys can share a URL variable.
func (g Grant) Env(origin string) []procenv.Var {
	if upstream, err := g.Route.URL(); err == nil {
		origin += upstream.EscapedPath()
	}
	env := []procenv.Var{{Name: g.Name, Value: g.Placeholder}}
	for _, v := range g.Route.urlVars() {
		env = append(env, procenv.Var{Name: v.name, Value: origin + v.path})
	}
	return env
}

const (
	placeholderPrefix = "entry-placeholder-"
	placeholderBytes  = 16
)

// Placeholder returns a new random stand-in for a key.
func Placeholder() string {
	var random [placeholderBytes]byte
	for {
		// A read this small is never short, and is interrupted only early in boot.
		switch _, err := unix.Getrandom(random[:], 0); err {
		case nil:
			return placeholderPrefix + hex.EncodeToString(random[:])
		case unix.EINTR:
		default:
			panic("getrandom: " + err.Error()) // as crypto/rand does: there is no safe way on
		}
	}
}

// IsPlaceholder reports whether value came from Placeholder.
func IsPlaceholder(value string) bool {
	digits, ok := strings.CutPrefix(value, placeholderPrefix)
	return ok && len(digits) == 2*placeholderBytes && strings.Trim(digits, "0123456789abcdef") == ""
}
