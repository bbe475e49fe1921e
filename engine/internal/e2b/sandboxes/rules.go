package sandboxes

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/service"
)

// rules has, for each domain, the headers that the gateway sets on requests to it.
type rules map[string][]rule

type rule struct {
	Transform struct {
		Headers map[string]string `json:"headers"`
	} `json:"transform"`
}

// secrets translates each header to a native secret, by name.
func (r rules) secrets() (map[string]engine.SetSecret, error) {
	secrets := map[string]engine.SetSecret{}
	for domain, list := range r {
		hosts, err := destinations("rules", []string{domain})
		if err == nil {
			_, _, err = policy.CompileHosts(hosts)
		}
		if err != nil {
			return nil, err
		}
		if wildcard := r.wildcardOver(domain); wildcard != "" && !r.setsHeaders(domain) {
			return nil, invalid("the empty rule for %.80q cannot exempt it from the rule for %.80q: give it a header of its own", domain, wildcard)
		}
		for _, rule := range list {
			for header, value := range rule.Transform.Headers {
				secret := engine.SetSecret{Value: value, Hosts: hosts, Header: header, Format: "{}", In: engine.SecretPlaces{Rule: true}}
				if err := cmp.Or(secret.Validate(), refuseIf(strings.Contains(value, "${e2b.identity."), "iam tokens in a rule")); err != nil {
					return nil, invalid("the rule for %.80q on %.80q: %s", header, domain, err)
				}
				secrets[fmt.Sprintf("E2B_RULE_%.6X", sha256.Sum256([]byte(strings.ToLower(domain+" "+header))))] = secret
			}
		}
	}
	if len(secrets) > engine.MaxSecretsPerSandbox {
		return nil, invalid("the rules set %d headers, and the limit is %d", len(secrets), engine.MaxSecretsPerSandbox)
	}
	return secrets, nil
}

func (r rules) setsHeaders(domain string) bool {
	return slices.ContainsFunc(r[domain], func(each rule) bool { return len(each.Transform.Headers) > 0 })
}

// wildcardOver returns a wildcard that sets headers for the domain, if there is one.
func (r rules) wildcardOver(domain string) string {
	for other := range r {
		if suffix, is := strings.CutPrefix(other, "*"); is && r.setsHeaders(other) && strings.HasSuffix(strings.ToLower(domain), strings.ToLower(suffix)) {
			return other
		}
	}
	return ""
}

// setRules replaces a sandbox's rules.
func (s server) setRules(c *edge.Call, id engine.SandboxID, wanted map[string]engine.SetSecret) error {
	scope := engine.SandboxScope(id)
	stored, err := service.All(c, c.Caller, s.Secrets.List)
	for _, secret := range stored {
		if _, kept := wanted[secret.Name]; err == nil && secret.Scope == scope && secret.In.Rule && !kept {
			_, err = s.Secrets.Delete(c, c.Caller, secret.Name, scope)
		}
	}
	for name, secret := range wanted {
		if secret.Scope = scope; err == nil {
			_, err = s.Secrets.Set(c, c.Caller, name, secret)
		}
	}
	return err
}
