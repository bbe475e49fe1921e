// Package workertest checks that a worker keeps the promises of package workerapi. The real worker and the fake ones
// run the same checks, so that a test against a fake says something about the product.
package workertest

import (
	"context"
	"errors"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// Subject is what the contract suite tests.
type Subject struct {
	// Worker and Peer are configured, and have the same shared store.
	Worker, Peer workerapi.Worker
	// Template has echo on its PATH.
	Template workerapi.Release
}

// Run checks the subject's sandboxes, storage and processes. It makes most calls twice, since every call can be
// repeated.
func Run(t *testing.T, subject Subject) {
	for _, c := range []struct {
		name  string
		check func(*sandbox)
	}{
		{"unknown sandbox", unknownSandbox},
		{"start and stop", startAndStop},
		{"old generations", oldGenerations},
		{"sleep", sleep},
		{"idle steps", idleSteps},
		{"network revisions", networkRevisions},
		{"move", move},
		{"snapshots", snapshots},
		{"soft delete", softDelete},
		{"volumes", volumes},
		{"processes", processes},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.check((&sandbox{T: t, Subject: subject, ctx: t.Context()}).another())
		})
	}
}

// sandbox is one sandbox as the control plane knows it.
type sandbox struct {
	*testing.T
	Subject
	ctx  context.Context
	spec workerapi.SandboxSpec
}

// another returns a sandbox that no worker has yet. It is deleted when the test ends.
func (s *sandbox) another() *sandbox {
	id := engine.NewSandboxID()
	s.Cleanup(func() {
		s.must(s.Worker.Delete(context.Background(), id), s.Peer.Delete(context.Background(), id))
	})
	deny := engine.NetworkPolicy{Version: "v1", Egress: engine.Egress{DefaultAction: engine.NetworkDeny}}
	return &sandbox{T: s.T, Subject: s.Subject, ctx: s.ctx, spec: workerapi.SandboxSpec{
		ID: id, Generation: 1, Create: true, Template: s.Template,
		Resources: engine.Resources{VCPU: 1, MemoryMiB: 256, DiskMiB: 2048},
		Network:   workerapi.Network{Revision: 1, Policy: deny},
	}}
}

// onPeer returns the same sandbox, with the two workers swapped.
func (s *sandbox) onPeer() *sandbox {
	swapped := *s
	swapped.Worker, swapped.Peer = s.Peer, s.Worker
	return &swapped
}

// advance moves the spec on to the sandbox's next generation.
func (s *sandbox) advance(from workerapi.Source) {
	s.spec.Generation, s.spec.Create, s.spec.From = s.spec.Generation+1, false, from
}

func (s *sandbox) step() workerapi.Step {
	return workerapi.Step{ID: s.spec.ID, Generation: s.spec.Generation}
}

func (s *sandbox) start() error   { return s.Worker.Start(s.ctx, s.spec) }
func (s *sandbox) pause() error   { return s.Worker.Pause(s.ctx, s.step()) }
func (s *sandbox) suspend() error { return errorOf(s.Worker.Suspend(s.ctx, s.step())) }
func (s *sandbox) wake() error    { return errorOf(s.Worker.Wake(s.ctx, s.spec)) }
func (s *sandbox) restore() error { return errorOf(s.Worker.Restore(s.ctx, s.spec)) }
func (s *sandbox) stop() error    { return s.Worker.Stop(s.ctx, s.spec.ID) }
func (s *sandbox) delete() error  { return s.Worker.Delete(s.ctx, s.spec.ID) }

func (s *sandbox) snapshot(id engine.SnapshotID) (workerapi.Saved, error) {
	return s.Worker.Snapshot(s.ctx, workerapi.SnapshotSpec{Step: s.step(), Snapshot: id})
}

func errorOf[T any](_ T, err error) error { return err }

func (s *sandbox) must(errs ...error) {
	s.Helper()
	if err := errors.Join(errs...); err != nil {
		s.Fatal(err)
	}
}

// expectCode checks the errors of several calls, by the calls' names.
func (s *sandbox) expectCode(want engine.Code, calls map[string]error) {
	s.Helper()
	for name, err := range calls {
		if err == nil || engine.CodeOf(err) != want {
			s.Errorf("%s returned %v, want the code %s", name, err, want)
		}
	}
}

func (s *sandbox) expectRefusal(want workerapi.Refusal, calls map[string]error) {
	s.Helper()
	for name, err := range calls {
		if !want.In(err) {
			s.Errorf("%s returned %v, want the refusal %s", name, err, want)
		}
	}
}

// expectPhase also checks that the worker has the sandbox at the spec's generation.
func (s *sandbox) expectPhase(want workerapi.Phase) workerapi.SandboxReport {
	s.Helper()
	report, err := s.Worker.Inspect(s.ctx, s.spec.ID)
	if err != nil || report.ID != s.spec.ID || report.Phase != want || report.Generation != s.spec.Generation {
		s.Fatalf("Inspect returned %+v, %v; want it %s at generation %d", report, err, want, s.spec.Generation)
	}
	return report
}

func (s *sandbox) expectGone() {
	s.Helper()
	s.expectCode(engine.CodeNotFound, map[string]error{"Inspect": errorOf(s.Worker.Inspect(s.ctx, s.spec.ID))})
}
