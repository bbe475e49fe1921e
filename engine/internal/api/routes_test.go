package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

func TestASandboxFromCreateToDelete(t *testing.T) {
	r := newRig(t)
	const request = `{"template":"seed","name":null,"env":{"KEY":"secret"},"metadata":{"n":9007199254740993,"b":true,"s":"1"},"idle_timeout":"2d"}`
	ref := decode[engine.OperationRef](r.post(sandboxes+"?wait=60s", request), 202)
	equal(t, ref.Operation.Result.State, engine.StateRunning)
	got := r.get(pathOf(ref.SandboxID)).expect(200, `"name":null`, `"failure_code":null`, `"template":"base"`, `"vmm":"qemu"`,
		`"metadata":{"b":true,"n":9007199254740993,"s":"1"}`, `"resources":{"vcpu":1,"memory_mib":1024,"disk_mib":10240}`, `"status":"true"`)
	equal(t, strings.Contains(got.body, "secret") || strings.Contains(got.body, "$schema"), false)
	equal(t, r.worker.snapshot().starts[0].Env["KEY"], "secret")
	console := r.get(pathOf(ref.SandboxID)+"/console").expect(200, "\x1b[1mboot\xff")
	equal(t, console.header.Get("Content-Type"), "text/plain")

	r.finish(r.begin(http.MethodDelete, pathOf(ref.SandboxID), ""), engine.OpSucceeded)
	r.get(pathOf(ref.SandboxID)).expect(404)
	equal(t, len(r.worker.snapshot().sandboxes), 0)
	r.get("/v1/operations/"+string(ref.OperationID)+"/events").expect(200, "event: operation\ndata: {", `"terminal_error":null`, `"action":null`)
}

func TestListsPageAndFilter(t *testing.T) {
	r := newRig(t)
	var ids []engine.SandboxID
	for i := range 5 {
		ids = append(ids, r.create(fmt.Sprintf(`{"template":"base","name":"box%d","metadata":{"odd":%t,"k%d":"a,b=c"}}`, i, i%2 == 1, i)))
	}
	names := func(query string) (all string) {
		for cursor := new(""); cursor != nil; {
			page := decode[engine.Page[engine.Sandbox]](r.get(sandboxes+"?limit=2&"+query+"&cursor="+*cursor), 200)
			for _, sandbox := range page.Data {
				all += strings.TrimPrefix(*sandbox.Name, "box")
			}
			cursor = page.NextCursor
		}
		return all
	}
	for query, want := range map[string]string{
		"": "43210", "label=odd=false": "420", "label=odd=true&label=k3": "3", "label=k1=a,b=c": "1", "label=odd=": "",
		"ref=box2": "2", "ref=" + string(ids[1]): "1", "ref=" + string(ids[4][:38]): "4", "ref=%25": "", "ref=%00": "",
	} {
		equal(t, query+" "+names(query), query+" "+want)
	}
}

func TestACommandStreamsWithItsOwnToken(t *testing.T) {
	r := newRig(t)
	path := pathOf(r.create(`{"template":"base"}`))
	command := decode[engine.Command](r.post(path+"/commands", `{"command":["hi"],"timeout":"1.5m"}`), 201)
	equal(t, command.State, engine.ProcessPending)
	r.get(r.streams+command.Attach.EventsURL, "Authorization", "Bearer "+command.Attach.Token).expect(200, `"aGk="`, "process_exited")
	r.get(r.streams + command.Attach.EventsURL).expect(401)
	r.get(path, "Authorization", "Bearer "+command.Attach.Token).expect(401)

	r.post(path+"/commands", `{"command":["hi"]}`).expect(201) // It stays pending.

	process := path + "/processes/" + string(command.ProcessID)
	for body, owner := range map[string]bool{"": false, `{"owner":true}`: true} {
		session := decode[engine.Command](r.post(process+":attach", body), 201)
		grant, err := r.config.Tokens.Verify(command.SessionID, session.Attach.Token, time.Now())
		r.check(err)
		equal(t, grant.Owner, owner)
	}
	files := decode[engine.FileSession](r.post(path+"/file-sessions", ""), 201)
	_, err := r.config.Tokens.Verify(files.SessionID, files.Token, time.Now())
	r.check(err)

	r.get(path+"/processes").expect(200, `"data":[]`)
	first := decode[engine.Page[engine.Process]](r.get(path+"/processes?all=true&limit=1"), 200)
	equal(t, first.Data[0].ID, command.ProcessID)
	r.get(path+"/processes?all=true&limit=1&cursor="+*first.NextCursor).expect(200, `"pending"`, `"next_cursor":null`)
	r.post(process+":signal", `{"signal":15}`).expect(200, `{"ok":true}`)
	r.post(process+":kill", "").expect(200, `{"ok":true}`)
	equal(t, fmt.Sprint(r.worker.snapshot().signals), "[15 9]")
	whole := r.post(path+"/commands", `{"command":["hi"]}`, "Accept", "text/event-stream").expect(201, `"aGk="`, "backend_closed")
	equal(t, strings.HasPrefix(whole.body, "event: command\n"), true)
}

