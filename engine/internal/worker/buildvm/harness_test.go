package buildvm

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/provision"
	"example.com/space/engine/internal/worker/vmm/vmmtest"
	"example.com/space/engine/lib/pki"
)

const mirror = "http://mirror.invalid"

var (
	size = engine.Resources{VCPU: 1, MemoryMiB: 256, DiskMiB: 2048}
	must = vmmtest.Must
)

// rig is a host for build VMs.
type rig struct {
	*vmmtest.Bench
	provided provision.Provision
}

// onEachVMM runs a test on every VMM that the host can run.
func onEachVMM(t *testing.T, test func(*testing.T, *rig)) {
	for _, name := range []engine.VMMName{engine.VMMQEMU, engine.VMMFirecracker} {
		t.Run(string(name), func(t *testing.T) {
			pair, err := pki.NewCA("test")
			certificate := pair.Certificate
			must(t, err)
			test(t, &rig{Bench: vmmtest.Open(t, name), provided: provision.Provision{GatewayCA: certificate, Mirrors: []engine.Mirror{
				{Use: engine.MirrorPip, URL: mirror + "/simple"}, {Use: engine.MirrorDebian, URL: mirror + "/debian"},
			}}})
		})
	}
}

func (r *rig) start(t *testing.T, spec Spec) *BuildVM {
	t.Helper()
	v, err := Start(t.Context(), Config{StartVM: r.Start, Provision: func() provision.Provision { return r.provided }}, spec)
	must(t, err)
	t.Cleanup(func() { must(t, v.Close()) })
	return v
}

func (r *rig) newPath() string { return filepath.Join(r.Dir, rand.Text()) }

func (r *rig) checkpoint(t *testing.T, v *BuildVM) string {
	t.Helper()
	image := r.newPath()
	must(t, v.Checkpoint(t.Context(), image))
	expectClean(t, image)
	return image
}

func expectClean(t *testing.T, image string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "e2fsck", "-fn", image).CombinedOutput()
	if err != nil || bytes.Contains(output, []byte("journal")) {
		t.Errorf("the image is not clean: %v: %s", err, output)
	}
}

func script(text string, mounts ...Mount) Run {
	return Run{Command: []string{"sh", "-ec", text}, Mounts: mounts}
}

// expect compares output word by word.
func expect(t *testing.T, v *BuildVM, run Run, want string) {
	t.Helper()
	var output strings.Builder
	exit, err := v.Run(t.Context(), run, &output)
	if got := strings.Join(strings.Fields(output.String()), " "); err != nil || exit.Code != 0 || got != want {
		t.Errorf("%q gave %v, %+v and %q, want %q", run.Command, err, exit, got, want)
	}
}

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

// layer makes a tar of entries that have no content.
func layer(t *testing.T, headers ...tar.Header) io.Reader {
	t.Helper()
	var archive bytes.Buffer
	packer := tar.NewWriter(&archive)
	for _, header := range headers {
		must(t, packer.WriteHeader(&header))
	}
	must(t, packer.Close())
	return &archive
}

// exported returns the stage's entries by their absolute paths, with the content of the small ones.
func exported(t *testing.T, v *BuildVM) map[string]string {
	t.Helper()
	archive, err := v.Export(t.Context())
	must(t, err)
	defer archive.Close()
	files := map[string]string{}
	for unpacker := tar.NewReader(archive); ; {
		header, err := unpacker.Next()
		if errors.Is(err, io.EOF) {
			delete(files, "/")
			return files
		}
		must(t, err)
		content, err := io.ReadAll(io.LimitReader(unpacker, 1<<20))
		must(t, err)
		files[path.Join("/", header.Name)] = string(content) + header.Linkname
	}
}
