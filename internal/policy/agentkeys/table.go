package agentkeys

// Every list in this file is a string of words, so that the tables cost nothing at start-up.

type cli struct {
	name           string
	keys           string // empty if the model decides
	otherProviders bool   // despite keys, PROVIDER/MODEL picks that provider
	bedrock        string // the CLI's own names for Amazon Bedrock
}

var clis = []cli{
	{name: "claude", keys: "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN"},
	{name: "codex", keys: "OPENAI_API_KEY CODEX_API_KEY", otherProviders: true},
	{name: "gemini", keys: "GEMINI_API_KEY GOOGLE_API_KEY"},
	{name: "qwen", keys: "DASHSCOPE_API_KEY BAILIAN_CODING_PLAN_API_KEY OPENAI_API_KEY"},
	{name: "aider", bedrock: "bedrock bedrock_converse"},
	{name: "crush", bedrock: "bedrock bedrock_converse"},
	{name: "goose", bedrock: "aws_bedrock"},
	{name: "opencode", bedrock: "amazon-bedrock"},
}

// A route is a variable that, when on, sends a CLI to another service.
type route struct{ cli, variable, keys string }

var switches = []route{
	{"claude", "CLAUDE_CODE_USE_BEDROCK", bedrockKeys},
	{"claude", "CLAUDE_CODE_USE_FOUNDRY", "ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_FOUNDRY_AUTH_TOKEN"},
	{"claude", "CLAUDE_CODE_USE_ANTHROPIC_AWS", "ANTHROPIC_AWS_API_KEY"},
	{"claude", "CLAUDE_CODE_USE_VERTEX", vertexKeys},
	{"gemini", "GOOGLE_GENAI_USE_VERTEXAI", vertexKeys},
}

const (
	bedrockKeys = "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_BEARER_TOKEN_BEDROCK " +
		"BEDROCK_ACCESS_KEY_ID BEDROCK_SECRET_ACCESS_KEY BEDROCK_SESSION_TOKEN"
	vertexKeys = "GOOGLE_APPLICATION_CREDENTIALS"
)

type provider struct {
	names    string // as the CLIs spell it before the slash
	families string // bare model names: a word and its versions, or a prefix with *
	keys     string
	// sharedKeys open more than models, so only naming the provider gives them.
	sharedKeys string
}

