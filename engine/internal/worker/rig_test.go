package worker

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/sandbox"
	"example.com/space/engine/internal/worker/vmm/vmmtest"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/pki"
)

// rig is a real worker, which a test can replace as a restart of the engine would.
type rig struct {
	*Worker
	config   Config
	egress   workerapi.Egress
	template workerapi.Release
}

func newRig(t *testing.T, name engine.VMMName) *rig {
	source := vmmtest.Source(t, name)
	manifest, digest, compressed := vmmtest.BaseTemplate(t)
	blobs := blob.Folder(t.TempDir())
	pair, err := pki.NewCA("test")
	certificate, key := pair.Certificate, pair.Key
	must(t, err, blobs.Put(t.Context(), blob.RootfsKey(manifest.Rootfs.Digest), compressed, manifest.Rootfs.Size))
	first := rig{
		config:   Config{RuntimeDir: source.Dir, VMM: name, Emulated: source.Emulated, Blobs: blobs, Share: true, Log: slog.Default()},
		egress:   workerapi.Egress{Revision: 1, CACertificate: certificate, CAKey: key},
		template: workerapi.Release{Digest: digest, Manifest: manifest},
	}
	return first.peer(t)
}

// peer returns another worker with the same shared store.
func (r rig) peer(t *testing.T) *rig {
	r.config.DataDir = t.TempDir()
	t.Cleanup(func() { must(t, r.Close(), Clean(context.Background(), r.config.DataDir)) })
	r.reopen(t)
	return &r
}

func (r *rig) reopen(t *testing.T) {
	t.Helper()
	w, err := Open(t.Context(), r.config)
	must(t, err)
	r.Worker = w
	must(t, r.Configure(t.Context(), r.egress))
}

func (r *rig) restart(t *testing.T) {
	t.Helper()
	must(t, r.Close())
	r.reopen(t)
}

// box is a sandbox as the control plane knows it.
type box struct {
	*rig
	t    *testing.T
	spec workerapi.SandboxSpec
	// previous is its last snapshot that was not for a fork.
	previous workerapi.Source
}

func (r *rig) plan(t *testing.T, volumes ...workerapi.VolumeSpec) *box {
	b := &box{rig: r, t: t, spec: workerapi.SandboxSpec{
		ID: engine.NewSandboxID(), Generation: 1, Create: true, Template: r.template, Volumes: volumes,
		Resources: engine.Resources{VCPU: 1, MemoryMiB: 256, DiskMiB: 2048},
		Network: workerapi.Network{
			Revision: 1, Policy: engine.NetworkPolicy{Version: "v1", Egress: engine.Egress{DefaultAction: engine.NetworkDeny}},
		},
	}}
	t.Cleanup(func() { must(t, b.Delete(context.Background(), b.spec.ID)) })
	return b
}

func (r *rig) create(t *testing.T, volumes ...workerapi.VolumeSpec) *box {
	b := r.plan(t, volumes...)
	must(t, r.Start(t.Context(), b.spec))
	return b
}

func (b *box) step() workerapi.Step {
	return workerapi.Step{ID: b.spec.ID, Generation: b.spec.Generation}
}

func (b *box) next(from workerapi.Source) workerapi.SandboxSpec {
	b.spec.Generation, b.spec.Create, b.spec.From = b.spec.Generation+1, false, from
	return b.spec
}

func (b *box) inner() *sandbox.Sandbox {
	s, err := b.find(b.spec.ID)
	must(b.t, err)
	return s
}

// locked runs single steps of an operation under the sandbox's lock.
func (b *box) locked(steps func(*sandbox.Locked) error) {
	b.t.Helper()
	must(b.t, b.withLock(b.t.Context(), b.spec.ID, steps))
}

func (b *box) pause() { must(b.t, b.Pause(b.t.Context(), b.step())) }

