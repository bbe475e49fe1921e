package gateway

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheNamesFileIsCompleteAndCatchesUpAfterAFailure(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing")
	live, err := openNames(filepath.Join(dir, "names"))
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if address, err := live.addressOf("a.test", publicRange); err == nil {
			t.Fatalf("%s is in no file, and no error says so", address)
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a.test", "b.test"} {
		address, err := live.addressOf(name, publicRange)
		copied, openErr := openNames(live.file)
		if err != nil || openErr != nil {
			t.Fatal(err, openErr)
		}
		if got, _ := copied.nameOf(address); got != name {
			t.Errorf("the file gives %s to %q, want %q", address, got, name)
		}
	}
}
