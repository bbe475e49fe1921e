package nssdb

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/space/engine/lib/pki"
)

func TestNSSTrustsTheDatabasesCA(t *testing.T) {
	if _, err := exec.LookPath("certutil"); err != nil {
		t.Skip("needs certutil, from libnss3-tools")
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	pair, err := pki.NewCA("test")
	check(err)
	authority, err := pki.Load(pair)
	check(err)
	leaf, err := authority.Issue("a.test")
	check(err)
	database, err := Trusting(pair.Certificate)
	check(err)
	dir := t.TempDir()
	check(os.WriteFile(filepath.Join(dir, "cert9.db"), database, 0o600))
	check(os.WriteFile(filepath.Join(dir, "leaf"), leaf.Certificate[0], 0o600))
	for _, args := range [][]string{{"-A", "-n", "leaf", "-t", ",,", "-i", filepath.Join(dir, "leaf")}, {"-V", "-n", "leaf", "-u", "V"}} {
		if out, err := exec.Command("certutil", append(args, "-d", "sql:"+dir)...).CombinedOutput(); err != nil {
			t.Fatalf("certutil %s: %v: %s", args[0], err, out)
		}
	}
}
