package api_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"example.com/space/engine"
)

func expectRefusal(t *testing.T, got response, status int, mention string) {
	t.Helper()
	got.TB = t
	fields := decode[map[string]json.RawMessage](got.expect(status, mention, `"details":[`), status)
	body := decode[engine.Error](got, status)
	if len(fields) != 5 || body.Code == "" || body.RequestID == "" || body.RequestID != got.header.Get("X-Request-Id") {
		t.Errorf("not the error shape: %s", got.body)
	}
	equal(t, got.header.Get("Content-Type"), "application/json")
	equal(t, got.header.Get("Retry-After") != "", body.Retryable)
}

func TestBadCreatesAreRefusedAndLeaveNothing(t *testing.T) {
	r := newRig(t)
	r.create(`{"template":"base","name":"taken"}`)
	for name, c := range map[string]struct {
		body    string
		status  int
		mention string
	}{
		"no body":          {``, 400, "required"},
		"broken JSON":      {`{"template":`, 400, "malformed"},
		"not an object":    {`[]`, 422, "expected object"},
		"no template":      {`{}`, 400, "template"},
		"wrong type":       {`{"template":1}`, 422, "body.template"},
		"unknown field":    {`{"template":"base","memory":1}`, 422, "body.memory"},
		"nested metadata":  {`{"template":"base","metadata":{"a":{}}}`, 422, "body.metadata.a"},
		"bad duration":     {`{"template":"base","idle_timeout":"soon"}`, 400, "not a duration"},
		"bad name":         {`{"template":"base","name":"a b"}`, 400, "cannot name"},
		"too large":        {`{"template":"` + strings.Repeat("a", 1<<20) + `"}`, 413, "bytes"},
		"missing template": {`{"template":"nope"}`, 404, "space template ls"},
		"duplicate name":   {`{"template":"base","name":"taken"}`, 409, "space rm taken"},
		"too much memory":  {`{"template":"base","resources":{"memory_mib":8192}}`, 400, "at most 4096 MiB"},
		"too many vCPUs":   {`{"template":"base","resources":{"vcpu":5}}`, 400, "at most 4"},
		"small disk":       {`{"template":"base","resources":{"disk_mib":299}}`, 400, "at least 300 MiB"},
	} {
		t.Run(name, func(t *testing.T) { expectRefusal(t, r.post(sandboxes, c.body), c.status, c.mention) })
	}
	expectRefusal(t, r.post(sandboxes, `{"template":"base"}`, "Content-Type", "text/plain"), 415, "application/json")
	equal(t, decode[engine.Status](r.get("/v1/status"), http.StatusOK).Sandboxes, 1)
}

func TestBadPathsAndParameters(t *testing.T) {
	r := newRig(t)
	path := pathOf(r.create(`{"template":"base"}`))
	signal := path + "/processes/" + string(engine.NewProcessID()) + ":signal"
	expectRefusal(t, r.get(sandboxes+"/box"), 400, "not a sandbox id")
	expectRefusal(t, r.get(pathOf(engine.NewSandboxID())), 404, "space ls")
	expectRefusal(t, r.get("/v1/operations/"+string(engine.NewOperationID())), 404, "does not exist")
	expectRefusal(t, r.get(sandboxes+"?limit=x"), 400, "query.limit")
	expectRefusal(t, r.get(sandboxes+"?limit=0"), 400, "query.limit")
	expectRefusal(t, r.get(sandboxes+"?cursor=x"), 400, "next_cursor")
	expectRefusal(t, r.post(path+":restart?wait=long", ""), 400, "not a duration")
	expectRefusal(t, r.post(path+":explode", ""), 404, "no route")
	expectRefusal(t, r.get("/v1//sandboxes"), 404, "no route")
	expectRefusal(t, r.get(path+":restart"), 405, "POST")
	expectRefusal(t, r.post(path+"/commands", `{"command":[]}`), 400, "command is empty")
	expectRefusal(t, r.post(path+"/commands", `{"command":"ls"}`), 422, "body.command")
	expectRefusal(t, r.post(signal, `{"signal":65}`), 400, "body.signal")
	expectRefusal(t, r.post(signal, `{"signal":"TERM"}`), 422, "body.signal")
	expectRefusal(t, r.post("/v1/engine:shutdown", ""), 412, "space down")
}

func TestTheTokenIsCheckedFirst(t *testing.T) {
	r := newRig(t)
	for _, credentials := range []string{"", "Bearer", "Bearer wrong", "Basic " + adminToken} {
		for _, path := range []string{sandboxes, sandboxes + "/malformed", "/nowhere", "/openapi.json"} {
			expectRefusal(t, r.get(path, "Authorization", credentials), 401, "token")
		}
	}
	r.get("/healthz", "Authorization", "").expect(200)
	preflight := r.send(http.MethodOptions, sandboxes, "", "Authorization", "", "Origin", "http://page.test").expect(401)
	equal(t, preflight.header.Get("Access-Control-Allow-Origin"), "")
}

func TestAWholeNumberMayHaveAPointAndErrorsArePlain(t *testing.T) {
	r := newRig(t)
	r.post("/v1/volumes", `{"name":"v1.0","size_mib":1.28e2}`).expect(201, `"name":"v1.0"`, `"size_mib":128`)
	refused := r.post("/v1/volumes", `{"name":"other","size_mib":1e30}`)
	refused.expect(400, "size_mib must be a whole number")
	equal(t, r.send(http.MethodOptions, pathOf(engine.NewSandboxID()), "").expect(405).header.Get("Allow"), "GET, HEAD, PATCH, DELETE")
	equal(t, r.send(http.MethodPut, "/v1/secrets:audit", "{}").expect(405).header.Get("Allow"), "GET, HEAD")
}
