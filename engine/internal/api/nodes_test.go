package api_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

func TestAWorkerGoesAwayAndReturns(t *testing.T) {
	r := newRig(t)
	const request, command = `{"template":"base"}`, `{"command":["hi"]}`
	running, restarting := pathOf(r.create(request)), pathOf(r.create(request))
	r.worker.onStart(func(context.Context, workerapi.SandboxSpec) error {
		return engine.Errorf(engine.CodeServiceUnavailable, "worker host does not answer")
	})
	create, restart := r.begin(http.MethodPost, sandboxes, request), r.begin(http.MethodPost, restarting+":restart", "")
	worker, err := r.config.Store.Worker(t.Context(), workerID)
	r.check(err)
	r.check(r.config.Store.MarkAway(t.Context(), worker))

	r.finish(create, engine.OpExpired)
	r.get("/v1/nodes").expect(200, `"id":"host","ready":false`)
	r.post(sandboxes, request).expect(503, "no worker is ready")
	for _, path := range []string{running, restarting} {
		r.get(path).expect(200, `"status":"unknown","reason":"worker_away"`)
		for _, refused := range []response{r.post(path+"/commands", command), r.post(path+":restart", ""), r.get(path + "/console")} {
			refused.expect(503, "stopped reporting", `"retryable":true`)
		}
	}

	r.worker.onStart(nil)
	r.report()
	r.check(r.config.Store.MarkAway(t.Context(), worker)) // It is out of date by now.
	r.finish(restart, engine.OpSucceeded)
	r.get(running).expect(200, `"status":"true"`)
	r.post(running+"/commands", command).expect(201)
	r.create(request)
}

func TestABurstOfCreatesSpreadsOverTheWorkers(t *testing.T) {
	r := newRig(t)
	r.stopController()
	second := r.worker.report()
	second.Worker, second.Address = "second", "127.0.0.1:7413"
	r.check(r.config.Store.RecordWorker(t.Context(), second))
	worker, err := r.config.Store.Worker(t.Context(), second.Worker)
	r.check(err)
	equal(t, worker.Address, second.Address)
	r.check(r.config.Store.RecordWorker(t.Context(), workerapi.Report{Worker: "tiny"}))

	var burst sync.WaitGroup
	for range 8 {
		burst.Go(func() { r.post(sandboxes+"?wait=0s", `{"template":"base"}`) })
	}
	burst.Wait()
	listed := r.get(sandboxes).body
	equal(t, strings.Count(listed, `"worker":"host"`), 4)
	equal(t, strings.Count(listed, `"worker":"second"`), 4)
	r.get("/v1/nodes?limit=1&cursor=host").expect(200, `"next_cursor":"second"`)
}
