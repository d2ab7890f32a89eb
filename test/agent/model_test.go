package agent

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

type object = map[string]any

// A toolCall is what the mock model asks an agent to do.
type toolCall struct {
	name string
	args object
}

// A model plays the Anthropic, OpenAI and Gemini APIs. It asks for its calls one
// at a time, and keeps what the agent says came of each.
type model struct {
	calls []toolCall
	key   string // the API key that it accepts

	mu      sync.Mutex
	results []string
	heard   strings.Builder // every request's body
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short body fails to parse below
	var request struct {
		Tools    []json.RawMessage
		Input    []struct{ Output json.RawMessage }
		Messages []struct{ Content json.RawMessage }
		Contents []struct {
			Parts []struct{ FunctionResponse json.RawMessage }
		}
	}
	if !strings.Contains(fmt.Sprint(r.Header), m.key) {
		http.Error(w, "wrong key", http.StatusUnauthorized)
		return
	}
	if json.Unmarshal(body, &request) != nil {
		http.NotFound(w, r)
		return
	}
	var results []string
	keep := func(result json.RawMessage) {
		if result != nil {
			results = append(results, string(result))
		}
	}
	for _, item := range request.Input {
		keep(item.Output)
	}
	for _, content := range request.Contents {
		for _, part := range content.Parts {
			keep(part.FunctionResponse)
		}
	}
	for _, message := range request.Messages {
		var blocks []struct{ Content json.RawMessage }
		_ = json.Unmarshal(message.Content, &blocks) // plain text has no result in it
		for _, block := range blocks {
			keep(block.Content)
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.heard.Write(body)
	var call *toolCall
	if len(request.Tools) > 0 {
		m.results = results
		if len(results) < len(m.calls) {
			call = &m.calls[len(results)]
		}
	}
	id := fmt.Sprint("call_", len(results))
	var events []object
	switch {
	case strings.HasSuffix(r.URL.Path, "/messages"):
		events = anthropicEvents(id, call)
	case strings.HasSuffix(r.URL.Path, "/responses"):
		events = openAIEvents(id, call)
	case strings.HasSuffix(r.URL.Path, ":streamGenerateContent"):
		events = geminiEvents(call)
	default:
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if name, named := event["type"]; named {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func anthropicEvents(id string, call *toolCall) []object {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "done"}, "end_turn"
	if call != nil {
		block = object{"type": "tool_use", "id": id, "name": call.name, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(call.args)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	return []object{
		{
			"type": "message_start",
			"message": object{
				"id":      "msg_" + id,
				"type":    "message",
				"role":    "assistant",
				"model":   "mock",
				"content": []object{},
				"usage":   usage,
			},
		},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}

func openAIEvents(id string, call *toolCall) []object {
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": "done"}}}
	switch {
	case call == nil:
	case call.name == "apply_patch":
		item = object{"type": "custom_tool_call", "call_id": id, "name": call.name, "input": call.args["patch"]}
	default:
		item = object{"type": "function_call", "call_id": id, "name": call.name, "arguments": encode(call.args)}
	}
	return []object{
		{"type": "response.created", "response": object{"id": "resp_" + id}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": object{"id": "resp_" + id}},
	}
}

func geminiEvents(call *toolCall) []object {
	part := object{"text": "done"}
	if call != nil {
		part = object{"functionCall": object{"name": call.name, "args": call.args}}
	}
	return []object{
		{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}},
	}
}
