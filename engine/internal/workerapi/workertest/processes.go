package workertest

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// Greeting is the text that the suite's processes print.
const Greeting = "hello"

func (s *sandbox) newProcess() workerapi.ProcessRef {
	return workerapi.ProcessRef{Sandbox: s.spec.ID, Process: engine.NewProcessID()}
}

func (s *sandbox) createProcess(ref workerapi.ProcessRef) error {
	return errorOf(s.Worker.CreateProcess(s.ctx, ref, engine.CreateCommand{Command: []string{"echo", Greeting}}))
}

// run checks that the sandbox takes commands.
func (s *sandbox) run() {
	s.Helper()
	ref := s.newProcess()
	s.must(s.createProcess(ref))
	expectWholeOutput(s.T, s.Worker, ref)
}

func (s *sandbox) expectProcess(ref workerapi.ProcessRef, want engine.ProcessState) {
	s.Helper()
	if process, err := s.Worker.Process(s.ctx, ref); err != nil || process.ID != ref.Process || process.State != want {
		s.Errorf("Process returned %+v, %v; want it %s", process, err, want)
	}
}

func processes(s *sandbox) {
	s.must(s.start())
	first, second := s.newProcess(), s.newProcess()
	s.expectCode(engine.CodeNotFound, map[string]error{
		"Process":     errorOf(s.Worker.Process(s.ctx, first)),
		"Signal":      s.Worker.Signal(s.ctx, first, engine.SignalKill),
		"Attach":      errorOf(s.Worker.Attach(s.ctx, workerapi.AttachRequest{ProcessRef: first})),
		"DetachOwner": s.Worker.DetachOwner(s.ctx, first),
	})

	s.must(s.createProcess(first), s.createProcess(second), s.createProcess(first))
	listed, err := s.Worker.Processes(s.ctx, s.spec.ID)
	if err != nil || len(listed) != 2 || listed[0].ID != first.Process || listed[1].ID != second.Process {
		s.Errorf("Processes returned %+v, %v; want %s and %s", listed, err, first.Process, second.Process)
	}
	if events := read(s.T, s.Worker, workerapi.AttachRequest{ProcessRef: first, NoFollow: true}); len(events) > 0 {
		s.Errorf("a pending process has the output %+v", events)
	}
	s.expectProcess(first, engine.ProcessPending)

	RunOutput(s.T, s.Worker, first)
	s.must(s.createProcess(first))
	s.expectProcess(first, engine.ProcessExited)

	s.must(s.Worker.Signal(s.ctx, second, engine.SignalKill))
	s.expectProcess(second, engine.ProcessExited)
	events := read(s.T, s.Worker, workerapi.AttachRequest{ProcessRef: second})
	if len(events) != 1 || events[0].Status != engine.ExitSignaled {
		s.Errorf("a process that was killed before it started has the output %+v, want only its exit", events)
	}
}

// RunOutput is the part of the suite that covers the data plane's calls. Once it is attached, the process must print
// Greeting and exit with code 0.
func RunOutput(t *testing.T, worker workerapi.Processes, ref workerapi.ProcessRef) {
	whole := expectWholeOutput(t, worker, ref)
	started, lastChunk, exited := whole[0], whole[len(whole)-2], whole[len(whole)-1]
	if err := errors.Join(
		worker.DetachOwner(t.Context(), ref),
		worker.DetachOwner(t.Context(), ref),
		worker.Signal(t.Context(), ref, engine.SignalKill), // The process has ended, so this changes nothing.
	); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		request workerapi.AttachRequest
		want    []engine.Event
	}{
		"a replay":                {workerapi.AttachRequest{}, whole},
		"NoFollow":                {workerapi.AttachRequest{NoFollow: true}, whole},
		"After at the last chunk": {workerapi.AttachRequest{After: lastChunk.Seq}, []engine.Event{started, exited}},
		"Live":                    {workerapi.AttachRequest{Live: true}, []engine.Event{started, exited}},
	} {
		c.request.ProcessRef = ref
		if got := read(t, worker, c.request); !slices.EqualFunc(got, c.want, sameEvent) {
			t.Errorf("%s gave %+v, want %+v", name, got, c.want)
		}
	}
}

func sameEvent(a, b engine.Event) bool {
	return a.Type == b.Type && a.Seq == b.Seq && a.Status == b.Status && slices.Equal(a.Data, b.Data)
}

// expectWholeOutput attaches as the owner, and checks the order of the events.
func expectWholeOutput(t *testing.T, worker workerapi.Processes, ref workerapi.ProcessRef) []engine.Event {
	t.Helper()
	events := read(t, worker, workerapi.AttachRequest{ProcessRef: ref, Owner: true})
	if len(events) < 3 {
		t.Fatalf("the output is %+v, want a start, text and an exit", events)
	}
	if first := events[0]; first.Type != engine.EventProcessStarted || first.ProcessID != ref.Process || first.PID == 0 {
		t.Errorf("the output starts with %+v", first)
	}
	var text strings.Builder
	for i, chunk := range events[1 : len(events)-1] {
		if chunk.Type != engine.EventStdout || chunk.Seq != engine.Seq(i+1) {
			t.Errorf("chunk %d is %+v", i+1, chunk)
		}
		text.Write(chunk.Data)
	}
	if !strings.Contains(text.String(), Greeting) {
		t.Errorf("the process printed %q", text.String())
	}
	if last := events[len(events)-1]; last.Type != engine.EventProcessExited || last.ExitCode == nil || *last.ExitCode != 0 {
		t.Errorf("the output ends with %+v", last)
	}
	return events
}

func read(t *testing.T, worker workerapi.Processes, request workerapi.AttachRequest) (events []engine.Event) {
	t.Helper()
	output, err := worker.Attach(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	for {
		event, err := output.Next()
		if errors.Is(err, io.EOF) {
			return events
		} else if err != nil {
			t.Fatal(err)
		}
		event.Data = slices.Clone(event.Data)
		events = append(events, event)
	}
}
