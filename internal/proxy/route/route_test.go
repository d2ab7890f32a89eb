package route

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"entry/internal/policy/secret"
	"entry/internal/procenv"
)

const origin = "http://127.0.0.1:9"

func resolve(name string, custom Route, env map[string]string) (Route, error) {
	return Resolve(name, custom, func(variable string) string { return env[variable] })
}

func TestEveryBuiltinResolves(t *testing.T) {
	upstreams := map[string]string{} // by variable
	for _, b := range &builtins {
		custom := Route{}
		if b.upstream == "" {
			custom.Upstream = "https://own.test"
		}
		r, err := resolve(b.name, custom, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, v := range r.urlVars() {
			if other, shared := upstreams[v.name]; shared && other != r.Upstream {
				t.Errorf("%s moves two providers", v.name)
			}
			upstreams[v.name] = r.Upstream
		}
	}
}

func TestEnv(t *testing.T) {
	for _, row := range []struct {
		name           string
		custom         Route
		env            map[string]string
		upstream, urls string
	}{
		{"OPENAI_API_KEY", Route{}, nil, "https://api.openai.com/v1", "OPENAI_BASE_URL=/v1 OPENAI_API_BASE=/v1"},
		{
			"OPENAI_API_KEY", Route{Upstream: "https://file.test"}, map[string]string{"OPENAI_API_BASE": " https://set.test/a%20b/\r"},
			"https://set.test/a%20b", "OPENAI_BASE_URL=/a%20b OPENAI_API_BASE=/a%20b",
		},
		{
			"GROQ_API_KEY", Route{}, map[string]string{"GROQ_API_BASE": "https://set.test/groq/openai/v1"},
			"https://set.test/groq", "GROQ_BASE_URL=/groq GROQ_API_BASE=/groq/openai/v1",
		},
		{"T", Route{Upstream: "http://LOCALHOST:1/", URLEnv: "A, B"}, nil, "http://LOCALHOST:1/", "A= B="},
		{"T", Route{Upstream: "http://[::1]:1", URLEnv: "A"}, nil, "http://[::1]:1", "A="},
		{"T", Route{Upstream: "http://gateway.test", URLEnv: "A", AllowHTTP: true}, nil, "http://gateway.test", "A="},
	} {
		r, err := resolve(row.name, row.custom, row.env)
		if err != nil || r.Upstream != row.upstream {
			t.Errorf("%+v: got %+v, %v", row, r, err)
		}
		want := []procenv.Var{{Name: row.name, Value: "p"}}
		for word := range strings.FieldsSeq(row.urls) {
			name, path, _ := strings.Cut(word, "=")
			want = append(want, procenv.Var{Name: name, Value: origin + path})
		}
		if got := (Grant{row.name, "p", r}).Env(origin); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestResolveNamesTheFault(t *testing.T) {
	const up = "https://api.test"
	for _, row := range []struct {
		custom Route
		want   string
	}{
		{Route{}, "routes:"},
		{Route{Upstream: up}, "url_env"},
		{Route{URLEnv: "U"}, "no upstream"},
		{Route{URLEnv: "T", Upstream: up}, "another variable"},
		{Route{URLEnv: "A=B", Upstream: up}, "another variable"},
		{Route{URLEnv: "U", Upstream: "api.test/hidden"}, "not a URL"},
		{Route{URLEnv: "U", Upstream: up + ":99999"}, "port"},
		{Route{URLEnv: "U", Upstream: "https://u:hidden@api.test"}, "password"},
		{Route{URLEnv: "U", Upstream: up + "?key=hidden"}, "query"},
		{Route{URLEnv: "U", Upstream: up + "/a/../b"}, ".."},
		{Route{URLEnv: "U", Upstream: "http://127.0.0.1.api.test"}, "allow_http"},
		{Route{URLEnv: "U", Upstream: up, Header: "Authorization Bearer"}, "header must"},
		{Route{URLEnv: "U", Upstream: up, Header: "Authorization: Bearer ${T}"}, "header must"},
		{Route{URLEnv: "U", Upstream: up, Header: "A: b\r\nC: d"}, "header must"},
		{Route{URLEnv: "U", Upstream: up, Header: "Host"}, "cannot carry"},
		{Route{URLEnv: "U", Upstream: up, Allow: []string{"models"}}, "allow entry"},
		{Route{URLEnv: "U", Upstream: up, Allow: []string{""}}, "allow entry"},
		{Route{URLEnv: "U", Upstream: up, Allow: []string{"GET /**"}}, "allow entry"},
	} {
		if _, err := resolve(
			"T",
			row.custom,
			nil,
		); err == nil || !strings.Contains(err.Error(), row.want) ||
			strings.Contains(err.Error(), "hidden") {
			t.Errorf("%+v: got %v, want %q", row.custom, err, row.want)
		}
	}
}

func TestAllow(t *testing.T) {
	for entry, requests := range map[string]map[string]bool{
		"get":                    {"GET /v1/a/b": true, "POST /v1/a": false},
		"/v1/models":             {"PUT /v1/models": true, "GET /v1/models/a": false, "GET /v1/modelsx": false, "GET /v1": false},
		"POST /chat/completions": {"POST /v1/chat/completions": true, "GET /v1/chat/completions": false},
		"* /files/*":             {"GET /v1/files/a/b": true, "GET /v1/files": false},
		"/files/*/content":       {"GET /v1/files/a/content": true, "GET /v1/files/a/b/content": false},
		"/models/m*:run":         {"GET /v1/models/m1:run": true, "GET /v1/models/m1:delete": false, "GET /v1/models/x:run": false},
	} {
		rules, err := Route{Upstream: "https://api.test/v1", Allow: []string{entry}}.Rules()
		if err != nil {
			t.Fatal(err)
		}
		for request, want := range requests {
			if method, path, _ := strings.Cut(request, " "); rules[0].Allows(method, path) != want {
				t.Errorf("%q and %q: want %v", entry, request, want)
			}
		}
	}
}

// A path that is accepted stays in place under the decodings that servers apply.
func FuzzContained(f *testing.F) {
	for _, seed := range []string{"a/b", "../x", "%2e%2e/x", "%252e./x", `..\x`, "..;a/x", "%zz/%2e%2e/%2e%2e", "a..b/100%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		p := "/base/" + rest
		if !Contained(p) {
			return
		}
		for range 5 {
			if clean := path.Clean(strings.ReplaceAll(p, `\`, "/")); !Below("/base", clean) {
				t.Fatalf("%q leads to %q", rest, clean)
			}
			if decoded, err := url.PathUnescape(p); err == nil {
				p = decoded
			}
		}
	})
}

// What Resolve accepts, the proxy can use.
func FuzzResolve(f *testing.F) {
	f.Add("https://api.test/v1/", "A,B/x", "X-Key, Authorization: Token token=", "GET /a/*")
	f.Fuzz(func(t *testing.T, upstream, urlEnv, header, allow string) {
		r, err := resolve("T", Route{Upstream: upstream, URLEnv: urlEnv, Header: header, Allow: []string{allow}}, nil)
		if err != nil {
			return
		}
		u, err := r.URL()
		if err != nil || u.Scheme != "https" && !isLoopback(u.Hostname()) {
			t.Fatalf("accepted %q: %v", upstream, err)
		}
		for _, v := range (Grant{"T", "p", r}).Env(origin)[1:] {
			if strings.ContainsAny(v.Name+v.Value, "\x00\n") || !Below(origin, v.Value) {
				t.Fatalf("the child would get %q", v)
			}
		}
	})
}

func TestPlaceholder(t *testing.T) {
	a, b := Placeholder(), Placeholder()
	if a == b || !IsPlaceholder(a) || IsPlaceholder(a+"0") || IsPlaceholder(a[:len(a)-3]+"x00") {
		t.Errorf("%s, %s", a, b)
	}
}

func TestFeed(t *testing.T) {
	grants := []Grant{{"T", "p", Route{"https://api.test", "U", bearer, []string{"GET"}, true}}}
	encode := func(key string) ([]byte, error) {
		return Encode(grants, func(string) secret.Value { return secret.New(key) }, true)
	}
	first, _ := encode("\ufeffone\xff\r\n")
	second, _ := encode("")
	feed := NewDecoder(bytes.NewReader(append(first, second...)))
	for _, key := range []string{"one\xff", ""} {
		state, err := feed.Next()
		if err != nil || !reflect.DeepEqual(state.Grants, grants) || !state.AccessLog || state.Keys["T"].Reveal() != key {
			t.Errorf("got %+v, %v", state, err)
		}
	}
	if _, err := feed.Next(); !errors.Is(err, io.EOF) {
		t.Errorf("at the end: %v", err)
	}
	if _, err := NewDecoder(bytes.NewReader(first[:len(first)-5])).Next(); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("half a message: %v", err)
	}
	if _, err := encode("hidden\nlines"); err == nil || strings.Contains(fmt.Sprint(err), "hidden") {
		t.Errorf("a key of two lines: %v", err)
	}
}
