package vault

import (
	"context"
	"fmt"

	"example.com/space/engine/internal/store"
)

// Rotate encrypts with to all that the store holds under from. It can be repeated. A secret that neither key opens is left as it is.
func Rotate(ctx context.Context, state *store.Store, from, to Key) error {
	err := state.ResealAll(ctx,
		func(secret store.Secret) []byte {
			sealed, _ := move(secret.Sealed, from.forSecret(secret), to.forSecret(secret)) // Its next use says why it is unreadable.
			return sealed
		},
		func(sealed []byte) ([]byte, error) { return move(sealed, from, to) })
	if err != nil {
		return fmt.Errorf("change the vault key: %w", err)
	}
	return nil
}

// move returns its input if that fails.
func move(sealed []byte, from, to Key) ([]byte, error) {
	if plain, err := from.Open(sealed); err == nil {
		return to.Seal(plain), nil
	}
	_, err := to.Open(sealed)
	return sealed, err
}
