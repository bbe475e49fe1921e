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
	stored, err := state.SetSecret(ctx, ref, func(secret *store.Secret) (err error) {
		request := request // the store may call this again
		if isNew := secret.Sealed == nil; isNew {
			if request, err = providers[ref.Name].fill(request); err != nil {
				return err
			}
		}
		if len(request.Hosts) > 0 {
			if _, secret.Hosts, err = policy.CompileHosts(request.Hosts); err != nil {
				return err
			}
		}
		if len(secret.Hosts) == 0 {
			return engine.Errorf(engine.CodeInvalidRequest,
				"secret %[1]s is new in the scope %[2]s, so it needs a host: run `space secret set %[1]s --host HOST`", ref.Name, ref.Scope)
		}
		if err := setPlaces(&secret.Secret, request); err != nil {
			return err
		}
		if secret.Rate = cmp.Or(request.Rate, secret.Rate); secret.Rate == engine.NoRateLimit {
			secret.Rate = ""
		}
		secret.Sealed = key.forSecret(*secret).Seal([]byte(request.Value))
		return nil
	})
	return stored.Secret, err
}

// setPlaces keeps a secret's header and other places, unless the request gives any.
func setPlaces(secret *engine.Secret, request engine.SetSecret) error {
	var nowhere engine.SecretPlaces
	header := secret.Header
	if request.Header != "" || request.In != nowhere {
		header, secret.In = request.Header, request.In
	}
	if secret.In == nowhere {
		header = cmp.Or(header, defaultHeader)
	}
	if !strings.EqualFold(header, secret.Header) {
		secret.Header, secret.Format = header, defaultFormat(header)
	}
	if secret.Format = cmp.Or(request.Format, secret.Format); header == "" && secret.Format != "" {
		return engine.Errorf(engine.CodeInvalidRequest, "secret %s goes in no header, so it has no format: name a header too", secret.Name)
	}
	return nil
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
	switch {
	case header == "":
		return ""
	case strings.EqualFold(header, defaultHeader):
		return "Bearer {}"
	default:
		return "{}"
	}
}

// forSecret returns the key for one secret's row. It authenticates the hosts and places too, so that editing the row cannot send
// the value elsewhere. The encoding is part of the stored format.
func (k Key) forSecret(s store.Secret) Key {
	fields := []any{"secret", s.Org, s.Scope, s.User, s.Name, s.Header, s.Hosts}
	if s.In != (engine.SecretPlaces{}) {
		fields = append(fields, s.In)
	}
	row, _ := json.Marshal(fields) // These types always encode.
	return k.For(string(row))
}
