//go:build e2e

package e2e

import (
	"os"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	it "example.com/space/e2e/imagetest"
	h "example.com/space/e2e/internal/harness"
)

func (o openSSH) holds(t *testing.T, name, want string) {
	t.Helper()
	got, err := os.ReadFile(o.path(name))
	h.Check(t, err)
	h.Equal(t, name, string(got), want)
}

func testSSHFiles(t *testing.T, o openSSH, box h.Sandbox, host string) {
	data, then := randomBytes(1<<20), time.Unix(1_000_000_000, 0)
	h.Check(t, os.Mkdir(o.path("tree"), 0o750))
	h.Check(t, os.WriteFile(o.path("tree/a file"), []byte(data), 0o700))
	h.Check(t, os.Chtimes(o.path("tree/a file"), then, then))
	h.Check(t, os.WriteFile(o.path("half"), []byte(data[:len(data)/2]), 0o600))

	o.run(t, "scp", "-rp", "tree", host+":~/copied").Is(0, "", "")
	o.run(t, "scp", "half", host+":/etc/half").Fails(1, "Permission denied")
	o.pipe(t, `put half resumed
reput "tree/a file" resumed
chmod 604 resumed
rename resumed copied/whole
symlink whole copied/link
reget copied/link half
`, "sftp", "-b", "-", host).OK()
	o.holds(t, "half", data)
	o.run(t, "rsync", "-a", "tree/", host+":synced").Is(0, "", "")
	h.Equal(t, "the sandbox's files", box.Sh(`stat -c '%U %a %Y' copied/a* synced/a*; stat -c %a copied/whole; readlink copied/link; cmp copied/a* synced/a*`),
		"user 700 1000000000\nuser 700 1000000000\n604\nwhole")
	o.run(t, "rsync", "-a", host+":copied/", "back").Is(0, "", "")
	o.holds(t, "back/a file", data)
}

func TestSSHCopiesFilesOfAnImageWithNoPrograms(t *testing.T) {
	long(t)
	o, name := newOpenSSH(t), unique("empty")
	image := it.Image(t, "amd64", v1.Config{User: "999"}, it.Layer(t, it.Tar(t, it.File("note", 0o644, "hello"))))
	space.Pipe(t, string(it.Saved(t, map[string]v1.Image{"empty:1": image})), "template", "import", "-", "-t", name).OK()
	box := space.Create(t, name)
	host := box.ID + ".space"

	box.Do("suspend")
	o.pipe(t, "get note\nput note /tmp/again\nget /tmp/again\n", "sftp", "-b", "-", host).OK()
	o.holds(t, "again", "hello")
	o.run(t, "ssh", host, "true").Fails(1, "has no shell")
}
