package daemon

import (
	"errors"
	"io/fs"
	"os"
	"reflect"
	"testing"

	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/vault"
)

func TestARotationFinishesAfterACrashAtAnyStep(t *testing.T) {
	for steps, name := range []string{"old key set aside", "new key written", "database changed"} {
		t.Run(name, func(t *testing.T) {
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			ctx, dir := t.Context(), dataDir(t.TempDir())
			state, err := store.OpenSQLite(ctx, dir.path("space.db"))
			check(err)
			defer state.Close()
			old, err := dir.openVault(ctx, state)
			check(err)
			before, err := state.Egress(ctx, old)
			check(errors.Join(err, os.Rename(dir.path(vaultKeyFile), dir.path(previousVaultKeyFile))))
			if steps > 0 {
				written, err := dir.vaultKey(vaultKeyFile)
				if check(err); steps > 1 {
					check(vault.Rotate(ctx, state, old, written))
				}
			}

			key, err := dir.openVault(ctx, state)
			check(err)
			if after, err := state.Egress(ctx, key); err != nil || !reflect.DeepEqual(after, before) {
				t.Errorf("the new key does not open the same settings: %v", err)
			}
			if _, err := state.Egress(ctx, old); err == nil {
				t.Error("the old key still opens them")
			}
			if _, err := os.Stat(dir.path(previousVaultKeyFile)); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("the old key's file is left: %v", err)
			}
		})
	}
}
