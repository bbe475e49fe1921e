package api_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/workerapi"
)

// measuredWorker has these items on its disk.
type measuredWorker struct {
	workerapi.Worker
	items []engine.UsageItem
}

func (w measuredWorker) Usage(context.Context) (engine.WorkerUsage, error) {
	usage := engine.WorkerUsage{Worker: workerID, Items: slices.Clone(w.items)}
	for _, item := range w.items {
		usage.UsedBytes += item.Bytes
	}
	return usage, nil
}

func TestUsageShowsAnOrganizationOnlyItsOwn(t *testing.T) {
	r, _ := newBranchRig(t)
	stranger := r.issue(`{"org":"other"}`)
	ours := r.create(`{"template":"base","name":"ours"}`)
	theirs := decode[engine.OperationRef](r.post(sandboxes+"?wait=60s", `{"template":"base","name":"theirs"}`, as(stranger)...), 202).SandboxID
	private := decode[engine.Template](r.publish("private", manifestOf("private", 1), "private"), 201)
	volume, _ := r.newVolume("data")
	items := []engine.UsageItem{
		{Kind: engine.UsageTemplate, ID: string(private.Digest), Bytes: 1},
		{Kind: engine.UsageShape, ID: string(*r.sandbox(ours).TemplateDigest), Bytes: 2},
		{Kind: engine.UsageSandbox, ID: string(ours), Bytes: 4},
		{Kind: engine.UsageSandbox, ID: string(theirs), Bytes: 8},
		{Kind: engine.UsageSnapshot, ID: string(r.takeSnapshot(ours, "before")), Bytes: 16},
		{Kind: engine.UsageVolume, ID: string(volume), Bytes: 32},
		{Kind: engine.UsageRuntime, ID: string(workerID), Bytes: 64},
	}
	r.stopController()
	r.config.Workers.(fleet.Local)[workerID] = measuredWorker{items: items}
	seen := func(headers ...string) string {
		usage := decode[engine.DiskUsage](r.get("/v1/usage", headers...), 200).Workers[0]
		var names []string
		for _, item := range usage.Items {
			names = append(names, item.Name)
		}
		return fmt.Sprintf("%d %q", usage.UsedBytes, names)
	}
	equal(t, seen(), `127 ["private:latest" "base:latest" "ours" "theirs" "before" "data" ""]`)
	equal(t, seen(as(stranger)...), `10 ["base:latest" "theirs"]`)

	r.markAway(workerID)
	r.get("/v1/usage").expect(200, `"worker":"host"`, `"items":[]`, `"error":"it is away`)
}

func TestAWorkerThatIsShortOfMemoryHasIdleSandboxesSuspended(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	named, other := r.create(plainSandbox), r.create(plainSandbox)
	worker.use(named, time.Now())
	worker.use(other, time.Now())
	report := worker.report()
	report.ShortOfMemory = []engine.SandboxID{named}
	r.check(r.control.Report(t.Context(), report))
	r.becomes(named, engine.StateSuspended)
	equal(t, r.sandbox(other).State, engine.StateRunning)

	worker.use(other, time.Now().Add(time.Second)) // after the report was made
	report.ShortOfMemory, report.Sandboxes = []engine.SandboxID{other}, slices.DeleteFunc(report.Sandboxes, func(s workerapi.SandboxReport) bool { return s.ID == named })
	r.check(r.control.Report(t.Context(), report))
	r.becomes(other, engine.StateRunning)
	equal(t, worker.history(), "[suspend]")
}
