// Package route says where a proxied key may go, and carries that from entry to
// entry-proxy. It is linked into PID 1, so it holds data and validation only.
package route

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Route is where one key goes.
type Route struct {
	Upstream  string   // the base URL of the API
	URLEnv    string   // the variable that tells a program that URL, or "NAME/path"; commas separate several
	Header    string   // "Name", or "Name: Prefix"; commas separate several
	Allow     []string // "METHOD", "/path" or "METHOD /path"; none allows everything
	AllowHTTP bool     // plain HTTP may leave this host
}

// Resolve returns the checked route of the key name: the built-in one, overlaid
// by what custom sets. A URL variable that is already set gives the upstream.
func Resolve(name string, custom Route, getenv func(string) string) (Route, error) {
	builtin, _ := Builtin(name)
	r := custom
	r.Upstream = cmp.Or(strings.TrimSpace(r.Upstream), builtin.Upstream)
	r.URLEnv = cmp.Or(strings.TrimSpace(r.URLEnv), builtin.URLEnv)
	r.Header = cmp.Or(strings.TrimSpace(r.Header), builtin.Header, bearer)
	if len(r.urlVars()) == 0 {
		return Route{}, fmt.Errorf("%s has no built-in proxy route: give it an upstream and a url_env under routes: in the settings file", name)
	}
	source := "upstream"
	for _, v := range r.urlVars() {
		if value := strings.TrimSpace(getenv(v.name)); value != "" && v.name != name {
			base, ok := strings.CutSuffix(strings.TrimRight(value, "/"), v.path)
			if !ok {
				return Route{}, fmt.Errorf("the proxy route of %s: %s must end in %s, or give the route a url_env of its own", name, v.name, v.path)
			}
			r.Upstream, source = base, v.name
			break
		}
	}
	if err := r.check(name, source); err != nil {
		return Route{}, fmt.Errorf("the proxy route of %s: %w", name, err)
	}
	return r, nil
}

func (r Route) check(name, source string) error {
	for _, v := range r.urlVars() {
		if v.name == name || !consistsOf(v.name, "_") || !Contained(v.path) {
			return errors.New("url_env must be the name of another variable, such as GATEWAY_URL")
		}
	}
	if r.Upstream == "" {
		return fmt.Errorf("it has no upstream: set upstream, or the variable %s", r.urlVars()[0].name)
	}
	if _, err := r.URL(); err != nil {
		return fmt.Errorf("%s %w", source, err)
	}
	reserved := []string{
		"host", "connection", "content-length", "transfer-encoding", "upgrade", "te", "trailer", "keep-alive",
		"proxy-connection", "accept-encoding", "expect",
	}
	for _, h := range r.Headers() {
		if !consistsOf(h.Name, "-_") || !fitsHeader(h.Prefix) || strings.ContainsAny(h.Prefix, "${<") {
			return errors.New(`header must be a name and an optional prefix, such as "X-Api-Key" or "Authorization: Bearer"`)
		}
		if slices.Contains(reserved, strings.ToLower(h.Name)) {
			return fmt.Errorf("header %s steers the connection and cannot carry a key", h.Name)
		}
	}
	_, err := r.Rules()
	return err
}

// urlVar is a variable that holds the upstream's URL followed by path.
type urlVar struct{ name, path string }

func (r Route) urlVars() (vars []urlVar) {
	for word := range strings.FieldsFuncSeq(r.URLEnv, func(c rune) bool { return c == ',' || c == ' ' }) {
		name, _, _ := strings.Cut(word, "/")
		vars = append(vars, urlVar{name, strings.TrimRight(word[len(name):], "/")})
	}
	return vars
}

// URL returns the upstream, with no slash at the end of its path. An error
// never quotes it, since it could hold a password.
func (r Route) URL() (*url.URL, error) {
	u, err := url.Parse(r.Upstream)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" {
		return nil, errors.New("is not a URL like https://api.example.com/v1")
	}
	_, badPort := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16)
	switch {
	case badPort != nil:
		return nil, errors.New("has a port above 65535")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("must not have a user, a password, a query or a fragment")
	case !Contained(u.Path):
		return nil, errors.New("must not have .. in its path")
	case u.Scheme == "http" && !r.AllowHTTP && !isLoopback(u.Hostname()):
		return nil, errors.New("would send the key unencrypted: use https, or set allow_http: true in the route")
	}
	u.Host = strings.ToLower(u.Host)
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	return u, nil
}

// Header is a header that may carry a key, and what stands before the key in its value.
type Header struct{ Name, Prefix string }

// Headers parses the field Header.
func (r Route) Headers() (headers []Header) {
	for text := range strings.SplitSeq(r.Header, ",") {
		name, prefix, _ := strings.Cut(text, ":")
		prefix = strings.TrimSpace(prefix)
		if prefix != "" && !strings.HasSuffix(prefix, "=") {
			prefix += " "
		}
		headers = append(headers, Header{strings.TrimSpace(name), prefix})
	}
	return headers
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// consistsOf reports whether text is a word of letters, digits and the bytes in extra.
func consistsOf(text, extra string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && !strings.ContainsRune(extra, c)
	})
}

func fitsHeader(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c == 0x7f })
}
