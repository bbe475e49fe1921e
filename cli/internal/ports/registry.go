package ports

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/durable"
)

// Registry is the folder that says which of a user's processes forward which ports. Each has a subfolder, which it keeps
// locked while it lives.
type Registry struct {
	Dir string
	// Engine is the engine's home, or its URL if it is remote.
	Engine string
}

const (
	recordFile   = "record.json"
	recordFormat = 1
)

type record struct {
	Engine   string           `json:"engine"`
	Sandbox  engine.SandboxID `json:"sandbox"`
	Mappings []Mapping        `json:"mappings"`
	// PID is the publisher's. It is 0 for the ports of an attached shell.
	PID int `json:"pid,omitempty"`
	dir string
}

func (r record) save() error {
	return durable.WriteRecord(filepath.Join(r.dir, recordFile), recordFormat, r)
}

// lock fails while the record's process lives.
func (r record) lock() (*os.File, error) {
	folder, err := os.Open(r.dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

func (r record) isServed() bool {
	folder, err := r.lock()
	if err == nil {
		_ = folder.Close()
	}
	return errors.Is(err, unix.EWOULDBLOCK)
}

// remove stops the record's publisher, and returns once its ports are free.
func (r record) remove() error {
	if r.PID > 0 && r.isServed() {
		_ = syscall.Kill(r.PID, syscall.SIGKILL) // it may be leaving by itself
		for deadline := time.Now().Add(5 * time.Second); r.isServed() && time.Now().Before(deadline); {
			time.Sleep(5 * time.Millisecond)
		}
	}
	return os.RemoveAll(r.dir)
}

func (s Registry) records() (records []record) {
	entries, _ := os.ReadDir(s.Dir) // there is none before the first port
	for _, entry := range entries {
		dir := filepath.Join(s.Dir, entry.Name())
		if r, err := durable.ReadRecord[record](filepath.Join(dir, recordFile), recordFormat); err == nil && r.Engine == s.Engine {
			r.dir = dir
			records = append(records, r)
		}
	}
	return records
}

// Served returns the ports that are forwarded now.
func (s Registry) Served() map[engine.SandboxID][]Mapping {
	served := map[engine.SandboxID][]Mapping{}
	for _, r := range s.records() {
		if r.isServed() {
			served[r.Sandbox] = append(served[r.Sandbox], r.Mappings...)
		}
	}
	for _, mappings := range served {
		slices.SortFunc(mappings, func(a, b Mapping) int { return int(a.Local) - int(b.Local) })
	}
	return served
}

// Published returns the sandbox's ports that outlast a shell.
func (s Registry) Published(sandbox engine.SandboxID) (mappings []Mapping) {
	for _, r := range s.records() {
		if r.Sandbox == sandbox && r.PID > 0 {
			mappings = append(mappings, r.Mappings...)
		}
	}
	return mappings
}

// Bind binds ports for Publish. It takes a port from a sandbox that was deleted a moment ago.
func (s Registry) Bind(ctx context.Context, api *client.Client, mappings []Mapping) (listeners Listeners, err error) {
	for _, mapping := range mappings {
		if mapping.Local != 0 && mapping.Local < firstUnprivileged {
			listeners.Close()
			return nil, fmt.Errorf("local port %d is privileged: choose one from %d as LOCAL:%d", mapping.Local, firstUnprivileged, mapping.Remote)
		}
		listener, err := mapping.Listen()
		if _, taken := errors.AsType[TakenError](err); taken {
			s.Sweep(ctx, api)
			listener, err = mapping.Listen()
		}
		if err != nil {
			listeners.Close()
			return nil, err
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

// Sweep frees the ports of sandboxes that are gone.
func (s Registry) Sweep(ctx context.Context, api *client.Client) {
	for _, r := range s.records() {
		if sandbox, err := api.Sandbox(ctx, r.Sandbox); engine.CodeOf(err) == engine.CodeNotFound || isDeleted(sandbox) {
			_ = r.remove() // the next sweep tries again
		}
	}
}

func isDeleted(sandbox engine.Sandbox) bool {
	return sandbox.State == engine.StateDeleting || sandbox.State == engine.StateDeleted
}

// Publish starts a process that serves the listeners for as long as the sandbox exists. The caller still closes them.
func (s Registry) Publish(sandbox engine.SandboxID, listeners Listeners) error {
	if len(listeners) == 0 {
		return nil
	}
	r := record{Engine: s.Engine, Sandbox: sandbox, dir: filepath.Join(s.Dir, rand.Text())}
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	lock, err := r.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	return r.startPublisher(lock, listeners)
}

// Resume starts the publishers that are not running, as after a reboot. It returns why some ports are not served.
func (s Registry) Resume(ctx context.Context, api *client.Client) (err error) {
	for _, r := range s.records() {
		lock, busy := r.lock()
		if busy != nil {
			continue
		}
		sandbox, lookUpErr := api.Sandbox(ctx, r.Sandbox)
		if r.PID == 0 || engine.CodeOf(lookUpErr) == engine.CodeNotFound || isDeleted(sandbox) {
			_ = os.RemoveAll(r.dir)
		} else if listeners, bindErr := s.Bind(ctx, api, r.Mappings); bindErr != nil {
			err = errors.Join(err, fmt.Errorf("the ports of %s are not published: %w", sandbox.Label(), bindErr))
		} else {
			err = errors.Join(err, r.startPublisher(lock, listeners))
			listeners.Close()
		}
		_ = lock.Close()
	}
	return err
}

// Unpublish frees the sandbox's published ports.
func (s Registry) Unpublish(sandbox engine.SandboxID) (err error) {
	for _, r := range s.records() {
		if r.Sandbox == sandbox && r.PID > 0 {
			err = errors.Join(err, r.remove())
		}
	}
	return err
}

// Purge frees all ports of an engine that has been deleted.
func (s Registry) Purge() (err error) {
	for _, r := range s.records() {
		err = errors.Join(err, r.remove())
	}
	return err
}
