// Package bootsnapshot stores boot snapshots: the memory, device state and disk of a template, saved right after it
// booted. There is one for each release and VM size. Creates and the warm pools restore it. A blank boot
// snapshot is of a guest that has no disk yet, and so serves every template. The package also stores the templates' disk images, which it fetches from the blob store.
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
	"example.com/space/engine/internal/worker/gateway"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/provision"
	"example.com/space/engine/internal/worker/vmm"
)

// The files in a boot snapshot's folder.
const (
	recordFile   = "shape.json"
	recordFormat = 1
	diskFile     = "disk"
	imageFile    = "image"
	memoryFile   = "memory"
	stateFile    = "state"
)

// Key identifies one of a worker's boot snapshots.
type Key struct {
	Template  engine.Digest    `json:"template"`
	Resources engine.Resources `json:"resources"`
}

// BlankKey is the key of the blank boot snapshot that can run a VM of that size.
func BlankKey(size engine.Resources) Key {
	return Key{Resources: engine.Resources{VCPU: size.VCPU, MemoryMiB: size.MemoryMiB}}
}

// Blank reports whether the boot snapshot has no template.
func (k Key) Blank() bool { return k.Template == "" }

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
