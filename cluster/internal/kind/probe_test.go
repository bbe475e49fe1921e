package kind

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/space/engine/lib/retry"
)

func TestTheImageThatIsTriedIsTheOneThatKindRuns(t *testing.T) {
	for _, c := range []struct {
		program     Program
		named, want string
	}{
		{Docker, "kindest/node:v1", "kindest/node:v1"},
		{Podman, "kindest/node:v1", "docker.io/kindest/node:v1"},
		{Podman, "node:v1.2", "docker.io/library/node:v1.2"},
		{Podman, "kindest/node:v1@sha256:ab", "docker.io/kindest/node@sha256:ab"},
		{Podman, "localhost/node", "localhost/node"},
		{Podman, "registry:5000/node@sha256:ab", "registry:5000/node@sha256:ab"},
		{Podman, "registry.test/node:v1", "registry.test/node:v1"},
	} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		if err := os.WriteFile(filepath.Join(dir, string(c.program)), []byte("#!/bin/sh\n"+`echo "$@" >> "$PATH/calls"`),
			0o755); err != nil {
			t.Fatal(err)
		}
		runtime := Runtime{Program: c.program}
		r := &run{Task: Task{Runtime: runtime, Start: &Spec{NodeImage: c.named}}, nodes: nodes{Runtime: runtime}}
		if _, err := r.getNodeImage(t.Context()); err != nil {
			t.Fatal(err)
		}
		if calls, err := os.ReadFile(filepath.Join(dir, "calls")); err != nil || !strings.Contains(string(calls), "/bin/sh "+c.want+" ") {
			t.Errorf("%s did not try %s as %s: %v\n%s", c.program, c.named, c.want, err, calls)
		}
	}
}

type details []string

func (d *details) Start(string)       {}
func (d *details) Detail(text string) { *d = append(*d, text) }
func (d *details) Done(string)        {}
func (d *details) Note(string)        {}

func TestAPullIsRetriedAndShowsItsProgress(t *testing.T) {
	for failures, wantErr := range map[int]string{2: "<nil>", 9: "toomanyrequests"} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		script := fmt.Sprintf(`#!/bin/sh
			for n in 1 2 3 4 5; do [ -e "$PATH/$n" ] || break; done; : >"$PATH/$n"
			echo "layer $n: done"; [ $n -gt %d ] || { echo toomanyrequests >&2; exit 1; }`, failures)
		if err := os.WriteFile(filepath.Join(dir, "docker"), []byte(script), 0o755); err != nil {
			t.Fatal(err)
		}
		var shown details
		r := &run{Task: Task{Runtime: Runtime{Program: Docker}}, report: &shown}
		err := r.pull(t.Context(), "node", retry.Backoff{})
		if !strings.Contains(fmt.Sprint(err), wantErr) || !slices.Contains(shown, "layer 3: done") || slices.Contains(shown, "layer 5: done") {
			t.Errorf("after %d failures: %v, having shown %q", failures, err, shown)
		}
	}
}
