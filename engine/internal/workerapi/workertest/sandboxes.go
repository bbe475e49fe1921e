package workertest

import (
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

func unknownSandbox(s *sandbox) {
	id, ref := s.spec.ID, s.newProcess()
	s.advance(workerapi.Source{})
	s.expectCode(engine.CodeNotFound, map[string]error{
		"Start without Create": s.start(),
		"Pause":                s.pause(),
		"Suspend":              s.suspend(),
		"Wake":                 s.wake(),
		"Snapshot":             errorOf(s.snapshot(engine.NewSnapshotID())),
		"Update":               s.Worker.Update(s.ctx, workerapi.LiveUpdate{ID: id}),
		"SetNetwork":           s.Worker.SetNetwork(s.ctx, id, s.spec.Network),
		"Console":              errorOf(s.Worker.Console(s.ctx, id, false)),
		"NetworkLog":           errorOf(s.Worker.NetworkLog(s.ctx, id, false)),
		"CreateProcess":        s.createProcess(ref),
		"Processes":            errorOf(s.Worker.Processes(s.ctx, id)),
		"DialGuest":            errorOf(s.Worker.DialGuest(s.ctx, id)),
	})
	s.must(s.stop(), s.delete(), s.Worker.Evict(s.ctx, s.step()))
	s.expectSoftDelete(false)
	s.expectGone()
	s.expectStats(0)
}

func startAndStop(s *sandbox) {
	s.must(s.start())
	ref := s.newProcess()
	s.must(s.createProcess(ref), s.start())
	s.expectPhase(workerapi.PhaseRunning)
	s.expectProcess(ref, engine.ProcessPending) // The second Start did not restart the sandbox.
	s.expectStats(1)

	s.must(s.stop(), s.stop())
	s.expectPhase(workerapi.PhaseStopped)
	s.expectStats(0)
	s.expectCode(engine.CodeServiceUnavailable, map[string]error{"CreateProcess": s.createProcess(s.newProcess())})
	s.expectCode(engine.CodeFailedPrecondition, map[string]error{
		"Pause":    s.pause(),
		"Suspend":  s.suspend(),
		"Snapshot": errorOf(s.snapshot(engine.NewSnapshotID())),
	})

	s.advance(workerapi.Source{})
	s.must(s.start(), s.start())
	s.expectPhase(workerapi.PhaseRunning)
	s.must(s.delete(), s.delete())
	s.expectGone()
}

func (s *sandbox) expectStats(want int) {
	s.Helper()
	if stats, err := s.Worker.Stats(s.ctx, []engine.SandboxID{s.spec.ID}); err != nil || len(stats) != want {
		s.Errorf("Stats returned %+v, %v; want %d samples", stats, err, want)
	}
}

func oldGenerations(s *sandbox) {
	s.must(s.start(), s.pause())
	old := *s
	s.advance(workerapi.Source{})
	s.must(s.wake())
	old.spec.From.Snapshot = engine.NewSnapshotID()
	restoreErr := old.restore()
	old.spec.From = workerapi.Source{}
	s.expectCode(engine.CodeConflict, map[string]error{
		"Start":    old.start(),
		"Pause":    old.pause(),
		"Suspend":  old.suspend(),
		"Wake":     old.wake(),
		"Snapshot": errorOf(old.snapshot(engine.NewSnapshotID())),
		"Restore":  restoreErr,
	})
	s.must(s.Worker.Evict(s.ctx, old.step()), s.Worker.Evict(s.ctx, s.step()))
	s.expectPhase(workerapi.PhaseRunning)
}

func sleep(s *sandbox) {
	ref := s.newProcess()
	s.must(s.start(), s.createProcess(ref))
	expectAsleep := func(phase workerapi.Phase) {
		s.Helper()
		s.expectPhase(phase)
		s.expectRefusal(workerapi.ErrAsleep, map[string]error{
			"CreateProcess": s.createProcess(s.newProcess()),
			"Signal":        s.Worker.Signal(s.ctx, ref, engine.SignalKill),
			"Attach":        errorOf(s.Worker.Attach(s.ctx, workerapi.AttachRequest{ProcessRef: ref})),
			"DialGuest":     errorOf(s.Worker.DialGuest(s.ctx, s.spec.ID)),
		})
		s.expectProcess(ref, engine.ProcessPending)
	}
	s.must(s.pause(), s.pause())
	expectAsleep(workerapi.PhasePaused)

	first, err := s.Worker.Suspend(s.ctx, s.step())
	second, errAgain := s.Worker.Suspend(s.ctx, s.step())
	s.must(err, errAgain)
	if first.Shared == nil || second.Shared == nil || *first.Shared != *second.Shared {
		s.Errorf("two suspends shared %+v and %+v, want the same", first.Shared, second.Shared)
	}
	expectAsleep(workerapi.PhaseSuspended)
	s.expectStats(0)
	s.expectCode(engine.CodeFailedPrecondition, map[string]error{"Pause": s.pause()})

	s.advance(workerapi.Source{})
	for range 2 {
		report, err := s.Worker.Wake(s.ctx, s.spec)
		if err != nil || report.Phase != workerapi.PhaseRunning || report.Generation != s.spec.Generation {
			s.Fatalf("Wake returned %+v, %v", report, err)
		}
	}
	s.run()
}

func idleSteps(s *sandbox) {
	s.must(s.start())
	step := s.step()
	step.IdleSince = time.Now().Add(-time.Second)
	s.run()
	s.expectRefusal(workerapi.ErrActive, map[string]error{
		"Pause":   s.Worker.Pause(s.ctx, step),
		"Suspend": errorOf(s.Worker.Suspend(s.ctx, step)),
	})
	if active := s.expectPhase(workerapi.PhaseRunning).LastActive; !active.After(step.IdleSince) {
		s.Errorf("the sandbox was last active at %v, but ran a command after %v", active, step.IdleSince)
	}
	step.IdleSince = time.Now().Add(time.Hour)
	s.must(s.Worker.Pause(s.ctx, step))
	s.expectPhase(workerapi.PhasePaused)
}

func networkRevisions(s *sandbox) {
	s.must(s.start())
	for _, revision := range []workerapi.Revision{3, 3, 2} {
		network := s.spec.Network
		network.Revision = revision
		s.must(s.Worker.SetNetwork(s.ctx, s.spec.ID, network))
	}
	update := workerapi.LiveUpdate{ID: s.spec.ID, Name: "renamed"}
	s.must(s.Worker.Update(s.ctx, update))
	s.must(s.pause())
	if err := s.Worker.Update(s.ctx, update); engine.CodeOf(err) != engine.CodeFailedPrecondition {
		s.Errorf("the update of a paused sandbox returned %v", err)
	}
	s.advance(workerapi.Source{})
	s.must(s.wake()) // The spec still has revision 1.
	if revision := s.expectPhase(workerapi.PhaseRunning).Network; revision != 3 {
		s.Errorf("revision %d is in force, want the newest, 3", revision)
	}
}

func move(s *sandbox) {
	s.must(s.start())
	saved, err := s.Worker.Suspend(s.ctx, s.step())
	s.must(err)
	if saved.Shared == nil || saved.Shared.Generation != s.spec.Generation {
		s.Fatalf("Suspend shared %+v, want generation %d", saved.Shared, s.spec.Generation)
	}
	s.advance(workerapi.Source{Shared: saved.Shared})
	moved := s.onPeer()
	s.must(moved.wake(), moved.wake())
	moved.expectPhase(workerapi.PhaseRunning)
	moved.run()
	s.must(s.Worker.Evict(s.ctx, s.step()), s.Worker.Evict(s.ctx, s.step()))
	s.expectGone()
}
