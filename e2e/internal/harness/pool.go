package harness

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// InPool is the path of something in the worker's pool. docs/storage.md has the names.
func (h Host) InPool(path ...string) string {
	return filepath.Join(h.workerDir(), "pool", filepath.Join(path...))
}

// Corrupt changes one bit of a file, where it first has the text.
func (h Host) Corrupt(path, text string) {
	h.t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	Check(h.t, err)
	defer file.Close()
	buffer := make([]byte, 1<<20)
	for at := int64(0); ; at += int64(len(buffer) - len(text)) {
		size, err := file.ReadAt(buffer, at)
		if found := bytes.Index(buffer[:size], []byte(text)); found >= 0 {
			_, err = file.WriteAt([]byte{text[0] ^ 1}, at+int64(found))
			Check(h.t, err)
			return
		}
		if errors.Is(err, io.EOF) {
			h.t.Fatalf("%q is not in %s", text, path)
		}
		Check(h.t, err)
	}
}

// WhileImmutable runs a function while not even root can add to a folder, or rename in it.
func (h Host) WhileImmutable(dir string, run func()) {
	h.t.Helper()
	Run(h.t, "chattr", "+i", dir).OK()
	defer func() { Run(h.t, "chattr", "-i", dir).OK() }()
	run()
}

// Fsck checks that a copy of an ext4 image is clean, and returns what one of its files holds.
func (h Host) Fsck(image, file string) string {
	h.t.Helper()
	duplicate := filepath.Join(h.t.TempDir(), "image")
	Run(h.t, "cp", "--sparse=always", image, duplicate).OK()
	return fsck(h.t, duplicate, file)
}

// Fsck is Host.Fsck for an image in a node's pool.
func (c Cluster) Fsck(node, image, file string) string {
	c.t.Helper()
	duplicate := filepath.Join(c.t.TempDir(), "image")
	Run(c.t, "sh", "-c", `docker exec "$0" cat "$1" >"$2"`, node, filepath.Join(nodePool, image), duplicate).OK()
	return fsck(c.t, duplicate, file)
}

func fsck(t testing.TB, image, file string) string {
	t.Helper()
	// The check succeeds on a journal that needs replaying, and only prints a message about it.
	if report := Run(t, "e2fsck", "-fn", image).OK(); strings.Contains(report, "journal recovery") {
		t.Errorf("the filesystem was not left clean: %s", report)
	}
	return Run(t, "debugfs", "-R", "cat "+file, image).OK()
}
