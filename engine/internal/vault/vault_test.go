package vault

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func keyOf(letter string) Key { return must(NewKey([]byte(strings.Repeat(letter, KeyBytes)))) }

func TestOnlyAnUntouchedCiphertextOpens(t *testing.T) {
	key := keyOf("a")
	rapid.Check(t, func(t *rapid.T) {
		plain := rapid.SliceOf(rapid.Byte()).Draw(t, "plain")
		sealed := key.Seal(plain)
		if !bytes.Equal(must(key.Open(sealed)), plain) || bytes.Equal(sealed, key.Seal(plain)) {
			t.Fatal("it does not come back, or seals twice alike")
		}
		at := rapid.IntRange(0, len(sealed)-1).Draw(t, "at")
		sealed[at] ^= rapid.ByteMin(1).Draw(t, "flip")
		for _, damaged := range [][]byte{sealed, sealed[:at]} {
			if _, err := key.Open(damaged); err == nil {
				t.Fatalf("%x opens", damaged)
			}
		}
	})
}

func TestAFailureToOpenNamesItsCause(t *testing.T) {
	_, wrongKey := keyOf("b").Open(keyOf("a").Seal(nil))
	_, newer := keyOf("a").Open([]byte{sealVersion + 1})
	_, short := NewKey([]byte("short"))
	for mention, err := range map[string]error{"restore the key": wrongKey, "upgrade space": newer, "too short": short} {
		if !strings.Contains(fmt.Sprint(err), mention) {
			t.Errorf("got %v, want %q", err, mention)
		}
	}
}

func TestAValueIsNotInTheDatabaseAndOpensOnlyInItsRow(t *testing.T) {
	const value = "a-value-to-look-for"
	ctx, dir, key := t.Context(), t.TempDir(), keyOf("a")
	state := must(store.OpenSQLite(ctx, filepath.Join(dir, "space.db")))
	defer state.Close()
	sandbox := store.NewSandbox{ID: engine.NewSandboxID(), Org: store.DefaultOrg, Settings: store.Settings{Secrets: []string{"A", "B"}}}
	must(state.CreateSandbox(ctx, engine.NewOperationID(), sandbox))
	must(state.Bindings(ctx, sandbox.ID))
	ref := func(name string) store.SecretRef {
		return store.SecretRef{Org: store.DefaultOrg, Name: name, Scope: engine.ScopeOrg}
	}
	use := func(name, host string) string {
		credential, err := New(state, key).UseSecret(ctx, workerapi.SecretUse{Sandbox: sandbox.ID, Name: name, Host: host, Port: 443})
		return credential.Value + string(engine.CodeOf(err))
	}
	must(Set(ctx, state, key, ref("A"), engine.SetSecret{Value: value, Hosts: []engine.Destination{{Domain: "first.test"}}}))
	if got := use("A", "first.test"); got != value {
		t.Fatalf("got %q", got)
	}

	var files []byte
	for _, entry := range must(os.ReadDir(dir)) {
		files = append(files, must(os.ReadFile(filepath.Join(dir, entry.Name())))...)
	}
	for text, want := range map[string]bool{"first.test": true, value: false, base64.RawStdEncoding.EncodeToString([]byte(value[:18])): false} {
		if bytes.Contains(files, []byte(text)) != want {
			t.Errorf("%q is in the database: %t", text, !want)
		}
	}

	moved := must(state.SetSecret(ctx, ref("A"), func(s *store.Secret) error { s.Hosts = []engine.Destination{{Domain: "second.test"}}; return nil }))
	must(state.SetSecret(ctx, ref("B"), func(s *store.Secret) error {
		s.Hosts, s.Header, s.Sealed = []engine.Destination{{Domain: "first.test"}}, moved.Header, moved.Sealed
		return nil
	}))
	for _, got := range []string{use("A", "second.test"), use("B", "first.test")} {
		if got != string(engine.CodeFailedPrecondition) {
			t.Errorf("an altered row gives %q", got)
		}
	}
}

func TestARotationCanBeRepeatedAndRefusesAWrongKey(t *testing.T) {
	ctx, state := t.Context(), must(store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "space.db")))
	defer state.Close()
	first, second := keyOf("a"), keyOf("b")
	before := must(state.Egress(ctx, first))
	must(SetE2B(ctx, state, first, store.DefaultOrg, "name", "value", func(*store.E2BDetails) (*store.E2BDetails, error) {
		return &store.E2BDetails{ID: "sec_1"}, nil
	}))
	if err := Rotate(ctx, state, keyOf("c"), second); err == nil {
		t.Error("a rotation from another key succeeded")
	}
	for range 2 {
		if err := Rotate(ctx, state, first, second); err != nil {
			t.Fatal(err)
		}
	}
	if after := must(state.Egress(ctx, second)); !reflect.DeepEqual(after, before) {
		t.Error("the gateway's settings changed")
	}
	if value := must((&Vault{store: state, key: second}).e2bValue(ctx, store.DefaultOrg, "name")); value != "value" {
		t.Errorf("the secret is %q", value)
	}
	if _, err := (&Vault{store: state, key: first}).e2bValue(ctx, store.DefaultOrg, "name"); err == nil {
		t.Error("the first key still opens the secret")
	}
}
