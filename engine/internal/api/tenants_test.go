package api_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/space/engine"
)

func (r *rig) issue(body string, headers ...string) engine.IssuedToken {
	r.Helper()
	return decode[engine.IssuedToken](r.post("/v1/tokens", body, headers...), http.StatusCreated)
}

func as(token engine.IssuedToken, headers ...string) []string {
	return append(headers, "Authorization", "Bearer "+token.Secret)
}

// The routes come from the API's own document, so a new one fails here until it is known what a stranger gets from it.
func TestNoRouteServesAnotherOrganization(t *testing.T) {
	r, _ := newBranchRig(t)
	r.publish("private", manifestOf("theirs", 1), "theirs").expect(201)
	created := r.begin(http.MethodPost, sandboxes, `{"template":"private","name":"private"}`)
	command := decode[engine.Command](r.post(pathOf(created.SandboxID)+"/commands", `{"command":["private"]}`), 201)
	files := decode[engine.FileSession](r.post(pathOf(created.SandboxID)+"/file-sessions", ""), 201)
	port := decode[engine.PortSession](r.post(pathOf(created.SandboxID)+"/port-sessions", `{"port":80}`), 201)
	r.setSecret("v", "private.test", "").expect(200)
	volume, _ := r.newVolume("private")
	snapshot := r.takeSnapshot(created.SandboxID, "private")
	owner, stranger := r.issue(`{"name":"private"}`), r.issue(`{"org":"other"}`)
	ids := strings.NewReplacer("/v1/sessions/{session_id}/files", files.URL, "{sandbox_id}", string(created.SandboxID), "{operation_id}", string(created.OperationID),
		"/v1/sessions/{session_id}/http/{service_path}", port.URL, "/v1/sessions/{session_id}/tunnel", port.TunnelURL,
		"{process_id}", string(command.ProcessID), "{session_id}", string(command.SessionID), "{token_id}", string(owner.ID), "{org}", "default", "{name}", "KEY",
		"{snapshot_id}", string(snapshot), "{volume_id}", string(volume), "{deleted_id}", string(created.SandboxID),
		"{build_id}", string(r.newBuild("private", "FROM private")), "/v1/templates:export", "/v1/templates:export?ref=private")
	// A route that names something in its path gives 404, unless it is listed.
	known := map[string]struct {
		body   string
		status int
	}{
		"createSandbox": {`{"template":"private"}`, 404}, "createCommand": {`{"command":["ls"]}`, 404}, "signalProcess": {`{"signal":9}`, 404},
		"createPortSession": {`{"port":80}`, 404},
		"createToken":       {`{"org":"default"}`, 403}, "setPool": {`{"template":"base","size":9}`, 403}, "setQuota": {`{"max_sandboxes":0}`, 403},
		"setNetwork": {`{"version":"v1","egress":{"default_action":"deny"}}`, 404}, "changeNetwork": {`{}`, 404}, "setHostNetwork": {`{}`, 403},
		"listNodes": {"", 403}, "shutDownEngine": {"", 403}, "publishTemplate": {"", 400}, "checkHealth": {"", 200}, "getStatus": {"", 200},
		"listSandboxes": {"", 200}, "listTemplates": {"", 200}, "listPools": {"", 200}, "listTokens": {"", 200}, "listOrgs": {"", 200},
		"setSecret": {`{"value":"v"}`, 400}, "listSecrets": {"", 200}, "auditSecrets": {"", 200},
		"createBuild": {`{"template":"a","archive":true,"secrets":["KEY"]}`, 404}, "listBuilds": {"", 200}, "prune": {"", 200},
		"rollbackSandbox": {`{"snapshot":"private"}`, 404}, "publishSnapshot": {`{"template":"a"}`, 404}, "listSnapshots": {"", 200},
		"createVolume": {`{"name":"own"}`, 201}, "listVolumes": {"", 200}, "getDiskUsage": {"", 200},
		"updateSandbox": {`{"idle_action":"pause"}`, 404}, "drainNode": {"", 403}, "resumeNode": {"", 403},
		"listNodeVolumes": {"", 403}, "listDeletedSandboxes": {"", 200},
		"tagTemplate": {`{"source":"private","target":"a"}`, 404}, "removeTemplate": {"", 404},
		"listStats": {"", 200}, "streamEvents": {"", 400},
		"removeOrg": {"", 403}, "listUsers": {"", 403}, "removeUser": {"", 403}, "removeNode": {"", 403}, "createBackup": {"", 403}, "restoreBackup": {"", 403},
	}
	document := decode[struct {
		Paths map[string]map[string]struct{ OperationID string }
	}](r.get("/openapi.json"), 200)
	for path, methods := range document.Paths {
		for method, operation := range methods {
			want, target := known[operation.OperationID], ids.Replace(path)
			if operation.OperationID == "removeTemplate" {
				target += "?ref=private"
			}
			if operation.OperationID == "getBuildCacheFile" {
				target += "?digest=" + string(engine.DigestOf(nil))
			}
			if operation.OperationID == "streamEvents" { // It never ends: TestEventsStayWithinTheOrganization reads it.
				target += "?stats=never"
			}
			if strings.HasPrefix(path, "/v1/sessions/") {
				want.status, target = 401, r.streams+target+"?path=/a"
			} else if target != path {
				want.status = cmp.Or(want.status, 404)
			}
			got := r.send(strings.ToUpper(method), target, want.body, as(stranger)...)
			if strings.HasSuffix(path, "/attach") { // A WebSocket takes its token in the first frame.
				want.status = 400
			}
			leaks := got.status < 300 && (strings.Contains(got.body, "private") || strings.Contains(got.body, `"host"`))
			if got.status != want.status || leaks || (got.status == 404 && !strings.Contains(got.body, "does not exist")) {
				t.Errorf("%s: status %d, want %d: %s", operation.OperationID, got.status, want.status, got.body)
			}
			delete(known, operation.OperationID)
		}
	}
	equal(t, len(known), 0)
	r.get("/v1/status", as(stranger)...).expect(200, `"nodes":[]`, `"sandboxes":0`, `"vmm":"qemu"`)
	equal(t, len(decode[engine.Page[engine.Org]](r.get("/v1/orgs", as(stranger)...), 200).Data), 1)
	r.get(pathOf(created.SandboxID), as(owner)...).expect(200, `"state":"running"`)
	equal(t, len(r.worker.snapshot().signals), 0)
}

