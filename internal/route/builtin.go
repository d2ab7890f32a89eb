package route

const bearer = "Authorization: Bearer"

// builtins holds each provider's default address, the variables that move it,
// and the header of its key.
var builtins = [...]struct{ name, upstream, urlEnv, header string }{
	{"OPENAI_API_KEY", "https://api.openai.com/v1", "OPENAI_BASE_URL,OPENAI_API_BASE", bearer},
	{"ANTHROPIC_API_KEY", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "X-Api-Key"},
	{"ANTHROPIC_AUTH_TOKEN", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", bearer},
	{"GEMINI_API_KEY", "https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL", "X-Goog-Api-Key"},
	{"GOOGLE_API_KEY", "https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL", "X-Goog-Api-Key"},
}

// Builtin returns the built-in route of a key.
func Builtin(name string) (Route, bool) {
	for _, b := range &builtins {
		if b.name == name {
			return Route{Upstream: b.upstream, URLEnv: b.urlEnv, Header: b.header}, true
		}
	}
	return Route{}, false
}
