package kind

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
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
