package route

const (
	bearer = "Authorization: Bearer"

	openAI, openAIEnv         = "https://api.openai.com/v1", "OPENAI_BASE_URL,OPENAI_API_BASE"
	anthropic, anthropicEnv   = "https://api.anthropic.com", "ANTHROPIC_BASE_URL,ANTHROPIC_API_BASE"
	gemini, geminiEnv         = "https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL,GEMINI_API_BASE/v1beta"
	together, togetherEnv     = "https://api.together.ai/v1", "TOGETHER_BASE_URL,TOGETHER_AI_API_BASE"
	fireworks, fireworksEnv   = "https://api.fireworks.ai/inference/v1", "FIREWORKS_API_BASE"
	perplexity, perplexityEnv = "https://api.perplexity.ai", "PERPLEXITY_BASE_URL,PERPLEXITY_API_BASE"
	foundryEnv                = "ANTHROPIC_FOUNDRY_BASE_URL"
	azureEnv, azureHeader     = "AZURE_OPENAI_ENDPOINT,AZURE_API_BASE", "Api-Key," + bearer
)

// builtins holds each provider's default address, the variables that move it,
// and the header of its key. An *_API_BASE is read by LiteLLM, and so by aider;
// any other variable by the provider's own SDK.
var builtins = [...]struct{ name, upstream, urlEnv, header string }{
	{"OPENAI_API_KEY", openAI, openAIEnv, bearer},
	{"CODEX_API_KEY", openAI, openAIEnv, bearer},
	// Anthropic's SDKs have used both headers for this key.
	{"ANTHROPIC_API_KEY", anthropic, anthropicEnv, "X-Api-Key," + bearer},
	{"ANTHROPIC_AUTH_TOKEN", anthropic, anthropicEnv, bearer},
	{"ANTHROPIC_FOUNDRY_API_KEY", "", foundryEnv, "X-Api-Key"},
	{"ANTHROPIC_FOUNDRY_AUTH_TOKEN", "", foundryEnv, bearer},
	{"GEMINI_API_KEY", gemini, geminiEnv, "X-Goog-Api-Key"},
	{"GOOGLE_API_KEY", gemini, geminiEnv, "X-Goog-Api-Key"},
	{"AZURE_OPENAI_API_KEY", "", azureEnv, azureHeader},
	{"AZURE_API_KEY", "", azureEnv, azureHeader},
	{"GROQ_API_KEY", "https://api.groq.com", "GROQ_BASE_URL,GROQ_API_BASE/openai/v1", bearer},
	{"CEREBRAS_API_KEY", "https://api.cerebras.ai", "CEREBRAS_BASE_URL,CEREBRAS_API_BASE/v1", bearer},
	{"TOGETHER_API_KEY", together, togetherEnv, bearer},
	{"TOGETHERAI_API_KEY", together, togetherEnv, bearer},
	{"TOGETHER_AI_API_KEY", together, togetherEnv, bearer},
	{"PERPLEXITY_API_KEY", perplexity, perplexityEnv, bearer},
	{"PERPLEXITYAI_API_KEY", perplexity, perplexityEnv, bearer},
	{"FIREWORKS_API_KEY", fireworks, fireworksEnv, bearer},
	{"FIREWORKS_AI_API_KEY", fireworks, fireworksEnv, bearer},
	{"FIREWORKSAI_API_KEY", fireworks, fireworksEnv, bearer},
	{"CO_API_KEY", "https://api.cohere.com", "CO_API_URL", bearer},
	{"ZAI_API_KEY", "https://api.z.ai/api/paas/v4", "ZAI_BASE_URL", bearer},
	{"VOLCENGINE_API_KEY", "https://ark.cn-beijing.volces.com/api/v3", "VOLCENGINE_API_BASE", bearer},
	{"DEEPSEEK_API_KEY", "https://api.deepseek.com/beta", "DEEPSEEK_API_BASE", bearer},
	{"XAI_API_KEY", "https://api.x.ai/v1", "XAI_API_BASE", bearer},
	{"MOONSHOT_API_KEY", "https://api.moonshot.ai/v1", "MOONSHOT_API_BASE", bearer},
	{"DASHSCOPE_API_KEY", "https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_BASE", bearer},
	{"MISTRAL_API_KEY", "https://api.mistral.ai/v1", "MISTRAL_API_BASE,MISTRAL_AZURE_API_BASE", bearer},
	{"CODESTRAL_API_KEY", "https://codestral.mistral.ai/v1", "CODESTRAL_API_BASE", bearer},
	{"OPENROUTER_API_KEY", "https://openrouter.ai/api/v1", "OPENROUTER_API_BASE", bearer},
	{"DEEPINFRA_API_KEY", "https://api.deepinfra.com/v1/openai", "DEEPINFRA_API_BASE", bearer},
	{"SAMBANOVA_API_KEY", "https://api.sambanova.ai/v1", "SAMBA_NOVA_BASE_URL,SAMBANOVA_API_BASE", bearer},
	{"NVIDIA_NIM_API_KEY", "https://integrate.api.nvidia.com/v1", "NVIDIA_NIM_API_BASE", bearer},
	{"LITELLM_PROXY_API_KEY", "", "LITELLM_PROXY_API_BASE", bearer},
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
