// Package service is what the engine does for a caller, whichever listener the request came through. It checks access,
// validates requests, chooses workers, makes repeated requests safe and wakes sandboxes when they are used.
// It records what should happen, and the controller carries that out.
//
// Ids in arguments may be a user's text: each method parses them itself.
package service

import (
	"context"
	"log/slog"

	"golang.org/x/time/rate"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/vault"
	"example.com/space/engine/internal/workerapi"
)

// MaxRequestBytes bounds a request, as JSON. Each listener enforces it.
const MaxRequestBytes = 1 << 20

// Config is what a Service works with.
type Config struct {
	Mode    engine.Mode
	Store   *store.Store
	Workers fleet.Directory
	Blobs   blob.Store
	Tokens  *sessiontoken.Signer
	// AdminToken is the administrator's token, which is never stored.
	AdminToken string
	// Key encrypts what the store must not hold as plain text.
	Key vault.Key
	// TempDir is as in os.MkdirTemp.
	TempDir string
	// Shutdown stops the sandboxes and then the engine. It is nil if the engine cannot stop itself.
	Shutdown func(engine.Shutdown) error
	Log      *slog.Logger
}

// Service has one part for each noun of the API.
type Service struct {
	Auth       Authenticator
	Sandboxes  *Sandboxes
	Operations *Operations
	Processes  *Processes
	Guests     *Guests
	Networks   *Networks
	Secrets    *Secrets
	Snapshots  *Snapshots
	Volumes    *Volumes
	Templates  *Templates
	Builds     *Builds
	Pools      *Pools
	Nodes      *Nodes
	Tenants    *Tenants
	Events     *Events
	Backups    *Backups
}

// shared is what all the parts of one Service use.
type shared struct {
	Config
	router Router
	keys   keyLocks
	placer *placer
}

// New returns a Service. The listeners of one process share it, since its locks order their requests.
func New(config Config) *Service {
	base := &shared{Config: config, router: Router{config.Store, config.Workers}, placer: newPlacer(config.Store)}
	s := &Service{
		Auth:       Authenticator{config.Store, config.AdminToken, &requestRates{buckets: map[engine.TokenID]*rate.Limiter{}}},
		Operations: &Operations{base}, Processes: &Processes{base},
		Guests: &Guests{base}, Networks: &Networks{base}, Snapshots: &Snapshots{base}, Volumes: &Volumes{base},
		Templates: &Templates{shared: base},
	}
	s.Secrets = &Secrets{base, s.Networks}
	s.Sandboxes = &Sandboxes{base, s.Templates, s.Secrets}
	s.Builds = &Builds{base, s.Templates, s.Secrets}
	s.Templates.builds = s.Builds // The first use of a stock template builds it.
	s.Pools = &Pools{base, s.Templates}
	s.Nodes = &Nodes{base, s.Pools}
	s.Tenants = &Tenants{base, s}
	s.Backups = &Backups{shared: base, nodes: s.Nodes}
	s.Events = &Events{base, s.Auth, s.Nodes}
	return s
}

func (s *shared) builder(ctx context.Context, id engine.WorkerID) (workerapi.Builder, error) {
	worker, err := s.Workers.Worker(ctx, id)
	if err != nil {
		return nil, err
	}
	return worker.Builds(), nil
}

func invalid(format string, args ...any) *engine.Error {
	return engine.Errorf(engine.CodeInvalidRequest, format, args...)
}