func TestOrganizationsShareBaseButNotNamesOrKeys(t *testing.T) {
	r := newRig(t)
	const request = `{"template":"base","name":"box"}`
	ada, bob := r.issue(`{"org":"acme","user":"ada"}`), r.issue(`{"org":"acme","user":"bob"}`)
	ours := decode[engine.OperationRef](r.post(sandboxes, request, keyHeader, "key"), 202)
	theirs := decode[engine.OperationRef](r.post(sandboxes, request, as(ada, keyHeader, "key")...), 202)
	equal(t, ours.SandboxID == theirs.SandboxID, false)
	r.post(sandboxes, request, as(bob, keyHeader, "key")...).expect(409, "idempotency_conflict")
	shared := *r.sandbox(ours.SandboxID).TemplateDigest
	r.get(pathOf(theirs.SandboxID), as(bob)...).expect(200, `"created_by":"ada"`, string(shared))
	r.get(pathOf(theirs.SandboxID)).expect(404)
	r.get("/v1/templates?ref=base@"+string(shared), as(ada)...).expect(200)

	r.publish("base:v2", manifestOf("own", 1), "own", as(r.issue(`{}`))...).expect(403)
	own := decode[engine.Template](r.publish("base", manifestOf("own", 1), "own", as(ada)...), 201)
	listed := decode[engine.Page[engine.Template]](r.get("/v1/templates", as(bob)...), 200).Data
	equal(t, len(listed), 1)
	equal(t, listed[0].Digest, own.Digest)
	r.get("/v1/pools", as(ada)...).expect(200, `"data":[]`)
	r.get("/v1/templates?ref=base").expect(200, string(shared))
}

func TestAUserManagesOnlyTheirOwnTokens(t *testing.T) {
	r := newRig(t)
	ada, bob := r.issue(`{"org":"acme","user":"ada","expires_in":"1d"}`), r.issue(`{"org":"acme","user":"bob"}`)
	for _, body := range []string{`{}`, `{"expires_in":"30d"}`} {
		child := r.issue(body, as(ada)...)
		equal(t, fmt.Sprint(child.Org, child.User, child.ExpiresAt), fmt.Sprint(ada.Org, ada.User, ada.ExpiresAt))
	}
	r.post("/v1/tokens", `{"user":"bob"}`, as(ada)...).expect(403)
	for _, bad := range []string{`{"org":"Acme Inc"}`, `{"user":"a\u0000"}`, `{"name":"\u001b[2J"}`, `{"expires_in":"0s"}`, `{"expires_in":"soon"}`} {
		r.post("/v1/tokens", bad).expect(400)
	}
	equal(t, strings.Count(r.get("/v1/tokens", as(ada)...).body, `"id"`), 3)
	equal(t, strings.Contains(r.get("/v1/tokens").body, ada.Secret), false)
	r.get("/v1/tokens?limit=1&cursor="+string(ada.ID)).expect(200, `"next_cursor":"`+string(bob.ID))

	r.send(http.MethodDelete, "/v1/tokens/"+string(bob.ID), "", as(ada)...).expect(404)
	r.send(http.MethodDelete, "/v1/tokens/"+string(ada.ID), "", as(ada)...).expect(200)
	r.get(sandboxes, as(ada)...).expect(401, "revoked")
	r.get(sandboxes, as(bob)...).expect(200)
	r.send(http.MethodDelete, "/v1/tokens/"+string(bob.ID), "").expect(200)
	r.get(sandboxes, as(bob)...).expect(401)
	r.get(sandboxes, as(r.issue(`{"expires_in":"1ns"}`))...).expect(401, "expired")
}

func TestAQuotaNamesTheLimitThatIsReached(t *testing.T) {
	r := newRig(t)
	const quota, request = "/v1/orgs/default:set-quota", `{"template":"base"}`
	first := r.create(request)
	for limit, value := range map[string]int{"max_sandboxes": 1, "max_vcpu": 1, "max_memory_mib": 2047} {
		r.post(quota, fmt.Sprintf(`{%q:%d}`, limit, value)).expect(200, `"usage":{"sandboxes":1,"vcpu":1,"memory_mib":1024}`)
		r.post(sandboxes, request).expect(429, "quota_exceeded", fmt.Sprintf(`{"key":%q,"value":"%d"}`, limit, value))
		r.post(quota, fmt.Sprintf(`{%q:-1}`, limit)).expect(200, `"quota":{}`)
	}
	r.post(quota, `{"max_sandboxes":1}`).expect(200)
	r.post(quota, `{"max_vcpu":9000000000}`).expect(200, `"quota":{"max_sandboxes":1,"max_vcpu":9000000000}`)
	r.post(quota, `{"max_vcpu":-2}`).expect(400)
	r.post("/v1/orgs/nope:set-quota", `{}`).expect(404, "space token create --org nope")
	r.post(sandboxes, request, as(r.issue(`{"org":"other"}`))...).expect(202)
	r.finish(r.begin(http.MethodDelete, pathOf(first), ""), engine.OpSucceeded)
	r.create(request)
}
