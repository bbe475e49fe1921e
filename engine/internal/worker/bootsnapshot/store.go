// Package bootsnapshot stores boot snapshots: the memory, device state and disk of a template, saved right after it
// booted. There is one for each release and VM size. A build or the first create writes it, and later creates and the
// warm pools restore it. The package also stores the templates' disk images, which it fetches from the blob store.
package bootsnapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/gateway"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/provision"
	"example.com/space/engine/internal/worker/vmm"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// The files in a boot snapshot's folder.
const (
	recordFile   = "shape.json"
	recordFormat = 1
	diskFile     = "disk"
	memoryFile   = "memory"
	stateFile    = "state"
)

// Key identifies one of a worker's boot snapshots.
type Key struct {
	Template  engine.Digest    `json:"template"`
	Resources engine.Resources `json:"resources"`
}

// Config holds a Store's folders and dependencies.
type Config struct {
	// Dir holds the boot snapshots, and TemplatesDir the templates' images.
	Dir, TemplatesDir string
	Blobs             blob.Store
	Host              *machine.Host
	// OpenGate adds the machine's sockets to the gate's settings.
	OpenGate func(*machine.Machine, gateway.GateConfig) (*gateway.Gate, error)
	Log      *slog.Logger
}

// Store makes and caches boot snapshots, and the template images that they are made from.
type Store struct {
	dir, templatesDir string
	blobs             blob.Store
	host              *machine.Host
	openGate          func(*machine.Machine, gateway.GateConfig) (*gateway.Gate, error)
	log               *slog.Logger
	platform          string
	jobs              *jobs
	current           atomic.Pointer[environment] // nil until SetProvision

	mu    sync.Mutex
	users map[string]int // how many callers are using each folder, which protects it from eviction
}

// environment is everything that a boot snapshot depends on besides its Key.
type environment struct {
	provision provision.Provision
	// fingerprint is a hash of the provision, the bundle and the platform. It is the prefix of each snapshot's folder
	// name.
	fingerprint string
}

// Open returns a store. It makes no boot snapshot until SetProvision has been called.
func Open(config Config) (*Store, error) {
	platform, err := describePlatform()
	leftovers, _ := fs.Glob(os.DirFS(config.TemplatesDir), "*.*") // left by interrupted fetches and removals
	for _, name := range leftovers {
		err = errors.Join(err, os.RemoveAll(filepath.Join(config.TemplatesDir, name)))
	}
	return &Store{
		dir: config.Dir, templatesDir: config.TemplatesDir, blobs: config.Blobs,
		host: config.Host, openGate: config.OpenGate, log: config.Log,
		platform: platform, jobs: newJobs(), users: map[string]int{},
	}, err
}

// SetProvision sets how guests are provisioned from now on. It removes the boot snapshots that were made with other
// settings, another host kernel or CPU, or another bundle. Running VMs keep their own hard links to the files.
func (s *Store) SetProvision(p provision.Provision) (changed bool, err error) {
	next := &environment{provision: p, fingerprint: digest(string(s.host.Bundle.ID) + vmm.CPURevision + s.platform + p.Digest())}
	if before := s.current.Load(); before != nil && before.fingerprint == next.fingerprint {
		return false, nil
	}
	names, err := fs.Glob(os.DirFS(s.dir), "*")
	for _, name := range names {
		if !strings.HasPrefix(name, next.fingerprint) || filepath.Ext(name) != "" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, name)))
		}
	}
	s.current.Store(next)
	return true, err
}

// Provisioned returns a retryable error until SetProvision has been called.
func (s *Store) Provisioned() error {
	if s.current.Load() == nil {
		return engine.Errorf(engine.CodeServiceUnavailable, "the worker is waiting for its settings: try again")
	}
	return nil
}

// Provision prepares a guest that has just booted.
func (s *Store) Provision(ctx context.Context, m *machine.Machine) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return s.current.Load().provision.Apply(ctx, m.Guest())
}

// Close cancels the boot snapshots that are being made, and waits for their VMs to exit.
func (s *Store) Close() { s.jobs.close() }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

func (s *Store) bootSnapshotDir(key Key) string {
	return filepath.Join(s.dir, s.current.Load().fingerprint+"-"+digest(fmt.Sprint(key)))
}

