// Package build runs template builds on one worker. It receives a client's uploads, runs the steps with package steps,
// and publishes the result as a release. It stores each organization's build caches and the builds' logs, and evicts
// from both.
package build

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/buildvm"
	"example.com/space/engine/internal/worker/gateway"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// maxUnfinished bounds the builds of one scope that wait, queue or run.
const maxUnfinished = 32

// Config holds a Service's folder and dependencies.
type Config struct {
	// Dir is in the pool.
	Dir           string
	BuildVM       buildvm.Config
	BootSnapshots *bootsnapshot.Store
	Blobs         blob.Store
	Gateway       *gateway.Gateway
	// OpenGate adds the machine's sockets to the gate's settings.
	OpenGate func(*machine.Machine, gateway.GateConfig) (*gateway.Gate, error)
	// Admit returns an error if the host has no capacity for another VM of that size.
	Admit func(engine.Resources) error
	// FreeDiskMiB returns the free disk space above the reserve.
	FreeDiskMiB func() (int, error)
	Log         *slog.Logger
}

// Service implements workerapi.Builder.
type Service struct {
	config      Config
	slots       chan struct{} // one for each running build
	evictionDue chan struct{} // asks for a round of eviction

	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup

	// connected closes once control is set.
	connected chan struct{}
	control   workerapi.Control

	// evicting keeps an entry from being removed between being found and being marked as used.
	evicting sync.RWMutex

	mu     sync.Mutex
	builds map[engine.BuildID]*build // the unfinished
	// failures are the failed builds whose states are kept, oldest first.
	failures []*failure
}

var _ workerapi.Builder = (*Service)(nil)

// Open returns a service, and removes the files of builds that an earlier worker process left unfinished.
func Open(config Config) (*Service, error) {
	s := &Service{
		config: config, slots: make(chan struct{}, min(max(runtime.NumCPU()/2, 2), 8)), evictionDue: make(chan struct{}, 1),
		connected: make(chan struct{}), builds: map[engine.BuildID]*build{},
	}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	err := os.RemoveAll(s.workDir())
	for _, dir := range []string{s.workDir(), s.logsDir(), s.CachesDir()} {
		err = errors.Join(err, os.MkdirAll(dir, 0o700))
	}
	return s, err
}

func (s *Service) workDir() string { return filepath.Join(s.config.Dir, "work") }
func (s *Service) logsDir() string { return filepath.Join(s.config.Dir, "logs") }

// CachesDir has a folder for each scope, named after it.
func (s *Service) CachesDir() string { return filepath.Join(s.config.Dir, "cache") }

func (s *Service) finishedLog(id engine.BuildID) string {
	return filepath.Join(s.logsDir(), string(id))
}

// Run connects the service to the control plane, and keeps the caches within their limits. When ctx ends, it closes the
// service.
func (s *Service) Run(ctx context.Context, control workerapi.Control) {
	defer s.Close()
	s.control = control
	close(s.connected)
	for ctx.Err() == nil {
		select {
		case <-s.evictionDue:
			s.enforceBounds()
		case <-time.After(time.Minute):
			s.freeDiskSpace()
		case <-ctx.Done():
		}
	}
}

// Close fails the unfinished builds, and returns once their VMs have exited. It is idempotent.
func (s *Service) Close() {
	s.mu.Lock()
	s.stop(engine.Errorf(engine.CodeServiceUnavailable, "the worker is stopping: try again"))
	s.mu.Unlock()
	s.running.Wait()
}

// Unfinished lists the builds whose results have not reached the control plane.
func (s *Service) Unfinished() []engine.BuildID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.builds))
}

// CreateBuild implements workerapi.Builder.
func (s *Service) CreateBuild(_ context.Context, spec workerapi.BuildSpec) error {
	if _, err := engine.ParseBuildID(string(spec.ID)); err != nil { // the id becomes a folder name
		return err
	}
	cache, err := s.scope(spec.Scope)
	if err != nil {
		return err
	}
	if _, err := s.find(spec.ID); err == nil {
		return nil
	}
	if err := s.config.Admit(spec.Size); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	others := 0
	for _, b := range s.builds {
		if b.cache == cache {
			others++
		}
	}
	switch {
	case s.builds[spec.ID] != nil:
		return nil
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case others >= maxUnfinished:
		return engine.Errorf(engine.CodeQuotaExceeded, "%d builds are already in progress: wait for one, or cancel one", others)
	}
	b, err := s.newBuild(spec, cache)
	if err != nil {
		return err
	}
	s.builds[spec.ID] = b
	s.running.Go(b.supervise)
	return nil
}

// find returns nil for a build that has finished.
func (s *Service) find(id engine.BuildID) (*build, error) {
	if _, err := engine.ParseBuildID(string(id)); err != nil { // the id becomes a file name
		return nil, err
	}
	s.mu.Lock()
	b := s.builds[id]
	s.mu.Unlock()
	if b != nil {
		return b, nil
	}
	_, err := os.Stat(s.finishedLog(id))
	if errors.Is(err, fs.ErrNotExist) {
		err = engine.Errorf(engine.CodeNotFound, "the worker no longer has build %s: it was restarted, or has dropped the old log", id)
	}
	return nil, err
}

// StartBuild implements workerapi.Builder.
func (s *Service) StartBuild(_ context.Context, id engine.BuildID, start engine.StartBuild) error {
	b, err := s.find(id)
	if b == nil {
		return err
	}
	return b.start(start)
}

// CancelBuild implements workerapi.Builder.
func (s *Service) CancelBuild(ctx context.Context, id engine.BuildID) error {
	b, err := s.find(id)
	if b == nil {
		return err
	}
	b.cancel(errCanceled)
	select {
	case <-b.cleared:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// BuildLog implements workerapi.Builder.
func (s *Service) BuildLog(ctx context.Context, id engine.BuildID, follow bool) (io.ReadCloser, error) {
	b, err := s.find(id)
	switch {
	case err != nil:
		return nil, err
	case b == nil:
		return os.Open(s.finishedLog(id))
	default:
		return b.events.file.read(ctx, follow)
	}
}
