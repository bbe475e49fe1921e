package vault

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/store"
)

const defaultHeader = "Authorization"

// Set validates a secret, encrypts its value and stores it. The scope comes from ref, and not from the request.
func Set(ctx context.Context, state *store.Store, key Key, ref store.SecretRef, request engine.SetSecret) (engine.Secret, error) {
	if err := request.Validate(); err != nil {
		return engine.Secret{}, err
	}
	_, hosts, err := policy.CompileHosts(request.Hosts)
	if err != nil {
		return engine.Secret{}, err
	}
	stored, err := state.SetSecret(ctx, ref, func(secret *store.Secret) error {
		if len(hosts) > 0 {
			secret.Hosts = hosts
		}
		if len(secret.Hosts) == 0 {
			return engine.Errorf(engine.CodeInvalidRequest,
				"secret %[1]s is new in the scope %[2]s, so it needs a host: run `space secret set %[1]s --host HOST`", ref.Name, ref.Scope)
		}
		if header := cmp.Or(request.Header, secret.Header, defaultHeader); !strings.EqualFold(header, secret.Header) {
			secret.Header, secret.Format = header, defaultFormat(header)
		}
		secret.Format = cmp.Or(request.Format, secret.Format)
		if secret.Rate = cmp.Or(request.Rate, secret.Rate); secret.Rate == engine.NoRateLimit {
			secret.Rate = ""
		}
		secret.Sealed = key.forSecret(*secret).Seal([]byte(request.Value))
		return nil
	})
	return stored.Secret, err
}

// Reseal implements store.Reseal.
func (k Key) Reseal(secret store.Secret, scope engine.SecretScope) ([]byte, error) {
	value, err := k.forSecret(secret).Open(secret.Sealed)
	if err != nil {
		return nil, fmt.Errorf("secret %s cannot be passed on: %w", secret.Name, err)
	}
	secret.Scope = scope
	return k.forSecret(secret).Seal(value), nil
}

func defaultFormat(header string) string {
	if strings.EqualFold(header, defaultHeader) {
		return "Bearer {}"
	}
	return "{}"
}

// forSecret returns the key for one secret's row. It authenticates the hosts too, so that editing the row cannot send
// the value elsewhere. The encoding is part of the stored format.
func (k Key) forSecret(s store.Secret) Key {
	row, _ := json.Marshal([]any{"secret", s.Org, s.Scope, s.User, s.Name, s.Header, s.Hosts}) // These types always encode.
	return k.For(string(row))
}
