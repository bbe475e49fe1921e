package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/network"
)

// guest is a bare VM that has run its first command.
type guest struct {
	agent     *guestapi.Client
	namespace *network.Namespace
	hasPeer   bool
}

// heldVMs is the VMs that keep running between requests.
type heldVMs struct {
	newest   *guest
	released chan struct{}
	running  *errgroup.Group
}

// hold adds a VM.
func (h *heldVMs) hold(ctx context.Context, from origin) error {
	if h.running == nil {
		h.released, h.running = make(chan struct{}), new(errgroup.Group)
	}
	ready, failed := make(chan *guest), make(chan error, 1)
	h.running.Go(func() error {
		_, err := from.sample(ctx, participant{start: time.Now, finish: func() {}, keep: func(g *guest) {
			ready <- g
			<-h.released
		}})
		failed <- err
		return err
	})
	select {
	case h.newest = <-ready:
		return nil
	case err := <-failed:
		return err
	}
}

// release returns once every VM is gone.
func (h *heldVMs) release() error {
	if h.running == nil {
		return nil
	}
	close(h.released)
	err := h.running.Wait()
	*h = heldVMs{}
	return err
}

func (g *guest) timeTrue(ctx context.Context) (time.Duration, error) {
	start := time.Now()
	exit, err := g.agent.RunTo(ctx, engine.CreateCommand{Command: []string{"true"}}, io.Discard)
	took := time.Since(start)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("true ended with %+v", exit)
	}
	return took, err
}
