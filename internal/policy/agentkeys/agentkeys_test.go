package agentkeys

import (
	"slices"
	"strings"
	"testing"

	"entry/internal/policy"
)

func keys(t *testing.T, spec string, on ...string) ([]string, bool) {
	t.Helper()
	w, err := Parse(spec)
	if err != nil {
		t.Fatal(err)
	}
	return w.Keys(func(name string) string { return map[bool]string{true: "1", false: "0"}[slices.Contains(on, name)] })
}

func TestEachModelGetsItsProviderAlone(t *testing.T) {
	const google = "GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_API_KEY"
	for spec, want := range map[string]string{
		"claude":           "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN",
		"claude:bedrock/x": "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN",
		"codex:gpt-5":      "OPENAI_API_KEY CODEX_API_KEY", "codex:openrouter/x/y": "OPENROUTER_API_KEY",
		"gemini":                       "GEMINI_API_KEY GOOGLE_API_KEY",
		"qwen:qwen3-coder":             "DASHSCOPE_API_KEY BAILIAN_CODING_PLAN_API_KEY OPENAI_API_KEY",
		"aider:deepseek/deepseek-chat": "DEEPSEEK_API_KEY", "aider:moonshot/kimi-k2": "MOONSHOT_API_KEY",
		"crush:dashscope/qwen":                   "DASHSCOPE_API_KEY",
		"aider:openrouter/anthropic/claude:beta": "OPENROUTER_API_KEY", "Aider:GPT-4o": "OPENAI_API_KEY",
		"aider:o3": "OPENAI_API_KEY", "aider:o3-mini": "OPENAI_API_KEY",
		"crush:sonnet": "ANTHROPIC_API_KEY", "goose:claude-opus-4": "ANTHROPIC_API_KEY",
		"goose:anthropic": "ANTHROPIC_API_KEY", "opencode:gemini-2.5-pro": google,
		"aider:deepseek-reasoner": "DEEPSEEK_API_KEY", "aider:grok4": "XAI_API_KEY",
		"opencode:github-copilot/gpt-5": "GITHUB_TOKEN", "opencode:ollama-cloud/qwen3": "OLLAMA_API_KEY",
		"opencode:google-vertex-anthropic/claude": vertexKeys, "aider:bedrock/claude-v1:0": bedrockKeys,
		"crush:bedrock_converse/x": bedrockKeys, "opencode:amazon-bedrock/x": bedrockKeys,
		"goose:aws_bedrock": bedrockKeys,
	} {
		if names, broad := keys(t, spec); strings.Join(names, " ") != want || broad {
			t.Errorf("%s gets %q (broad %v), want %q", spec, names, broad, want)
		}
	}
}

func TestClaudeGetsAWSOnlyWithItsSwitch(t *testing.T) {
	if names, _ := keys(t, "claude", "CLAUDE_CODE_USE_BEDROCK"); !slices.Contains(names, "AWS_SECRET_ACCESS_KEY") {
		t.Errorf("claude gets %q", names)
	}
	if names, _ := keys(t, "codex", "CLAUDE_CODE_USE_BEDROCK"); slices.Contains(names, "AWS_SECRET_ACCESS_KEY") {
		t.Errorf("codex gets %q", names)
	}
}

func TestNoProviderMeansModelKeysAndNothingElse(t *testing.T) {
	for _, spec := range []string{
		"aider", "aider:default", "goose:litellm", "aider:stripe/x", "opencode:bedrock/x", "aider:o3x",
		"aider:gpt-fans/model",
	} {
		names, broad := keys(t, spec)
		if !broad || !slices.Contains(names, "OPENAI_API_KEY") {
			t.Errorf("%s gets %q (broad %v)", spec, names, broad)
		}
		for _, name := range names {
			if !strings.HasSuffix(name, "_API_KEY") || !IsProviderKey(name) || policy.ExactGrantOnly(name) ||
				strings.Contains(name, "STRIPE") {
				t.Errorf("%s gets %s", spec, name)
			}
		}
	}
}

func TestIsProviderKey(t *testing.T) {
	for name, want := range map[string]bool{
		"ANTHROPIC_AUTH_TOKEN": true, "AWS_SESSION_TOKEN": true, "BEDROCK_AWS_SECRET_ACCESS_KEY": true,
		"XAI_API_KEY": true, "STRIPE_API_KEY": false, "GITHUB_TOKEN": false, "HF_TOKEN": false, "": false,
	} {
		if IsProviderKey(name) != want {
			t.Errorf("IsProviderKey(%q) is not %v", name, want)
		}
	}
}

func TestUnknownCLI(t *testing.T) {
	if _, err := Parse("cursor:gpt-5"); err == nil || !strings.Contains(err.Error(), "opencode") {
		t.Errorf("got %v", err)
	}
}
