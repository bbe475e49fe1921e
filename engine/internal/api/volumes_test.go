package api_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/workerapi"
)

func (r *rig) newVolume(name string) (id engine.VolumeID, path string) {
	r.Helper()
	id = decode[engine.Volume](r.post("/v1/volumes", fmt.Sprintf(`{"name":%q}`, name)), 201).ID
	return id, "/v1/volumes/" + string(id)
}

func withData(name string) string {
	return fmt.Sprintf(`{"template":"base","name":%q,"volumes":[{"volume":"data","path":"/data"}]}`, name)
}

func TestOneSandboxHasAVolumeAtATime(t *testing.T) {
	r, workers := newBranchRig(t)
	w := workers[0]
	r.post(sandboxes, withData("a")).expect(404, "space volume ls")
	id, path := r.newVolume("data")
	r.post("/v1/volumes", `{"name":"data"}`).expect(409)
	r.post(sandboxes, fmt.Sprintf(`{"template":"base","volumes":[{"volume":"data","path":"/a"},{"volume":%q,"path":"/b"}]}`, id)).expect(400, "twice")

	w.onStart(func(context.Context, workerapi.SandboxSpec) error {
		return engine.Errorf(engine.CodeInternal, "no kernel")
	})
	r.finish(r.begin(http.MethodPost, sandboxes, withData("a")), engine.OpFailed)
	r.get("/v1/volumes?ref=data").expect(200, `"size_mib":10240,"attached_to":null`)
	w.onStart(nil)

	const rivals = 6
	replies := make(chan response, rivals)
	for i := range rivals {
		other := r.serve(r.newAPI())
		go func() { replies <- r.post(other+sandboxes+"?wait=60s", withData(fmt.Sprint("box", i))) }()
	}
	for range rivals {
		if reply := <-replies; reply.status != 202 {
			reply.expect(409, "attached to sandbox box")
		}
	}
	listed := decode[engine.Page[engine.Sandbox]](r.get(sandboxes), 200).Data
	equal(t, len(listed), 1)
	holder := listed[0]
	equal(t, fmt.Sprint(holder.Volumes), "[{data /data}]")
	r.send(http.MethodDelete, path, "").expect(409, "space rm "+*holder.Name)
	r.get("/v1/usage").expect(200, `"name":"data"`)
	child := r.beginFork(holder.ID, 1)[0]
	r.finish(child, engine.OpSucceeded)
	equal(t, len(w.held().restores[child.SandboxID].Volumes), 0)

	r.discard(holder.ID)
	r.discard(r.create(withData("next")))
	equal(t, w.held().volumes[id], *holder.Name+"next")
	unknown := engine.NewVolumeID()
	w.keep(func(k *keptState) { k.volumes[unknown] = "precious" })
	r.send(http.MethodDelete, path, "").expect(200)
	r.get(path).expect(404)
	r.eventually("the worker drops it", func() bool { r.reportKept(w); return len(w.held().volumes) == 1 })
	equal(t, w.held().volumes[unknown], "precious")
	r.newVolume("data")
}

func TestAVolumeIsHeldUntilItsWorkerLetsGo(t *testing.T) {
	r, workers := newBranchRig(t)
	w := workers[0]
	_, path := r.newVolume("data")
	holder := r.create(withData("a"))
	w.keep(func(k *keptState) { k.deleteErr = engine.Errorf(engine.CodeServiceUnavailable, "away") })
	seen, err := r.config.Store.Worker(t.Context(), workerID)
	r.check(err)
	r.check(r.config.Store.MarkAway(t.Context(), seen))
	r.discard(holder)
	r.reportKept(w)
	r.post(sandboxes, withData("b")).expect(409, "not yet released it")

	w.keep(func(k *keptState) { k.deleteErr = nil })
	r.eventually("it is released", func() bool {
		r.reportKept(w)
		return decode[engine.Volume](r.get(path), 200).AttachedTo == nil
	})
	r.create(withData("b"))
}

func TestAVolumeDrawsSandboxesAndLeavesADrainedWorker(t *testing.T) {
	r, workers := newBranchRig(t, "second")
	id, path := r.newVolume("data")
	use := func(name string) engine.WorkerID {
		sandbox := r.sandbox(r.create(withData(name)))
		r.discard(sandbox.ID)
		return sandbox.Worker
	}
	first := use("a")
	home, away := workers[0], workers[1]
	if first != home.id {
		home, away = away, home
	}
	r.create(`{"template":"base"}`) // It makes the other worker the emptier, or as empty.
	equal(t, use("b"), home.id)

	// A create gets there before the drain's next report.
	r.check(r.config.Store.SetDraining(t.Context(), home.id, true))
	equal(t, use("c"), away.id)
	r.eventually("only the new copy is left", func() bool {
		r.reportKept(workers...)
		return len(home.held().volumes) == 0 && !r.hasBlobsUnder(blob.VolumePrefix(id))
	})
	equal(t, away.held().volumes[id], "abc")

	r.check(r.config.Store.SetDraining(t.Context(), home.id, false))
	r.check(r.config.Store.SetDraining(t.Context(), away.id, true))
	r.eventually("the drained worker is empty", func() bool { r.reportKept(workers...); return len(away.held().volumes) == 0 })
	equal(t, decode[engine.Volume](r.get(path), 200).Worker, "")
	equal(t, use("d"), home.id)
	equal(t, home.held().volumes[id], "abcd")
}

func TestAVolumeIsReleasedIfItsHolderIsDeletedDuringItsMove(t *testing.T) {
	r, workers := newBranchRig(t, "second")
	id, path := r.newVolume("data")
	first := r.sandbox(r.create(withData("a")))
	r.discard(first.ID)
	r.check(r.config.Store.SetDraining(t.Context(), first.Worker, true))
	r.stopController()
	r.check(r.config.Store.MoveVolume(t.Context(), id, first.Worker, func() (workerapi.Shared, error) {
		holder := r.begin(http.MethodPost, sandboxes, withData("b")).SandboxID
		deletion := r.begin(http.MethodDelete, pathOf(holder), "")
		r.startController()
		r.finish(deletion, engine.OpSucceeded)
		return workerapi.Shared{Prefix: string(blob.VolumePrefix(id))}, nil
	}))
	r.eventually("it is released", func() bool {
		r.reportKept(workers...)
		return decode[engine.Volume](r.get(path), 200).AttachedTo == nil
	})
}
