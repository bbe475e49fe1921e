package process

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/lib/retry"
)

// startPump copies the process's output from the agent to its log until the output closes, and reconnects as often as
// necessary.
func (l *link) startPump(p *Process) {
	l.pumps.Go(func() {
		backoff := retry.Backoff{First: 10 * time.Millisecond, Max: 2 * time.Second}
		for {
			switch err := p.pump(l.ctx, l.guest); {
			case err == nil:
				return
			case isTransient(err):
				p.table.log.Debug("output interrupted", "process", p.id, "error", err)
			default:
				p.finish(engine.Exit{Code: engine.ExitCodeUnknown, Status: engine.ExitUnknown, Message: err.Error()})
				return
			}
			if !backoff.Wait(l.ctx) {
				return
			}
		}
	})
}

// isTransient reports whether the connection or the worker's disk caused err. A malformed reply from the agent would
// only recur.
func isTransient(err error) bool {
	code := engine.CodeOf(err)
	return (code == engine.CodeServiceUnavailable || code == engine.CodeInternal) && !errors.Is(err, guestapi.ErrMalformed)
}

func (p *Process) pump(ctx context.Context, guest *guestapi.Client) error {
	output, err := p.open(ctx, guest)
	if err != nil {
		return err
	}
	defer output.Close()
	for {
		chunk, exit, err := output.Next()
		if err != nil {
			return err
		}
		if exit != nil {
			if output.OutputOpen() && p.table.mayStayOpen(p) {
				p.recordExit(*exit, true)
				continue
			}
			p.finish(*exit)
			_ = output.Finish() // if this is lost, the agent only keeps a small record
			return nil
		}
		if err := p.keep(ctx, chunk); err != nil {
			return err
		}
		if err := output.Ack(chunk.Seq); err != nil {
			return err
		}
	}
}

// open starts the process unless it is known to have started. The agent ignores a second start of one id.
func (p *Process) open(ctx context.Context, guest *guestapi.Client) (*guestapi.Output, error) {
	before := p.snapshot()
	if before.PID != 0 {
		last, _ := p.output.Last()
		return guest.Attach(ctx, p.id, last)
	}
	output, err := guest.Start(ctx, guestapi.ProcessSpec{ID: p.id, CreateCommand: before.Command})
	if err != nil || output.PID() == 0 {
		return output, err
	}
	if err := p.change(func(r *record) { r.PID, r.Command.Env = output.PID(), nil }); err != nil {
		output.Close()
		return nil, err
	}
	p.settle()
	return output, nil
}

func (p *Process) keep(ctx context.Context, chunk guestapi.Chunk) error {
	last, end := p.output.Last()
	if chunk.Seq != last+1 {
		return engine.Errorf(engine.CodeFailedPrecondition, "the sandbox's agent sent chunk %d of the output after chunk %d",
			chunk.Seq, last)
	}
	if err := p.owner.await(ctx, end); err != nil {
		return err
	}
	// Output that was sent to an owner can be lost in transit, and each TCP hop may buffer 36 MiB of it.
	p.output.Hold(p.owner.present())
	if err := p.output.Append(chunk.Stream, chunk.Data); err != nil {
		return fmt.Errorf("keep output: %w", err)
	}
	p.table.written.Add(int64(len(chunk.Data)))
	return nil
}
