package capture

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/disk/disktest"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/vmm"
	"example.com/space/engine/internal/workerapi"
)

const (
	page        = 4096
	memoryBytes = 2 << 20
	changedAt   = 16 * page // in the memory and on the disk
)

var release = workerapi.Release{Digest: engine.Digest("sha256:" + strings.Repeat("a", 64))}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func noise(length int) []byte {
	data := make([]byte, length)
	rand.Read(data)
	return data
}

// files is a paused machine that is only its files.
type files struct{ dir string }

func (f files) path(name string) string { return filepath.Join(f.dir, name) }
func (f files) Dir() string             { return f.dir }
func (f files) Disk() string            { return f.path(diskFile) }
func (f files) Drive(index int) string  { return f.path(vmm.DriveName(index)) }
func (f files) Origin() machine.Origin  { return machine.Origin{Bundle: "kit", Fit: "fit"} }
func (f files) Save(_ context.Context, to vmm.Snapshot, whilePaused vmm.WhilePaused) error {
	return whilePaused(func() error {
		return errors.Join(disk.Clone(f.path(memoryFile), to.Memory), disk.Clone(f.path(stateFile), to.State))
	})
}

// rig is a pool with a template, a boot snapshot's memory, and a shared store.
type rig struct {
	pool, template, bootSnapshot string
	blobs                        *countingStore
}

type countingStore struct {
	blob.Folder
	basePuts, baseGets atomic.Int32
	putBytes           atomic.Int64
}

func (c *countingStore) Put(ctx context.Context, key blob.Key, content io.Reader, size int64) error {
	if strings.HasPrefix(string(key), "bases/") {
		c.basePuts.Add(1)
	}
	c.putBytes.Add(size)
	return c.Folder.Put(ctx, key, content, size)
}

func (c *countingStore) Get(ctx context.Context, key blob.Key) (io.ReadCloser, error) {
	if strings.HasPrefix(string(key), "bases/") {
		c.baseGets.Add(1)
	}
	return c.Folder.Get(ctx, key)
}

func newRig(t *testing.T) *rig {
	pool := disktest.Pool(t)
	r := &rig{pool, filepath.Join(pool, "template"), filepath.Join(pool, "shape"), &countingStore{Folder: blob.Folder(t.TempDir())}}
	must(t, disktest.Write(r.template, 0, noise(1<<20)), disktest.Write(r.bootSnapshot, 0, noise(1<<20)), os.Truncate(r.bootSnapshot, memoryBytes))
	return r
}

func (r *rig) newDir(t *testing.T) string {
	dir, err := os.MkdirTemp(r.pool, "")
	must(t, err)
	return dir
}

// newStore stands for one worker.
func (r *rig) newStore(t *testing.T) SharedStore {
	return SharedStore{Blobs: r.blobs, BasesDir: filepath.Join(r.newDir(t), "bases"),
		TemplateImage: func(context.Context, workerapi.Release) (string, error) { return r.template, nil }}
}

// take captures a machine that has a page of its own in each of its memory, state, disk and drive.
func (r *rig) take(t *testing.T, baseMemory string) string {
	return r.takeOf(t, r.newMachine(t, baseMemory), baseMemory)
}

func (r *rig) newMachine(t *testing.T, baseMemory string) files {
	m := files{r.newDir(t)}
	if baseMemory != "" {
		must(t, disk.Clone(baseMemory, m.path(memoryFile)))
	}
	must(t, disk.Clone(r.template, m.Disk()), os.Truncate(m.Disk(), 4<<20))
	for _, path := range []string{m.path(memoryFile), m.path(stateFile), m.Disk(), m.Drive(0)} {
		must(t, disktest.Write(path, changedAt, noise(page)))
	}
	return m
}

func (r *rig) takeOf(t *testing.T, m files, baseMemory string) string {
	dir := r.newDir(t)
	about := About{Template: release, BaseMemory: baseMemory, BaseDisk: r.template, Drives: []Drive{{Volume: "vol_1", Path: "/data"}}}
	must(t, Take(t.Context(), m, dir, about, vmm.AlreadyPaused), os.MkdirAll(filepath.Join(HostState(dir), "processes", "empty"), 0o700),
		os.WriteFile(filepath.Join(HostState(dir), "processes", "log"), noise(100), 0o600), os.WriteFile(filepath.Join(HostState(dir), "names"), noise(9), 0o600))
	return dir
}

func (r *rig) sealed(t *testing.T, baseMemory string) string {
	dir := r.take(t, baseMemory)
	_, err := Seal(t.Context(), dir)
	must(t, err)
	return dir
}

func sealAsPrevious(t *testing.T, m files, dir string) (changedBytes int64) {
	changedBytes, sealErr := Seal(t.Context(), dir)
	c, err := Open(dir)
	must(t, sealErr, err)
	must(t, c.SetPrevious(m))
	return changedBytes
}

func verify(t *testing.T, dir string) error {
	c, err := Open(dir)
	if err != nil {
		return err
	}
	return c.Verify(t.Context())
}

func expectEqual(t *testing.T, original, other string, names ...string) {
	t.Helper()
	for _, name := range names {
		want, wantErr := os.ReadFile(filepath.Join(original, name))
		got, err := os.ReadFile(filepath.Join(other, name))
		must(t, wantErr, err)
		if !bytes.Equal(got, want) {
			t.Errorf("its %s has changed", name)
		}
	}
}

var (
	disks      = []string{diskFile, "drive0"}
	everything = append([]string{recordFile, memoryFile, stateFile, "heritage/names", "heritage/processes/log"}, disks...)
)
