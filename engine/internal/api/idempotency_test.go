package api_test

import (
	"net/http"
	"sync"
	"testing"

	"example.com/space/engine"
)

const keyHeader = "Idempotency-Key"

func TestAKeyReplaysTheFirstResult(t *testing.T) {
	r := newRig(t)
	first := r.post(sandboxes, `{"template":"base","name":"box"}`, keyHeader, "create")
	equal(t, r.post(sandboxes, `{ "name": "box", "template": "base" }`, keyHeader, "create").expect(202).body, first.body)
	expectRefusal(t, r.post(sandboxes, `{"template":"base"}`, keyHeader, "create"), 409, "idempotency_conflict")

	path := pathOf(decode[engine.OperationRef](first, 202).SandboxID)
	command := r.post(path+"/commands", `{"command":["ls"]}`, keyHeader, "command")
	equal(t, r.post(path+"/commands", `{"command":["ls"]}`, keyHeader, "command").expect(201).body, command.body)
	for range 2 {
		r.post(path+"/processes/"+string(decode[engine.Command](command, 201).ProcessID)+":kill", "", keyHeader, "kill").expect(200)
	}
	equal(t, len(r.worker.snapshot().signals), 1)

	deleted := r.send(http.MethodDelete, path+"?wait=60s", "", keyHeader, "delete")
	equal(t, r.send(http.MethodDelete, path, "", keyHeader, "delete").expect(202).body, deleted.body)
}

func TestAFailureIsNotReplayed(t *testing.T) {
	r := newRig(t)
	r.post(sandboxes, `{"template":"late"}`, keyHeader, "k").expect(404)
	r.publish("late", manifestOf("late", 1), "late").expect(201)
	r.post(sandboxes, `{"template":"late"}`, keyHeader, "k").expect(202)
}

// The first request is still waiting, with no response kept: to the second server, that is how a crash looks too.
func TestATwinOnAnotherServerCreatesNothing(t *testing.T) {
	for _, body := range []string{`{"template":"base"}`, `{"template":"base","name":"box"}`} {
		r := newRig(t)
		other := r.serve(r.newAPI())
		entered, release := r.holdStarts()
		first := make(chan response, 1)
		go func() { first <- r.post(sandboxes+"?wait=60s", body, keyHeader, "k") }()
		created := <-entered
		twin := decode[engine.OperationRef](r.post(other+sandboxes+"?wait=0s", body, keyHeader, "k"), 202)
		release()
		equal(t, twin.SandboxID, created)
		equal(t, decode[engine.OperationRef](<-first, 202).OperationID, twin.OperationID)
		r.get("/v1/status").expect(200, `"sandboxes":1}`)
	}
}

func TestConcurrentTwinsCreateOneProcess(t *testing.T) {
	r := newRig(t)
	servers := []string{r.url, r.serve(r.newAPI())}
	path := pathOf(r.create(`{"template":"base"}`))
	replies := make([]response, 12)
	var twins sync.WaitGroup
	for i := range replies {
		twins.Go(func() { replies[i] = r.post(servers[i%2]+path+"/commands", `{"command":["ls"]}`, keyHeader, "k") })
	}
	twins.Wait()
	for _, reply := range replies {
		reply.expect(201)
	}
	equal(t, len(r.worker.snapshot().processes), 1)
}