func TestTemplatesAreVerifiedAndResolved(t *testing.T) {
	r := newRig(t)
	r.publish("big", manifestOf("right", 1), "wrong").expect(400, "does not match")
	r.publish("big", `{"format_version":3}`, "right").expect(412, "upgrade")
	r.post("/v1/templates?name=big", "{}").expect(415)
	r.get("/v1/templates?ref=big").expect(404)

	old := decode[engine.Template](r.publish("big", manifestOf("one", 20<<30+1), "one"), 201)
	moved := decode[engine.Template](r.publish("big", manifestOf("two", 1), "two"), 201)
	equal(t, *r.sandbox(r.create(`{"template":"big"}`)).TemplateDigest, moved.Digest)
	pinned := r.sandbox(r.create(`{"template":"big@` + string(old.Digest[:19]) + `"}`))
	equal(t, *pinned.TemplateDigest, old.Digest)
	equal(t, pinned.Resources.DiskMiB, 20<<10+1)
	r.get("/v1/templates?limit=1").expect(200, `"next_cursor":"base:latest"`)
	r.get("/v1/templates?cursor=base:latest").expect(200, `"data":[{"name":"big"`, `"next_cursor":null`)
}

func TestWorkersKeepTheStoredPools(t *testing.T) {
	r := newRig(t)
	expectPool := func(size int, digest engine.Digest) {
		r.eventually("the worker has the pool", func() bool {
			pools := r.worker.snapshot().pools
			return len(pools) == 1 && pools[0].Size == size && pools[0].Template.Digest == digest
		})
	}
	release := decode[engine.Template](r.publish("base", manifestOf("newer", 1), "newer"), 201)
	expectPool(engine.DefaultPoolSize, release.Digest)
	r.send(http.MethodPut, "/v1/pools", `{"template":"base:latest","size":5}`).expect(200, `"template":"base","size":5`)
	expectPool(5, release.Digest)
	r.report()
	r.get("/v1/status").expect(200, `"size":5,"ready":5`, `"emulated":true`)

	r.check(r.worker.SetPools(t.Context(), []workerapi.PoolSpec{}))
	r.report()
	expectPool(5, release.Digest)

	r.send(http.MethodPut, "/v1/pools", `{"template":"nope","size":1}`).expect(404)
	r.send(http.MethodPut, "/v1/pools", `{"template":"base","size":-1}`).expect(400)
	r.send(http.MethodPut, "/v1/pools", `{"template":"base","size":0}`).expect(200)
	r.publish("base", manifestOf("newest", 1), "newest").expect(201)
	r.get("/v1/pools").expect(200, `"data":[]`)
	r.eventually("the pool is gone", func() bool { return len(r.worker.snapshot().pools) == 0 })
}

func TestTheDocumentsAreWhole(t *testing.T) {
	type document struct {
		Paths      map[string]map[string]json.RawMessage
		Components struct{ Schemas map[string]json.RawMessage }
	}
	r := newRig(t)
	whole := r.get("/openapi.json").expect(200, `"/v1/sandboxes/{sandbox_id}:restart"`, `"/v1/sessions/{session_id}/attach"`, "multipart/form-data")
	contract := r.get("/openapi-m1.json", "Authorization", "").expect(200, `"/sandboxes/{sandbox_id}"`, "streamSessionEvents", `"request_id"`)
	equal(t, strings.Count(contract.body, `"operationId"`), 14)
	for _, got := range []response{whole, contract} {
		schemas := decode[document](got, 200).Components.Schemas
		for _, match := range regexp.MustCompile(`#/components/schemas/(\w+)`).FindAllStringSubmatch(got.body, -1) {
			if len(schemas[match[1]]) <= len("null") {
				t.Errorf("schema %s is missing", match[1])
			}
		}
	}
}

// BenchmarkCreate is what the control plane adds to a create: HTTP, two synced commits and the controller.
func BenchmarkCreate(b *testing.B) {
	for _, keyed := range []bool{false, true} {
		b.Run(fmt.Sprintf("key=%t", keyed), func(b *testing.B) {
			r := newRig(b)
			for i := 0; b.Loop(); i++ {
				var headers []string
				if keyed {
					headers = []string{keyHeader, fmt.Sprint(i)}
				}
				if i%1000 == 999 {
					r.check(r.config.Store.RecordWorker(b.Context(), r.worker.report()))
				}
				r.post(sandboxes+"?wait=60s", `{"template":"base"}`, headers...).expect(202, `"succeeded"`)
			}
		})
	}
}
