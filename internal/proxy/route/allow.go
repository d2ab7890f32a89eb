package route

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Rule is one entry of a route's Allow. An empty field allows anything.
type Rule struct {
	Method string
	Path   []string // the segments of the whole path, the upstream's included
}

// Rules parses Allow. A path that does not start with the upstream's is taken to be below it.
func (r Route) Rules() ([]Rule, error) {
	upstream, err := r.URL()
	if err != nil {
		return nil, fmt.Errorf("upstream %w", err)
	}
	methods := []string{"*", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
	var rules []Rule
	for _, entry := range r.Allow {
		var rule Rule
		words := strings.Fields(entry)
		ok := len(words) > 0
		if ok && slices.Contains(methods, strings.ToUpper(words[0])) {
			rule.Method, words = strings.Trim(strings.ToUpper(words[0]), "*"), words[1:]
		}
		if len(words) > 0 {
			path := words[0]
			ok = len(words) == 1 && path[0] == '/' && Contained(path) && !strings.ContainsAny(path, "?#")
			if !Below(upstream.Path, path) {
				path = upstream.Path + path
			}
			rule.Path = strings.Split(path, "/")
			ok = ok && !slices.ContainsFunc(rule.Path, func(s string) bool { return strings.Count(s, "*") > 1 })
		}
		if !ok {
			return nil, fmt.Errorf(`allow entry %q is not like "GET", "/models/*" or "POST /chat/completions"`, entry)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// Allows reports whether the rule covers a request. A * stands for any text
// within a segment; as the whole last segment it stands for the rest of the path.
func (r Rule) Allows(method, path string) bool {
	if r.Method != "" && r.Method != method {
		return false
	}
	more := r.Path != nil
	for i, want := range r.Path {
		if !more {
			return false
		}
		if want == "*" && i == len(r.Path)-1 {
			return true
		}
		var segment string
		segment, path, more = strings.Cut(path, "/")
		before, after, wild := strings.Cut(want, "*")
		rest, ok := strings.CutPrefix(segment, before)
		if !ok || !strings.HasSuffix(rest, after) || !wild && rest != "" {
			return false
		}
	}
	return !more
}

// Below reports whether path is base or lies under it.
func Below(base, path string) bool {
	rest, ok := strings.CutPrefix(path, base)
	return ok && (rest == "" || rest[0] == '/')
}

// Contained reports whether no server could read a step up into a decoded path:
// not by decoding it again, taking \ for /, or dropping a segment's ;parameters.
func Contained(path string) bool {
	const rounds = 3
	for range rounds {
		if !fitsHeader(path) {
			return false
		}
		for segment := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '/' || c == '\\' }) {
			if rest, dots := strings.CutPrefix(segment, ".."); dots && (rest == "" || strings.IndexByte(";?# ", rest[0]) >= 0) {
				return false
			}
		}
		decoded := unescape(path)
		if decoded == path {
			return true
		}
		path = decoded
	}
	return false
}

// unescape decodes each well-formed escape and, as a lenient server does, keeps the others.
func unescape(path string) string {
	if !strings.Contains(path, "%") {
		return path
	}
	var out strings.Builder
	for i := 0; i < len(path); i++ {
		if path[i] == '%' && i+3 <= len(path) {
			if c, err := url.PathUnescape(path[i : i+3]); err == nil {
				out.WriteString(c)
				i += 2
				continue
			}
		}
		out.WriteByte(path[i])
	}
	return out.String()
}
