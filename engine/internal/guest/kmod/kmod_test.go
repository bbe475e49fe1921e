package kmod

import (
	"os"
	"slices"
	"testing"
)

func TestIndexes(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"modules.dep":     "k/nf-top.ko.xz: k/mid.ko.xz k/base.ko\nk/mid.ko.xz: k/base.ko\nk/base.ko:\nk/crc.ko:\n",
		"modules.alias":   "# aliases\nalias net-pf-16-* nf_top\nalias crypto-crc crc\n",
		"modules.softdep": "softdep mid pre: crypto-crc absent\n",
		"modules.devname": "# nodes\ntun net/tun c10:200\n",
	} {
		if err := os.WriteFile(dir+"/"+name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	all := []string{"k/base.ko", "k/crc.ko", "k/mid.ko.xz", "k/nf-top.ko.xz"}
	for name, want := range map[string][]string{"nf_top": all, "net-pf-16-proto-12": all, "base": all[:1], "absent": nil} {
		if got := Tree(dir).Plan(name); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	if got := Tree(dir).Devices(); !slices.Equal(got, []Device{{"net/tun", 10, 200}}) {
		t.Errorf("got %v", got)
	}
}
