package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/vault"
)

const (
	vaultKeyVariable         = "SPACE_VAULT_KEY"
	previousVaultKeyVariable = "SPACE_PREVIOUS_VAULT_KEY"
)

// keyFromEnv also derives a secret for the shared store, so that an installation has one key to keep.
func keyFromEnv(variable string) (vault.Key, blob.Secret, error) {
	text, err := requireEnv(variable)
	if err != nil {
		return vault.Key{}, blob.Secret{}, err
	}
	// Stored secrets were encrypted with exactly these bytes, so the text is not decoded any further.
	material := []byte(strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")))
	key, err := vault.NewKey(material)
	if err != nil {
		return key, blob.Secret{}, fmt.Errorf("%s: %w", variable, err)
	}
	return key, blob.NewSecret(material), nil
}

// openVault returns a cluster's vault key and its shared store's secret. Given a previous key, it first moves the database
// to the current one. The shared store keeps the secret of the first key, which from then on is in the database.
func openVault(ctx context.Context, state *store.Store) (vault.Key, blob.Secret, error) {
	key, secret, err := keyFromEnv(vaultKeyVariable)
	if err == nil && os.Getenv(previousVaultKeyVariable) != "" {
		err = leavePreviousKey(ctx, state, key)
	}
	if err != nil {
		return key, secret, err
	}
	kept, err := state.StoreSecret(ctx)
	if err == nil && kept != nil {
		kept, err = key.Open(kept)
		copy(secret[:], kept)
	}
	return key, secret, err
}

func leavePreviousKey(ctx context.Context, state *store.Store, key vault.Key) error {
	previous, secret, err := keyFromEnv(previousVaultKeyVariable)
	if err == nil {
		err = vault.Rotate(ctx, state, previous, key) // first, since it fails if neither key is the database's
	}
	if err != nil {
		return err
	}
	return state.KeepStoreSecret(ctx, key.Seal(secret[:]))
}

// openVault returns the vault key of direct mode. If `space up` has set the last one aside, it moves the database to a new one.
func (d dataDir) openVault(ctx context.Context, state *store.Store) (vault.Key, error) {
	key, err := d.vaultKey(vaultKeyFile)
	if _, absent := os.Stat(d.path(previousVaultKeyFile)); err != nil || errors.Is(absent, fs.ErrNotExist) {
		return key, err
	}
	previous, err := d.vaultKey(previousVaultKeyFile)
	if err == nil {
		err = vault.Rotate(ctx, state, previous, key)
	}
	if err != nil {
		return key, err
	}
	return key, os.Remove(d.path(previousVaultKeyFile))
}
