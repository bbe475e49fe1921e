package build

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

func TestACanceledBuildLeavesOnlyItsLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		r := newRig(t, dir)
		id := r.create().spec.ID
		following, err := r.BuildLog(t.Context(), id, true)
		must(t, err, r.StartBuild(t.Context(), id, engine.StartBuild{}))
		synctest.Wait()
		r.unavailable.Store(3)
		must(t, r.CancelBuild(t.Context(), id))
		if left, _ := os.ReadDir(r.workDir()); len(left) > 0 || len(r.Unfinished()) != 1 {
			t.Errorf("before the control plane knows, %v is left and %v is unfinished", left, r.Unfinished())
		}
		events := readEvents(t, following)
		if len(r.results) != 1 || (<-r.results).State != engine.BuildCanceled || len(r.Unfinished()) > 0 {
			t.Error("the log ended before the cancel was reported")
		}
		if len(events) != 1 || !strings.Contains(events[0].Text, "waiting for") {
			t.Errorf("the log has %v", events)
		}

		lost := r.create().spec.ID
		next := newRig(t, dir)
		kept, err := next.BuildLog(t.Context(), id, true)
		must(t, err, next.CancelBuild(t.Context(), id))
		if left, _ := os.ReadDir(r.workDir()); len(left) > 0 || !reflect.DeepEqual(readEvents(t, kept), events) {
			t.Errorf("after a restart %v is left, or the log has changed", left)
		}
		wantError(t, next.CancelBuild(t.Context(), lost), engine.CodeNotFound, "restarted")
	})
}

func TestOnlyABuildThatNobodyStartsExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, t.TempDir())
		queued, idle := r.create(), r.create()
		must(t, r.StartBuild(t.Context(), queued.spec.ID, engine.StartBuild{}))
		time.Sleep(2 * idleTimeout)
		if result := <-r.results; result.ID != idle.spec.ID || !strings.Contains(result.Failure.Message, "not started") || len(r.results) > 0 {
			t.Errorf("got %+v, and %d more", result, len(r.results))
		}
		r.Close()
		if result := <-r.results; result.Failure.Code != engine.CodeServiceUnavailable {
			t.Errorf("a stopping worker reported %+v", result.Failure)
		}
	})
}

func TestAFullDiskFailsTheRunningStepByName(t *testing.T) {
	r := newRig(t, t.TempDir())
	b := r.create()
	b.events.emit(engine.BuildEvent{Type: engine.BuildStepStarted, Step: &engine.BuildStep{Number: 4}})
	r.freeMiB.Store(0)
	b.watchDisk()
	if failure := (<-r.results).Failure; !strings.Contains(failure.Message, "disk is full") || failure.Step.Number != 4 {
		t.Errorf("got %+v", failure)
	}
}

func TestAFloodKeepsTheStepsAndTheEndOfTheirOutput(t *testing.T) {
	const stepCount = 6
	r := newRig(t, t.TempDir())
	b := r.create()
	for number := 1; number <= stepCount; number++ {
		step := engine.BuildStep{Number: number}
		b.events.emit(engine.BuildEvent{Type: engine.BuildStepStarted, Step: &step})
		output := &stepOutput{events: b.events, step: step}
		for i := range 200 {
			fmt.Fprint(output, strings.Repeat("x", 32<<10))
			b.events.decision(step, engine.NetworkDecision{Action: engine.NetworkDeny, Host: fmt.Sprint(i/2, ".test"), Port: 443})
		}
		fmt.Fprint(output, "the end \xe2\x82")
		fmt.Fprint(output, "\xac")
		b.events.emit(engine.BuildEvent{Type: engine.BuildStepFinished, Step: &step})
	}
	log, err := r.BuildLog(t.Context(), b.spec.ID, false)
	must(t, err)
	var ends, refusals int
	events := readEvents(t, log)
	for i, event := range events {
		if event.Type == engine.BuildStepFinished && strings.HasSuffix(events[i-1].Text, "the end €") {
			ends++
		} else if strings.HasPrefix(event.Text, "the network refused") {
			refusals++
		}
	}
	if size, _, _ := b.events.file.state(); ends != stepCount || refusals != stepCount*(maxRefusals+1) || size > allOutputBytes+1<<20 {
		t.Errorf("%d bytes hold %d ends and %d refusals", size, ends, refusals)
	}
}

func TestEvictionTakesTheOldestAndSparesWhatABuildListed(t *testing.T) {
	r := newRig(t, t.TempDir())
	first, texts := r.create(), []string{"a", "b", "c", "d"}
	r.supply(first, texts...)
	must(t, r.CancelBuild(t.Context(), first.spec.ID))
	store := first.cache.content()
	for i, text := range texts {
		must(t, os.Chtimes(store.path(digestOf(text)), time.Time{}, time.Now().Add(time.Duration(i-10)*time.Hour)))
	}
	wantKept := func(want string) {
		t.Helper()
		var kept string
		for _, text := range texts {
			if _, err := os.Stat(store.path(digestOf(text))); err == nil {
				kept += text
			}
		}
		if kept != want {
			t.Errorf("kept %q, want %q", kept, want)
		}
	}
	for _, limit := range []bound{{entries: 3}, {bytes: 3}} {
		if excess := limit.excess(first.cache.files()); len(excess) != 1 || excess[0].path != store.path(digestOf("a")) {
			t.Errorf("beyond %+v are %v", limit, excess)
		}
	}
	r.enforceBounds()
	wantKept("abcd")
	r.freeMiB.Store(lowDiskMiB - 1)
	r.enforceBounds()
	wantKept("bcd")

	_, listErr := r.list(r.create(), file("b", "b"))
	freed, err := r.Prune(t.Context(), workerapi.PruneSpec{Cache: "org"})
	must(t, listErr, err)
	if wantKept("b"); freed != 2 {
		t.Errorf("freed %d bytes", freed)
	}
	_, err = r.Prune(t.Context(), workerapi.PruneSpec{Cache: ".."})
	wantError(t, err, engine.CodeInvalidRequest, "cannot name")
}

func TestARequestIsLaidOverTheBasesSettings(t *testing.T) {
	base := engine.ImageConfig{Start: &engine.Startup{Command: "old", Ready: "old?"}, Resources: engine.Resources{VCPU: 2, MemoryMiB: 512}}
	for _, c := range []struct{ start, ready, wantStart, wantReady string }{
		{"", "", "old", "old?"}, {"new", "", "new", ""}, {"", "new?", "old", "new?"},
	} {
		got := configure(base, workerapi.BuildSpec{Request: engine.CreateBuild{Start: c.start, Ready: c.ready, Resources: engine.Resources{VCPU: 4}}})
		if got.Start.Command != c.wantStart || got.Start.Ready != c.wantReady || got.Resources != (engine.Resources{VCPU: 4, MemoryMiB: 512}) {
			t.Errorf("%+v gave %+v and %+v", c, got.Start, got.Resources)
		}
	}
	if got := configure(engine.ImageConfig{}, workerapi.BuildSpec{}); got.Start != nil {
		t.Errorf("a start came from nowhere: %+v", got.Start)
	}
}

func TestABuildThatEndsLateNamesWhatItStored(t *testing.T) {
	r := newRig(t, t.TempDir())
	for _, cause := range []error{nil, errCanceled, errDiskFull} {
		b := r.create()
		if cause != nil {
			b.cancel(cause)
		}
		if result := b.resultOf([]byte("manifest"), context.Canceled); result.State == engine.BuildSucceeded || string(result.Manifest) != "manifest" {
			t.Errorf("after %v: got %+v", cause, result)
		}
	}
}
