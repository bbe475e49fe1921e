package githistory

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": os.DevNull} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// folder is a place on the host, or one that stands in for a sandbox's.
type folder struct {
	t   *testing.T
	dir string
}

const (
	initialize = "git init -q -b main; git config user.name Tester; git config user.email tester@example.com\n"
	helpers    = `commit() { echo "$1" >>"$1"; git add "$1"; git commit -qm "$1"; }` + "\n"
)

func newFolder(t *testing.T, script string) folder {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	f := folder{t, t.TempDir()}
	f.sh(script)
	return f
}

func (f folder) in(name string) folder { return folder{f.t, f.dir + "/" + name} }

// run is a Guest.
func (f folder) run(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) error {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = f.dir, stdin, stdout, &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w: %s", err, stderr.String())
	}
	return nil
}

func (f folder) sh(script string) string {
	f.t.Helper()
	var stdout strings.Builder
	if err := f.run(f.t.Context(), "set -e\n"+helpers+script, nil, &stdout); err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, stdout.String())
	}
	return strings.TrimSuffix(stdout.String(), "\n")
}

func (f folder) expect(script, want string) {
	f.t.Helper()
	if got := f.sh(script); got != want {
		f.t.Errorf("%s:\n%s\nwant:\n%s", script, got, want)
	}
}

func (f folder) open() *Repository {
	f.t.Helper()
	repository, err := Open(f.t.Context(), f.dir, f.t.TempDir())
	if err != nil {
		f.t.Fatal(err)
	}
	return repository
}

// send copies the files and the history to a new folder, and returns it with the export's notes.
func (f folder) send(omitted func(string) bool) (folder, string) {
	f.t.Helper()
	export, err := f.open().Export(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	}
	defer export.Close()
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	if err := export.WriteTar(f.t.Context(), writer, ".", omitted); err != nil {
		f.t.Fatal(err)
	}
	if err := writer.Close(); err != nil {
		f.t.Fatal(err)
	}
	guest := newFolder(f.t, "tar -C '"+f.dir+"' --exclude=.git -cf - . | tar -xf -")
	if err := guest.run(f.t.Context(), "tar -xf -", &archive, nil); err != nil {
		f.t.Fatal(err)
	}
	return guest, strings.Join(export.Notes(), "\n")
}
