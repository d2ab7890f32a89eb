package proxy

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"entry/internal/policy/secret"
	"entry/internal/proxy/route"
	"entry/internal/redact"
)

// remembered is how many values of one key stay masked, the present one included.
const remembered = 8

// table is one state of the feed, ready for requests. It is immutable.
type table struct {
	grants    map[string]*grant // by placeholder
	headers   []string          // that any grant uses
	history   map[string][]secret.Value
	matcher   *redact.Matcher
	accessLog bool
}

type grant struct {
	name     string
	key      secret.Value
	upstream *url.URL
	headers  []route.Header
	rules    []route.Rule
}

func newTable(state route.State, previous *table) (*table, error) {
	t := &table{grants: map[string]*grant{}, history: map[string][]secret.Value{}, accessLog: state.AccessLog}
	for _, g := range state.Grants {
		upstream, err := g.Route.URL()
		if err != nil {
			return nil, fmt.Errorf("the route of %s: upstream %w", g.Name, err)
		}
		rules, err := g.Route.Rules()
		if err != nil {
			return nil, fmt.Errorf("the route of %s: %w", g.Name, err)
		}
		headers := g.Route.Headers()
		for i := range headers {
			headers[i].Name = http.CanonicalHeaderKey(headers[i].Name)
			if !slices.Contains(t.headers, headers[i].Name) {
				t.headers = append(t.headers, headers[i].Name)
			}
		}
		t.grants[g.Placeholder] = &grant{g.Name, state.Keys[g.Name], upstream, headers, rules}
	}
	if previous != nil {
		maps.Copy(t.history, previous.history)
	}
	for name, key := range state.Keys {
		older := slices.DeleteFunc(slices.Clone(t.history[name]), func(v secret.Value) bool { return v.Reveal() == key.Reveal() })
		t.history[name] = append(older[max(0, len(older)+1-remembered):], key)
	}
	var secrets []secret.Named
	for _, name := range slices.Sorted(maps.Keys(t.history)) {
		for _, key := range t.history[name] {
			secrets = append(secrets, secret.Named{Name: name, Value: key})
		}
	}
	t.matcher = redact.NewMatcher(secrets)
	return t, nil
}

// claim returns the grant whose placeholder is in the header name, if that is
// one of the grant's headers, and what must stand before the key there.
func (t *table) claim(header http.Header, name string) (g *grant, prefix string) {
	values := header[name]
	if len(values) != 1 {
		return nil, ""
	}
	start := strings.LastIndexAny(values[0], " =") + 1
	g = t.grants[values[0][start:]]
	if g == nil {
		return nil, ""
	}
	for _, h := range g.headers {
		if h.Name == name && strings.EqualFold(strings.TrimSpace(values[0][:start]), strings.TrimSpace(h.Prefix)) {
			return g, h.Prefix
		}
	}
	return nil, ""
}

// find returns the grant that decides where a request goes, or nil.
func (t *table) find(header http.Header) *grant {
	for _, name := range t.headers {
		if g, _ := t.claim(header, name); g != nil {
			return g
		}
	}
	return nil
}

// contains reports whether the path stays under the upstream's, however a server decodes it.
func (g *grant) contains(u *url.URL) bool {
	return route.Contained(u.Path) && route.Below(g.upstream.Path, u.Path) &&
		route.Below(g.upstream.EscapedPath(), u.EscapedPath())
}

// allows reports whether the route's rules cover the request, whether or not
// the upstream takes %2F for a slash.
func (g *grant) allows(r *http.Request) bool {
	return len(g.rules) == 0 || slices.ContainsFunc(g.rules, func(rule route.Rule) bool {
		return rule.Allows(r.Method, r.URL.Path) && (r.URL.RawPath == "" || rule.Allows(r.Method, r.URL.RawPath))
	})
}
