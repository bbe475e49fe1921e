package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

func newLocked(t *testing.T, phase workerapi.Phase) (*Sandbox, *Locked) {
	s, l := New(&Deps{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, engine.NewSandboxID())
	l.setRecord(Record{Phase: phase, Spec: workerapi.SandboxSpec{Generation: 2}})
	return s, l
}

func TestOnlyOneCallerHasTheHandle(t *testing.T) {
	s, l := newLocked(t, workerapi.PhaseNew)
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	if second, err := s.Lock(canceled); second != nil || !errors.Is(err, context.Canceled) || s.TryLock() != nil {
		t.Fatalf("a locked sandbox gave a second handle (%v)", err)
	}
	l.Unlock()
	if s.TryLock() == nil || s.TryLock() != nil {
		t.Error("an unlocked sandbox did not give exactly one handle")
	}
}

func TestAPhaseWithoutAVMRefusesStepsThatNeedOne(t *testing.T) {
	for phase, want := range map[workerapi.Phase]engine.Code{
		workerapi.PhaseNew:     engine.CodeServiceUnavailable,
		workerapi.PhaseStopped: engine.CodeFailedPrecondition,
		workerapi.PhaseCrashed: engine.CodeFailedPrecondition,
	} {
		_, l := newLocked(t, phase)
		step := workerapi.Step{Generation: 2}
		_, suspendErr := l.Suspend(t.Context(), step)
		for _, err := range []error{l.Pause(t.Context(), step), suspendErr, l.Snapshot(t.Context(), workerapi.SnapshotSpec{Step: step}, "")} {
			if engine.CodeOf(err) != want || l.Record().Phase != phase {
				t.Errorf("a step in phase %q gave %v, and left phase %q", phase, err, l.Record().Phase)
			}
		}
	}
}

func TestEveryPhaseCanStartAndRefusesAnOldGeneration(t *testing.T) {
	for phase, row := range transitions {
		_, l := newLocked(t, phase)
		if err := l.Pause(t.Context(), workerapi.Step{Generation: 1}); engine.CodeOf(err) != engine.CodeConflict {
			t.Errorf("an old step in phase %q gave %v", phase, err)
		}
		if row.start == nil {
			t.Errorf("phase %q has no start", phase)
		}
	}
}

func TestTheRecordKeepsItsStoredNames(t *testing.T) {
	var record Record
	if err := json.Unmarshal([]byte(`{"phase":"","held":true,"parked":true}`), &record); err != nil {
		t.Fatal(err)
	}
	if record.Phase != workerapi.PhaseNew || !record.Frozen || !record.ForMaintenance {
		t.Errorf("the record reads as %+v", record)
	}
}
