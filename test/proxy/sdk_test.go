package proxy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"entry/test/rig"
)

// The older Anthropic SDK sends its key in X-Api-Key, the newer in Authorization.
var sdks = []string{
	"openai@6.49.0", "@anthropic-ai/sdk@1.25.0", "older-anthropic@npm:@anthropic-ai/sdk@0.60.0", "@google/genai@1.52.0",
}

// providers plays the three APIs. Each answer quotes the key that came with the request.
func providers(w http.ResponseWriter, r *http.Request) {
	key := bearer(r) + r.Header.Get("X-Api-Key") + r.Header.Get("X-Goog-Api-Key")
	var request struct{ Stream bool }
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		_ = json.NewDecoder(r.Body).Decode(&request)
	}
	w.Header().Set("Content-Type", map[bool]string{false: "application/json", true: "text/event-stream"}[request.Stream])
	switch path := r.URL.Path; {
	case path == "/v1/chat/completions" && request.Stream:
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\ndata: [DONE]\n\n", key)
	case path == "/v1/chat/completions":
		fmt.Fprintf(w, `{"choices":[{"message":{"content":%q}}]}`, key)
	case path == "/v1/files":
		if _, file, err := r.FormFile("file"); err == nil {
			fmt.Fprintf(w, `{"bytes":%d}`, file.Size)
		}
	case path == "/v1/messages" && request.Stream:
		fmt.Fprintf(w,
			"event: content_block_delta\ndata: {\"type\":\"content_block_delta\",\"delta\":{\"text\":%q}}\n\n", key)
	case path == "/v1/messages":
		fmt.Fprintf(w, `{"content":[{"type":"text","text":%q}]}`, key)
	case path == "/v1beta/models/m:generateContent":
		fmt.Fprintf(w, `{"candidates":[{"content":{"parts":[{"text":%q}]}}]}`, key)
	default:
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprintf(w, `{"error":{"message":"nothing for %s"}}`, key)
	}
}

func TestOfficialSDKs(t *testing.T) {
	modules, m := rig.NPM(t, sdks...)+"/node_modules", newMock(t, true, providers)
	cmd := entry(t, []string{
		m.trust(),
		"OPENAI_API_KEY=" + rig.Canary(), "OPENAI_BASE_URL=" + m.URL + "/v1",
		"ANTHROPIC_API_KEY=" + rig.Canary(), "ANTHROPIC_BASE_URL=" + m.URL,
		"GEMINI_API_KEY=" + rig.Canary(), "GOOGLE_GEMINI_BASE_URL=" + m.URL,
	}, "--redact", "off", "--grant", "OPENAI_API_KEY:proxy", "--grant", "ANTHROPIC_API_KEY:proxy",
		"--grant", "GEMINI_API_KEY:proxy", "--", "node", "sdks.mjs")
	rig.Write(t, cmd.Dir+"/sdks.mjs", readFile(t, "testdata/sdks.mjs"), 0o644)
	rig.Must(t, os.Symlink(modules, cmd.Dir+"/node_modules"))
	// A label shows both that the real key arrived, and that it did not come back.
	want(t, rig.Run(t, cmd).OK(t),
		"openai: [redacted OPENAI_API_KEY]", "openai stream: [redacted OPENAI_API_KEY]", "openai upload: 5242880",
		"openai error: 404 nothing for [redacted OPENAI_API_KEY]", "openai guess: 401 entry-proxy: ",
		"\nanthropic: [redacted ANTHROPIC_API_KEY]", "\nanthropic stream: [redacted ANTHROPIC_API_KEY]",
		"older anthropic: [redacted ANTHROPIC_API_KEY]", "older anthropic stream: [redacted ANTHROPIC_API_KEY]",
		"gemini: [redacted GEMINI_API_KEY]")
}