// Make makes a boot snapshot unless it exists. If ctx ends, it leaves no VM running. image is the path of the release's
// disk image, which need not be in the blob store yet.
func (s *Store) Make(
	ctx context.Context, template workerapi.Release, size engine.Resources, image string, observer Observer,
) (existed bool, err error) {
	if err := s.Provisioned(); err != nil {
		return false, err
	}
	key, existed := Key{Template: template.Digest, Resources: size}, true
	defer s.use(s.bootSnapshotDir(key))()
	err = s.jobs.ensureWithin(ctx, s.bootSnapshotDir(key), func(ctx context.Context, staged string) error {
		existed = false
		return s.capture(ctx, template, image, key, staged, observer)
	})
	return existed, err
}

// Clone restores and activates a machine from the boot snapshot, which it first makes if necessary. See also Inherit.
func (s *Store) Clone(
	ctx context.Context, template workerapi.Release, size engine.Resources, identity machine.Identity, background bool,
) (*machine.Machine, error) {
	if err := s.Provisioned(); err != nil {
		return nil, err
	}
	key := Key{Template: template.Digest, Resources: size}
	dir := s.bootSnapshotDir(key)
	defer s.use(dir)()
	capture := func(ctx context.Context, staged string) error {
		return s.capture(ctx, template, "", key, staged, silentObserver)
	}
	if err := s.jobs.ensure(ctx, dir, capture); err != nil {
		return nil, err
	}
	m, err := s.host.Start(ctx, machine.Spec{
		Resources: size, From: new(snapshotIn(dir)), Background: background,
		PlaceDisk: func(path string) error {
			err := disk.Clone(filepath.Join(dir, diskFile), path)
			if err == nil {
				err = copyHostState(dir, hostStateBeside(path), template.Manifest.Config.Start != nil)
			}
			return err
		},
	})
	if err != nil {
		return nil, err
	}
	if err := m.Activate(ctx, identity); err != nil {
		return nil, errors.Join(err, m.Destroy())
	}
	return m, nil
}

func snapshotIn(dir string) vmm.Snapshot {
	return vmm.Snapshot{Memory: filepath.Join(dir, memoryFile), State: filepath.Join(dir, stateFile)}
}

// UnclaimedIdentity returns the identity of a template's VM that no sandbox has claimed.
func UnclaimedIdentity(template workerapi.Release) machine.Identity {
	return machine.Identity{Hostname: "space", User: template.Manifest.Config.User, Workdir: template.Manifest.Config.Workdir}
}

// capture boots the template, and saves its memory and disk in one pause.
func (s *Store) capture(ctx context.Context, template workerapi.Release, image string, key Key, dir string, observer Observer) (err error) {
	if image == "" {
		if image, err = s.Image(ctx, template); err != nil {
			return err
		}
	}
	m, err := s.host.Start(ctx, machine.Spec{Resources: key.Resources, PlaceDisk: func(path string) error {
		// The guest grows its filesystem to fill the file.
		return errors.Join(disk.Clone(image, path),
			os.Truncate(path, max(int64(key.Resources.DiskMiB)<<20, template.Manifest.Rootfs.ImageSize)))
	}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Destroy()) }()
	if err := m.Activate(ctx, UnclaimedIdentity(template)); err != nil {
		return err
	}
	if err := s.Provision(ctx, m); err != nil {
		return fmt.Errorf("make the guest trust the gateway: %w", err)
	}
	// These commands warm the page cache that all clones share. An image may have none of them.
	for _, command := range [][]string{{"true"}, {"sh", "-c", ":"}, {"bash", "-c", ":"}, {"python3", "-I", "-c", ""}} {
		if err := m.Rehearse(ctx, command...); err != nil {
			return err
		}
	}
	if config := template.Manifest.Config; config.Start != nil {
		if err := s.startUp(ctx, m, config, filepath.Join(dir, hostStateDir), observer); err != nil {
			return err
		}
	}
	if err := m.Quiesce(ctx, UnclaimedIdentity(template)); err != nil {
		return err
	}
	return errors.Join(
		m.Save(ctx, snapshotIn(dir)),
		disk.Clone(m.Disk(), filepath.Join(dir, diskFile)),
		durable.WriteRecord(filepath.Join(dir, recordFile), recordFormat, key),
	)
}

// describePlatform describes the host's kernel and CPU, since a memory image from a different one may not run.
func describePlatform() (string, error) {
	release, releaseErr := os.ReadFile("/proc/sys/kernel/osrelease")
	cpuinfo, cpuErr := os.ReadFile("/proc/cpuinfo")
	platform := string(release)
	firstCPU, _, _ := strings.Cut(string(cpuinfo), "\n\n")
	for line := range strings.Lines(firstCPU) {
		if strings.HasPrefix(line, "model") || strings.HasPrefix(line, "flags") {
			platform += line
		}
	}
	return platform, errors.Join(releaseErr, cpuErr)
}
