package gateway

import (
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/workerapi"
)

// vaultPatience rides out a restart of the control plane.
const vaultPatience = 20 * time.Second

// addSecrets writes into the request's headers the secrets that are bound to its host, and returns what replies must
// not show. The transport sends no header before it has verified the host's certificate.
func (f *forwarder) addSecrets(r *http.Request, request policy.Request) (hidden needles, err error) {
	for _, s := range f.secretsFor(r) {
		use := workerapi.SecretUse{
			Sandbox: f.gate.config.Sandbox, Build: f.gate.config.Build, Name: s.Name, Host: f.target.Host.String(), Port: f.target.Port,
			Method: clip(request.Method, 32), Path: clip(request.Path, 512),
		}
		if !s.hosts.Contains(f.target) {
			use.Refusal = "the secret is not bound to this host"
		} else if !f.secure {
			use.Refusal = "the connection is not TLS"
		}
		credential, err := f.gate.useSecret(r.Context(), use)
		if use.Refusal != "" {
			continue // the request goes on with its placeholder
		}
		if err != nil {
			return nil, err
		}
		header := compose(r.Header.Get(s.Header), s.Placeholder, credential)
		r.Header.Set(s.Header, header)
		hidden = hidden.with(credential.Value, header)
	}
	if len(hidden) > 0 { // a compressed reply could not be searched
		r.Header.Set("Accept-Encoding", "identity")
		r.Header.Del("Grpc-Accept-Encoding")
		r.Header.Del("Sec-WebSocket-Extensions")
	}
	return hidden, nil
}

// secretsFor returns those whose placeholder the request shows, and for each other header the first that is bound here.
func (f *forwarder) secretsFor(r *http.Request) (chosen []secret) {
	f.gate.mu.Lock()
	secrets := f.gate.secrets
	f.gate.mu.Unlock()
	for _, s := range secrets {
		value := r.Header.Get(s.Header)
		if login, _ := basicLogin(value); strings.Contains(value, s.Placeholder) || strings.Contains(login, s.Placeholder) {
			chosen = append(chosen, s)
		}
	}
	for _, s := range secrets {
		taken := slices.ContainsFunc(chosen, func(other secret) bool { return strings.EqualFold(other.Header, s.Header) })
		if f.secure && !taken && s.hosts.Contains(f.target) {
			chosen = append(chosen, s)
		}
	}
	return chosen
}

func (g *Gate) useSecret(ctx context.Context, use workerapi.SecretUse) (workerapi.Credential, error) {
	patience, cancel := context.WithTimeout(ctx, vaultPatience)
	defer cancel()
	for {
		credential, err := g.gateway.config.Vault.UseSecret(patience, use)
		if engine.CodeOf(err) != engine.CodeServiceUnavailable || !sleep(patience, 250*time.Millisecond) {
			return credential, err
		}
	}
}

const basicScheme = "Basic "

// compose puts the value where the guest put the placeholder, or else writes the header as the secret's format says.
func compose(header, placeholder string, credential workerapi.Credential) string {
	encode := func(login string) string { return basicScheme + base64.StdEncoding.EncodeToString([]byte(login)) }
	if login, _ := basicLogin(header); strings.Contains(login, placeholder) {
		return encode(strings.ReplaceAll(login, placeholder, credential.Value))
	}
	if strings.Contains(header, placeholder) {
		return strings.ReplaceAll(header, placeholder, credential.Value)
	}
	if login, isBasic := strings.CutPrefix(credential.Format, basicScheme); isBasic && strings.Contains(login, ":") {
		return encode(strings.ReplaceAll(login, "{}", credential.Value))
	}
	return strings.ReplaceAll(credential.Format, "{}", credential.Value)
}

// basicLogin returns the "user:password" of a Basic header, and the base64 that it came as.
func basicLogin(header string) (login, encoded string) {
	if len(header) < len(basicScheme) || !strings.EqualFold(header[:len(basicScheme)], basicScheme) {
		return "", ""
	}
	encoded = strings.TrimSpace(header[len(basicScheme):])
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", ""
	}
	return string(decoded), encoded
}
