package gateway

import (
	"context"
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/worker/gateway/mask"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/retry"
)

// vaultTimeout is long enough to cover a restart of the control plane.
const vaultTimeout = 20 * time.Second

// addSecrets writes into the request's headers the secrets that are bound to its host, and returns what the reply must
// not show, or nil. The transport sends no header before it has verified the host's certificate.
func (f *forwarder) addSecrets(r *http.Request, request policy.Request) (*mask.Set, error) {
	f.gate.mu.Lock()
	secrets := f.gate.secrets
	f.gate.mu.Unlock()
	var hidden []mask.Secret
	sent := r.Header.Clone()
	for _, s := range secrets {
		use := workerapi.SecretUse{
			Sandbox: f.gate.config.Sandbox, Build: f.gate.config.Build, Name: s.Name, Host: f.target.Host.String(), Port: f.target.Port,
			Method: clip(request.Method, 32), Path: clip(request.Path, 512),
		}
		bound, shown := s.hosts.Contains(f.target), slices.ContainsFunc(sent.Values(s.Header), s.hasPlaceholder)
		if shown && (!bound || !f.secure) {
			refused := use
			if refused.Refusal = "the connection is not TLS"; !bound {
				refused.Refusal = "the secret is not bound to this host"
			}
			_, _ = f.gate.useSecret(r.Context(), refused) // the request goes on with its placeholder
		}
		if !bound {
			continue
		}
		// A reply can show the secret even if this request does not carry it, as a log of earlier requests would.
		use.MaskOnly = !f.secure || !shown && strings.Join(r.Header.Values(s.Header), "") != ""
		credential, err := f.gate.useSecret(r.Context(), use)
		if code := engine.CodeOf(err); use.MaskOnly && (code == engine.CodeNotFound || code == engine.CodeForbidden) {
			continue
		} else if err != nil {
			return nil, err
		}
		hidden = append(hidden, mask.Secret{Name: s.Name, Value: credential.Value})
		// The value may be a login in base64, which its host decodes.
		if login, _ := basicLogin(basicScheme + credential.Value); isLogin.MatchString(login) {
			hidden = append(hidden, mask.Secret{Name: s.Name, Value: login})
		}
		if !use.MaskOnly {
			s.write(r.Header, credential)
			hidden = append(hidden, s.shortLogins(r.Header, credential)...)
		}
	}
	if len(hidden) == 0 {
		return nil, nil
	}
	return mask.NewSet(hidden...), nil
}

// hasPlaceholder reports whether a header's value contains the secret's placeholder.
func (s secret) hasPlaceholder(value string) bool {
	login, _ := basicLogin(value)
	return strings.Contains(value, s.Placeholder) || strings.Contains(login, s.Placeholder)
}

// write replaces the placeholder with the secret's value. Without a placeholder, it sets the empty header from the
// secret's format.
func (s secret) write(header http.Header, credential workerapi.Credential) {
	values := header.Values(s.Header)
	if !slices.ContainsFunc(values, s.hasPlaceholder) {
		header.Set(s.Header, formatted(credential))
		return
	}
	for i, value := range values {
		if login, _ := basicLogin(value); strings.Contains(login, s.Placeholder) {
			values[i] = basicHeader(strings.ReplaceAll(login, s.Placeholder, credential.Value))
		} else {
			values[i] = strings.ReplaceAll(value, s.Placeholder, credential.Value)
		}
	}
}

// shortLogins returns the base64 of the Basic logins that hold a value too short to be looked for in any other base64.
func (s secret) shortLogins(header http.Header, credential workerapi.Credential) (logins []mask.Secret) {
	for _, value := range header.Values(s.Header) {
		if login, encoded := basicLogin(value); len(credential.Value) < mask.ShortestEncoded && strings.Contains(login, credential.Value) {
			logins = append(logins, mask.Secret{Name: s.Name, Value: strings.TrimRight(encoded, "=")})
		}
	}
	return logins
}

func (g *Gate) useSecret(ctx context.Context, use workerapi.SecretUse) (workerapi.Credential, error) {
	timeout, cancel := context.WithTimeout(ctx, vaultTimeout)
	defer cancel()
	for {
		credential, err := g.gateway.config.Vault.UseSecret(timeout, use)
		if engine.CodeOf(err) != engine.CodeServiceUnavailable || !retry.Sleep(timeout, 250*time.Millisecond) {
			return credential, err
		}
	}
}

const basicScheme = "Basic "

var isLogin = regexp.MustCompile(`^[[:print:]]*:[[:print:]]*$`)

func basicHeader(login string) string {
	return basicScheme + base64.StdEncoding.EncodeToString([]byte(login))
}

func formatted(credential workerapi.Credential) string {
	if login, isBasic := strings.CutPrefix(credential.Format, basicScheme); isBasic && strings.Contains(login, ":") {
		return basicHeader(strings.ReplaceAll(login, "{}", credential.Value))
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
