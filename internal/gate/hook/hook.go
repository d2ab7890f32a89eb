// Package hook reads the JSON that Claude Code, Codex and Gemini CLI give a
// hook before a tool runs, and says what the tool would do.
//
// It writes no JSON: all three take exit code 2 as a refusal, with the reason
// on stderr, and silence as "no objection", which leaves their own prompts on.
package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"entry/internal/gate/effect"
)

// MaxBytes bounds a request, which may hold the whole of a file to write.
const MaxBytes = 64 << 20

// tools says what each tool does with its paths. Any other, such as an MCP
// server's, may read or write them.
var tools = []struct {
	kind  effect.Kind
	names []string
}{
	{effect.Script, []string{"Bash", "run_shell_command", "shell", "shell_command", "exec_command", "local_shell"}},
	{effect.Read, []string{"Read", "NotebookRead", "read_file", "view_image"}},
	{effect.Redirect, []string{"Write", "Edit", "MultiEdit", "NotebookEdit", "write_file", "replace", "apply_patch"}},
	{effect.Walk, []string{"Grep", "Glob", "grep_search", "search_file_content", "glob", "read_many_files"}},
	{effect.List, []string{"LS", "list_directory"}},
}

// pathFields are the arguments that hold paths.
var pathFields = []string{
	"file_path", "absolute_path", "notebook_path", "path", "paths", "dir_path", "source", "destination",
}

type request struct {
	Cwd   string    `json:"cwd"`
	Tool  string    `json:"tool_name"`
	Input arguments `json:"tool_input"`
}

type arguments map[string]json.RawMessage

// list returns an argument that is a string or a list of them.
func (a arguments) list(name string) (values []string) {
	var one string
	if json.Unmarshal(a[name], &one) == nil && one != "" {
		return []string{one}
	}
	if json.Unmarshal(a[name], &values) != nil {
		return nil
	}
	return values
}

func (a arguments) first(names ...string) string {
	for _, name := range names {
		if values := a.list(name); len(values) > 0 {
			return values[0]
		}
	}
	return ""
}

// Read returns the acts of the tool call in a request. The folder dir stands in
// where the request names none.
func Read(r io.Reader, dir string) ([]effect.Act, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the hook's input: %w", err)
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the hook's input is over %d MiB", MaxBytes>>20)
	}
	var req request
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &req); err != nil {
		return nil, fmt.Errorf("the hook's input is not a tool call in JSON: %w", err)
	}
	if req.Tool == "" || req.Input == nil {
		return nil, errors.New("the hook's input lacks tool_name or tool_input; use the hook for PreToolUse or BeforeTool")
	}
	req.Cwd = effect.Join(dir, req.Cwd)
	return req.acts()
}

func (r request) acts() (acts []effect.Act, _ error) {
	kind := effect.Use
	for _, row := range tools {
		if slices.Contains(row.names, r.Tool) {
			kind = row.kind
		}
	}
	add := func(kind effect.Kind, dir string, values ...string) {
		for _, value := range values {
			acts = append(acts, effect.Act{Kind: kind, Value: value, Dir: dir})
		}
	}
	for _, field := range pathFields {
		if kind != effect.Script {
			add(kind, r.Cwd, r.Input.list(field)...)
		}
	}
	workdir := effect.Join(r.Cwd, r.Input.first("workdir", "dir_path", "directory"))
	switch command := slices.Concat(r.Input.list("command"), r.Input.list("cmd")); {
	case r.Tool == "apply_patch":
		add(kind, r.Cwd, patched(r.Input.first("command", "input", "patch"))...)
	case len(command) == 1:
		add(effect.Script, workdir, command[0])
	case len(command) > 1:
		acts = append(acts, effect.Act{Kind: effect.Command, Args: command, Dir: workdir})
	case kind == effect.Walk:
		acts = append(acts, r.search(len(acts) > 0)...)
	case kind == effect.Use:
		add(effect.Text, "", r.Input.list("url")...)
		if r.Tool == "web_fetch" {
			add(effect.Text, "", r.Input.list("prompt")...)
		}
	}
	if len(acts) == 0 && kind != effect.Use && kind != effect.List {
		return nil, fmt.Errorf("the call to %s has no command or path that the gate knows", r.Tool)
	}
	return acts, nil
}

// search returns what a search tool does by its globs. Each walks from its
// fixed start; all but the tools that list names also read what it matches.
func (r request) search(rooted bool) (acts []effect.Act) {
	root := effect.Join(r.Cwd, r.Input.first("path", "dir_path"))
	lists := strings.EqualFold(r.Tool, "glob")
	globs := slices.Concat(r.Input.list("glob"), r.Input.list("include"), r.Input.list("include_pattern"))
	if lists {
		globs = r.Input.list("pattern")
	}
	for _, glob := range globs {
		start := glob
		if i := strings.IndexAny(glob, "*?[{"); i >= 0 {
			start = glob[:strings.LastIndexByte(glob[:i], '/')+1]
		} else if lists {
			continue
		}
		acts = append(acts, effect.Act{Kind: effect.Walk, Value: cmp.Or(start, "."), Dir: root})
		if !lists {
			acts = append(acts, effect.Picks(glob)...)
		}
	}
	if !rooted && len(acts) == 0 {
		acts = append(acts, effect.Act{Kind: effect.Walk, Value: ".", Dir: root})
	}
	return acts
}

// patched returns the files that a Codex patch touches.
func patched(patch string) (files []string) {
	for line := range strings.Lines(patch) {
		for _, header := range []string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"} {
			if file, ok := strings.CutPrefix(strings.TrimSpace(line), header); ok {
				files = append(files, strings.TrimSpace(file))
			}
		}
	}
	return files
}
