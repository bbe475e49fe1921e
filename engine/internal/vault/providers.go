package vault

import "example.com/space/engine"

// provider is the default settings of a secret that is named like the variable that a well-known API's clients read.
type provider struct {
	hosts          []string
	header, format string
	in             engine.SecretPlaces
}

func bearer(hosts ...string) provider { return provider{hosts: hosts} }

func inHeader(header string, hosts ...string) provider { return provider{hosts: hosts, header: header} }

var (
	// git sends no header at first, and GitHub's git server takes a token only as a password.
	github = provider{hosts: []string{"api.github.com", "github.com", "uploads.github.com"}, format: "Basic x-access-token:{}"}
	gemini = provider{hosts: []string{"generativelanguage.googleapis.com"}, header: "X-Goog-Api-Key", in: engine.SecretPlaces{Query: "key"}}
)

var providers = map[string]provider{
	"ANTHROPIC_API_KEY":            inHeader("X-Api-Key", "api.anthropic.com"),
	"ANTHROPIC_AUTH_TOKEN":         bearer("api.anthropic.com"),
	"AWS_SECRET_ACCESS_KEY":        {hosts: []string{"*.amazonaws.com"}, in: engine.SecretPlaces{AWSSigV4: true}},
	"CEREBRAS_API_KEY":             bearer("api.cerebras.ai"),
	"CO_API_KEY":                   bearer("api.cohere.com"),
	"DEEPSEEK_API_KEY":             bearer("api.deepseek.com"),
	"FIREWORKS_API_KEY":            bearer("api.fireworks.ai"),
	"GEMINI_API_KEY":               gemini,
	"GH_TOKEN":                     github,
	"GITHUB_TOKEN":                 github,
	"GOOGLE_API_KEY":               gemini,
	"GOOGLE_GENERATIVE_AI_API_KEY": gemini,
	"GROQ_API_KEY":                 bearer("api.groq.com"),
	"MISTRAL_API_KEY":              bearer("api.mistral.ai"),
	"OPENAI_API_KEY":               bearer("api.openai.com"),
	"OPENROUTER_API_KEY":           bearer("openrouter.ai"),
	"PERPLEXITY_API_KEY":           bearer("api.perplexity.ai"),
	"STRIPE_API_KEY":               bearer("api.stripe.com", "files.stripe.com"),
	"TELEGRAM_BOT_TOKEN":           {hosts: []string{"api.telegram.org"}, in: engine.SecretPlaces{Path: true}},
	"TOGETHER_API_KEY":             bearer("api.together.xyz", "api.together.ai"),
	"XAI_API_KEY":                  bearer("api.x.ai"),
}

// fill returns the request for a new secret, with the provider's settings in place of those that it leaves out.
func (p provider) fill(request engine.SetSecret) (engine.SetSecret, error) {
	ownHosts := len(request.Hosts) > 0
	if request.Header == "" && request.Format == "" && request.In == (engine.SecretPlaces{}) {
		request.Header, request.In = p.header, p.in
		if !ownHosts {
			request.Format = p.format
		}
	}
	for i := 0; !ownHosts && i < len(p.hosts); i++ {
		host, err := engine.ParseDestination(p.hosts[i])
		if err != nil {
			return request, err
		}
		request.Hosts = append(request.Hosts, host)
	}
	return request, nil
}