var providers = []provider{
	{names: "openai", families: "gpt* chatgpt* codex o1 o3 o4 4o", keys: "OPENAI_API_KEY"},
	{names: "anthropic", families: "claude* sonnet opus haiku", keys: "ANTHROPIC_API_KEY"},
	{names: "gemini google", families: "gemini* flash", keys: "GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_API_KEY"},
	{names: "deepseek custom_deepseek", families: "deepseek* r1", keys: "DEEPSEEK_API_KEY"},
	{names: "xai", families: "grok*", keys: "XAI_API_KEY"},
	{names: "moonshot moonshotai moonshotai-cn", families: "kimi* moonshot*", keys: "MOONSHOT_API_KEY"},
	{names: "dashscope alibaba alibaba-cn", keys: "DASHSCOPE_API_KEY"},
	{names: "mistral", families: "mistral-large mistral-medium mistral-small devstral magistral", keys: "MISTRAL_API_KEY"},
	{names: "codestral", families: "codestral", keys: "CODESTRAL_API_KEY MISTRAL_API_KEY"},
	{names: "cohere cohere_chat", families: "command-r command-a", keys: "COHERE_API_KEY CO_API_KEY"},
	{names: "openrouter", keys: "OPENROUTER_API_KEY"},
	{names: "groq", keys: "GROQ_API_KEY"},
	{names: "cerebras", keys: "CEREBRAS_API_KEY"},
	{names: "azure azure_openai", keys: "AZURE_API_KEY AZURE_OPENAI_API_KEY"},
	{names: "azure_ai", keys: "AZURE_AI_API_KEY"},
	{names: "together together_ai togetherai", keys: "TOGETHER_API_KEY TOGETHERAI_API_KEY TOGETHER_AI_API_KEY"},
	{names: "fireworks fireworks_ai fireworks-ai", keys: "FIREWORKS_API_KEY FIREWORKS_AI_API_KEY FIREWORKSAI_API_KEY"},
	{names: "perplexity", keys: "PERPLEXITY_API_KEY PERPLEXITYAI_API_KEY"},
	{names: "deepinfra", keys: "DEEPINFRA_API_KEY"},
	{names: "sambanova", keys: "SAMBANOVA_API_KEY"},
	{names: "nebius", keys: "NEBIUS_API_KEY"},
	{names: "nvidia nvidia_nim", keys: "NVIDIA_API_KEY NVIDIA_NIM_API_KEY"},
	{names: "zai zhipuai zai-coding-plan zhipuai-coding-plan", keys: "ZAI_API_KEY ZHIPU_API_KEY"},
	{names: "minimax minimax-cn minimax-coding-plan minimax-cn-coding-plan", keys: "MINIMAX_API_KEY"},
	{names: "baseten", keys: "BASETEN_API_KEY"},
	{names: "anyscale", keys: "ANYSCALE_API_KEY"},
	{names: "volcengine", keys: "VOLCENGINE_API_KEY ARK_API_KEY"},
	{names: "replicate", keys: "REPLICATE_API_KEY"},
	{names: "ionet io-net", keys: "IONET_API_KEY IOINTELLIGENCE_API_KEY"},
	{names: "alibaba-coding-plan alibaba-coding-plan-cn", keys: "ALIBABA_CODING_PLAN_API_KEY"},
	{names: "kimi-code-plan-global kimi-code-plan-cn", keys: "KIMI_API_KEY"},
	{names: "azure-cognitive-services", keys: "AZURE_COGNITIVE_SERVICES_API_KEY"},
	{names: "siliconflow siliconflow-cn", keys: "SILICONFLOW_API_KEY SILICONFLOW_CN_API_KEY"},
	{names: "novita novita-ai", keys: "NOVITA_API_KEY"},
	{names: "aihubmix", keys: "AIHUBMIX_API_KEY"},
	{names: "chutes", keys: "CHUTES_API_KEY"},
	{names: "modelscope", keys: "MODELSCOPE_API_KEY"},
	{names: "requesty", keys: "REQUESTY_API_KEY"},
	{names: "stepfun stepfun-ai", keys: "STEPFUN_API_KEY"},
	{names: "upstage", keys: "UPSTAGE_API_KEY"},
	{names: "xiaomi", keys: "XIAOMI_API_KEY"},
	{names: "zenmux", keys: "ZENMUX_API_KEY"},
	{names: "avian", keys: "AVIAN_API_KEY"},
	{names: "aimlapi", keys: "AIMLAPI_API_KEY"},
	{names: "cloudflare cloudflare-workers-ai", sharedKeys: "CLOUDFLARE_API_KEY"},
	{names: "cloudflare-ai-gateway", sharedKeys: "CLOUDFLARE_API_TOKEN"},
	{names: "github-copilot", sharedKeys: "GITHUB_TOKEN"},
	{names: "github", sharedKeys: "GITHUB_API_KEY"},
	{names: "venice", keys: "VENICE_API_KEY"},
	{names: "synthetic", keys: "SYNTHETIC_API_KEY"},
	{names: "tetrate", keys: "TETRATE_API_KEY"},
	{names: "opencode opencode-go", keys: "OPENCODE_API_KEY"},
	{names: "vercel vercel_ai_gateway", keys: "AI_GATEWAY_API_KEY VERCEL_AI_GATEWAY_API_KEY", sharedKeys: "VERCEL_API_KEY"},
	{names: "litellm_proxy", keys: "LITELLM_API_KEY LITELLM_PROXY_API_KEY"},
	{names: "ollama ollama_chat ollama-cloud", keys: "OLLAMA_API_KEY"},
	{names: "lm_studio lmstudio", keys: "LM_STUDIO_API_KEY LMSTUDIO_API_KEY"},
	{names: "huggingface", keys: "HUGGINGFACE_API_KEY", sharedKeys: "HF_TOKEN"},
	{names: "databricks", keys: "DATABRICKS_API_KEY", sharedKeys: "DATABRICKS_TOKEN"},
	{names: "vertex_ai vertexai google-vertex google-vertex-anthropic gcp_vertex_ai", sharedKeys: vertexKeys},
}