func (b *box) suspend() workerapi.Saved {
	b.t.Helper()
	saved, err := b.Suspend(b.t.Context(), b.step())
	must(b.t, err)
	return saved
}

func (b *box) wake() workerapi.SandboxReport {
	b.t.Helper()
	report, err := b.Wake(b.t.Context(), b.next(workerapi.Source{}))
	must(b.t, err)
	return report
}

func (b *box) snapshot(ephemeral bool) workerapi.Source {
	b.t.Helper()
	id := engine.NewSnapshotID()
	spec := workerapi.SnapshotSpec{Step: b.step(), Snapshot: id, Ephemeral: ephemeral, Previous: b.previous}
	saved, err := b.Snapshot(b.t.Context(), spec)
	must(b.t, err)
	taken := workerapi.Source{Snapshot: id, Shared: saved.Shared}
	if !ephemeral {
		b.previous = taken
	}
	return taken
}

func (b *box) restore(spec workerapi.SandboxSpec) error {
	_, err := b.Restore(b.t.Context(), spec)
	return err
}

func (b *box) expectPhase(want workerapi.Phase) workerapi.SandboxReport {
	b.t.Helper()
	report, err := b.Inspect(b.t.Context(), b.spec.ID)
	if err != nil || report.Phase != want {
		b.t.Fatalf("the sandbox is %+v (%v), want it %s", report, err, want)
	}
	return report
}

// launch starts a script as root, and returns its owner's attachment.
func (b *box) launch(script string) (engine.ProcessID, workerapi.Output) {
	b.t.Helper()
	ref := workerapi.ProcessRef{Sandbox: b.spec.ID, Process: engine.NewProcessID()}
	_, err := b.CreateProcess(b.t.Context(), ref, engine.CreateCommand{Command: []string{"sh", "-ec", script}, User: "root"})
	must(b.t, err)
	return ref.Process, b.attach(ref.Process, 0)
}

func (b *box) attach(id engine.ProcessID, after engine.Seq) workerapi.Output {
	b.t.Helper()
	ref := workerapi.ProcessRef{Sandbox: b.spec.ID, Process: id}
	output, err := b.Attach(b.t.Context(), workerapi.AttachRequest{ProcessRef: ref, After: after, Owner: true})
	must(b.t, err)
	b.t.Cleanup(func() { output.Close() })
	return output
}

// drain reads to the end, and returns the text and the last event.
func drain(output workerapi.Output) (string, engine.Event, error) {
	defer output.Close()
	var text strings.Builder
	var last engine.Event
	for {
		event, err := output.Next()
		if errors.Is(err, io.EOF) {
			return text.String(), last, nil
		} else if err != nil {
			return text.String(), last, err
		}
		last = event
		text.Write(event.Data)
	}
}

func (b *box) run(script string) string {
	b.t.Helper()
	_, output := b.launch(script)
	text, exit, err := drain(output)
	if err != nil || *exit.ExitCode != 0 {
		b.t.Fatalf("%q gave %q, %+v and %v", script, text, exit, err)
	}
	return strings.TrimSpace(text)
}

func (b *box) expect(script, want string) {
	b.t.Helper()
	if got := b.run(script); got != want {
		b.t.Fatalf("%q gave %q, want %q", script, got, want)
	}
}

// startCounter runs a process that has a number in its memory alone, and prints the next for each count.
func (b *box) startCounter() (engine.ProcessID, workerapi.Output) {
	b.run("mkfifo /run/ask /run/answer")
	return b.launch("n=0; while :; do read _ </run/ask || continue; n=$((n+1)); echo $n; echo $n >/run/answer; done")
}

func (b *box) expectCount(want int) {
	b.t.Helper()
	b.expect("echo >/run/ask; cat /run/answer", strconv.Itoa(want))
}

// spoil changes a file's content, and not its size.
func spoil(t *testing.T, path string) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt([]byte("spoiled"), 100)
	must(t, err, file.Close())
}
