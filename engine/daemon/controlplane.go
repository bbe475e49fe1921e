package daemon

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/internal/controller"
	"example.com/space/engine/internal/dataplane"
	"example.com/space/engine/internal/service"
	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/vault"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/internal/workerrpc"
)

// controlPlane is a component that has the store, and calls workers.
type controlPlane struct {
	*component
	store   *store.Store
	clients workerrpc.Workers
}

// runControlPlane runs a role once the database answers.
func runControlPlane(ctx context.Context, flags *flag.FlagSet, args []string, role func(controlPlane, context.Context) error) error {
	c, err := newComponent(flags, args)
	if err != nil {
		return err
	}
	url, err := requireEnv("SPACE_DATABASE_URL")
	if err != nil {
		return err
	}
	for complaint := ""; ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		state, err := store.OpenPostgres(ctx, url, c.log)
		switch {
		case err == nil:
			defer state.Close()
			return role(controlPlane{component: c, store: state, clients: workerrpc.NewWorkers(c.identity)}, ctx)
		case ctx.Err() != nil:
		case engine.CodeOf(err) != engine.CodeServiceUnavailable:
			return err
		case err.Error() != complaint:
			complaint = err.Error()
			c.log.Info("waiting for the database", "error", err)
		}
	}
	return nil
}

// Worker implements fleet.Directory.
func (p controlPlane) Worker(ctx context.Context, id engine.WorkerID) (workerapi.Worker, error) {
	worker, err := p.store.Worker(ctx, id)
	if worker.Removed {
		return nil, engine.Errorf(engine.CodeServiceUnavailable, "worker %s was removed", id)
	}
	return p.clients.At(id, worker.Address), err
}

func runAPI(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("api", flag.ContinueOnError)
	mode := flags.String("mode", string(engine.ModeKubernetes), "")
	return runControlPlane(ctx, flags, args, func(p controlPlane, ctx context.Context) error {
		adminToken, tokenErr := requireEnv("SPACE_ADMIN_TOKEN")
		tokens, keyErr := signerFromEnv()
		key, storeSecret, vaultErr := openVault(ctx, p.store)
		blobs, blobsErr := openBlobs(storeSecret.Source)
		if err := errors.Join(tokenErr, blobsErr, keyErr, vaultErr); err != nil {
			return err
		}
		config := service.Config{
			Mode: engine.Mode(*mode), Store: p.store, Workers: p, Blobs: blobs, Tokens: tokens, Key: key, Log: p.log,
			AdminToken: adminToken,
			Shutdown: func(request engine.Shutdown) error {
				halt := func() error { return p.haltWorkers(ctx, request) }
				if request.Purge || engine.Mode(*mode) == engine.ModeKind { // its nodes' folders are in the home
					return halt()
				}
				return service.Vacate(ctx, p.store, blobs, halt)
			},
		}
		exposed, err := exposureFromEnv(tokens)
		if err != nil {
			return err
		}
		served, err := newHandlers(config, p.dataPlane(tokens), exposed.node)
		if err != nil {
			return err
		}
		return p.serve(ctx,
			endpoint{apiAddress, served.management, exposed.secure(apiListener, nil)},
			endpoint{e2bAddress, served.e2b, exposed.secure(e2bListener, served.e2b.WithTLS)})
	})
}

func (p controlPlane) haltWorkers(ctx context.Context, request engine.Shutdown) error {
	workers, err := p.store.Workers(ctx)
	var halting errgroup.Group
	for _, worker := range workers {
		if worker.Ready {
			halting.Go(func() error { return p.clients.At(worker.ID, worker.Address).Halt(ctx, request) })
		}
	}
	return errors.Join(err, halting.Wait())
}

func runDataPlane(ctx context.Context, args []string) error {
	return runControlPlane(ctx, flag.NewFlagSet("dataplane", flag.ContinueOnError), args, func(p controlPlane, ctx context.Context) error {
		tokens, err := signerFromEnv()
		if err != nil {
			return err
		}
		exposed, err := exposureFromEnv(tokens)
		if err != nil {
			return err
		}
		return p.serve(ctx, endpoint{dataPlaneAddress, p.dataPlane(tokens), exposed.secure(dataPlaneListener, nil)})
	})
}

func (p controlPlane) dataPlane(tokens *sessiontoken.Signer) *dataplane.Server {
	return dataplane.New(dataplane.Config{Tokens: tokens, Route: service.Router{Store: p.store, Workers: p}.Locate, Log: p.log})
}

func signerFromEnv() (*sessiontoken.Signer, error) {
	key, err := requireEnv("SPACE_SESSION_KEY")
	if err == nil && len(key) < sessiontoken.KeyBytes {
		err = fmt.Errorf("SPACE_SESSION_KEY is too short: it needs %d random characters", sessiontoken.KeyBytes)
	}
	return sessiontoken.NewSigner([]byte(key)), err
}

func runController(ctx context.Context, args []string) error {
	return runControlPlane(ctx, flag.NewFlagSet("controller", flag.ContinueOnError), args, func(p controlPlane, ctx context.Context) error {
		key, storeSecret, keyErr := openVault(ctx, p.store)
		blobs, blobsErr := openBlobs(storeSecret.Source)
		if err := errors.Join(blobsErr, keyErr); err != nil {
			return err
		}
		control := &leaderOnly{Controller: controller.New(p.store, p, blobs, key, p.log), vault: vault.New(p.store, key)}
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error {
			p.store.Lead(ctx, func(ctx context.Context) {
				p.log.Info("leading")
				control.leads.Store(true)
				defer control.leads.Store(false)
				control.Run(ctx)
			})
			return nil
		})
		group.Go(func() error {
			handler := workerrpc.WithNodes(workerrpc.ControlHandler(control, control, storeSecret), control.FollowNode)
			return p.serve(ctx, endpoint{controllerAddress, handler, onlyTLS(workerrpc.ControlTLS(p.identity))}, health())
		})
		return group.Wait()
	})
}

// leaderOnly turns reports away from a copy that would not act on them, and lets one copy alone count the uses of secrets.
type leaderOnly struct {
	*controller.Controller
	vault *vault.Vault
	leads atomic.Bool
}

func notLeading() error {
	return engine.Errorf(engine.CodeServiceUnavailable, "this copy of the controller does not lead")
}

func (l *leaderOnly) UseSecret(ctx context.Context, use workerapi.SecretUse) (workerapi.Credential, error) {
	if !l.leads.Load() {
		return workerapi.Credential{}, notLeading()
	}
	return l.vault.UseSecret(ctx, use)
}

func (l *leaderOnly) Report(ctx context.Context, report workerapi.Report) error {
	if !l.leads.Load() {
		return notLeading()
	}
	return l.Controller.Report(ctx, report)
}
