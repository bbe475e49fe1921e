package api_test

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/vault"
)

func (r *rig) patch(id engine.SandboxID, body string, headers ...string) response {
	return r.send(http.MethodPatch, pathOf(id), body, headers...)
}

func TestASecretIsAddedToASandboxAndRemoved(t *testing.T) {
	r := newRig(t)
	v, id := vault.New(r.controllerStore, r.config.Key), r.create(`{"template":"base"}`)
	const add, remove = `{"add_secrets":["KEY"]}`, `{"remove_secrets":["KEY"]}`
	r.patch(id, add).expect(404, "space secret set KEY")
	r.patch(id, remove).expect(404, "has no secret")
	r.setSecret("value", "a.test", "").expect(200)
	r.patch(id, add).expect(200)
	equal(t, r.bound(id)+r.outcome(v, id, "a.test"), "2 [a.test]Bearer value")
	for range 2 {
		r.patch(id, remove).expect(200)
	}
	equal(t, r.bound(id)+r.outcome(v, id, "a.test"), "4not_found")

	r.setSecret("own", "own.test", `,"scope":"sandbox:`+string(id)+`"`).expect(200)
	r.patch(id, remove).expect(engine.CodeFailedPrecondition.HTTPStatus(), "space secret rm")
	equal(t, r.outcome(v, id, "own.test"), "Bearer own")
}

func TestAUsersSecretIsNotAddedToASharedSandbox(t *testing.T) {
	r := newRig(t)
	bob := as(r.issue(`{"user":"bob"}`))
	shared, private := r.create(`{"template":"base"}`), r.create(`{"template":"base"}`)
	r.setSecret("mine", "a.test", `,"scope":"user"`).expect(200)
	r.patch(shared, `{"name":"ours"}`, bob...).expect(200)
	r.patch(shared, `{"add_secrets":["KEY"]}`).expect(403, "other users")
	r.patch(private, `{"add_secrets":["KEY"]}`).expect(200)
	r.patch(private, `{"remove_secrets":["KEY"]}`, bob...).expect(403)
}

func TestAWellKnownSecretNeedsOnlyItsValue(t *testing.T) {
	r := newRig(t)
	set := func(name, more string) response {
		return r.send(http.MethodPut, "/v1/secrets/"+name, `{"value":"v"`+more+`}`)
	}
	set("ANTHROPIC_API_KEY", "").expect(200, "api.anthropic.com", `"header":"X-Api-Key","format":"{}"`)
	set("ANTHROPIC_API_KEY", `,"in":{"query":"k"}`).expect(200, "api.anthropic.com", `"header":"","format":"","in":{"query":"k"}`)
	set("ANTHROPIC_API_KEY", "").expect(200, `"in":{"query":"k"}`)
	set("ANTHROPIC_API_KEY", `,"format":"x {}"`).expect(400, "no header")
	set("GH_TOKEN", `,"hosts":[{"domain":"git.test"}]`).expect(200, `"hosts":[{"domain":"git.test"}]`, `"format":"Bearer {}"`)
	set("UNKNOWN_KEY", "").expect(400, "needs a host")
}

func TestALargerSizeCountsAgainstTheQuotaBeforeItApplies(t *testing.T) {
	r := newRig(t)
	const quota = "/v1/orgs/default:set-quota"
	id := r.create(`{"template":"base"}`)
	large := r.takeSnapshot(id, "large")
	r.post(quota, `{"max_memory_mib":1500}`).expect(200)
	r.patch(id, `{"resources":{"memory_mib":2000}}`).expect(429, "max_memory_mib")
	r.patch(id, `{"resources":{"memory_mib":1400}}`).expect(200, `"pending_resources":{"memory_mib":1400}`)
	r.post(sandboxes, `{"template":"base","resources":{"memory_mib":256}}`).expect(429)
	r.patch(id, `{"resources":{"memory_mib":256}}`).expect(200)
	r.do(id, ":restart")
	equal(t, fmt.Sprint(r.sandbox(id).Resources.MemoryMiB, r.sandbox(id).PendingResources), "256 {0 0 0}")

	r.create(`{"template":"base"}`)
	rollback := fmt.Sprintf(`{"snapshot":%q}`, large)
	r.post(pathOf(id)+":rollback", rollback).expect(429, "max_memory_mib")
	r.post(quota, `{"max_memory_mib":-1}`).expect(200)
	r.finish(r.begin(http.MethodPost, pathOf(id)+":rollback", rollback), engine.OpSucceeded)
	equal(t, fmt.Sprint(r.sandbox(id).Resources.MemoryMiB, r.sandbox(id).PendingResources), "1024 {0 0 0}")
}

func TestNamesAreGeneratedNumberedAndChanged(t *testing.T) {
	r := newRig(t)
	id, other := r.create(`{"template":"base","generate_name":true}`), r.create(`{"template":"base","name":"fix-2"}`)
	generated := r.sandbox(id).Label()
	equal(t, regexp.MustCompile(`^[a-z]+-[a-z]+$`).MatchString(generated), true)
	r.patch(id, `{"generate_name":true}`).expect(200, generated)
	r.patch(id, `{"name":"fix-2"}`).expect(409, "already exists")
	r.post(pathOf(id)+":fork", `{"count":3,"name":"fix"}`).expect(409, "fix-2")
	r.patch(other, `{"name":"spare"}`).expect(200)
	r.post(pathOf(id)+":fork?wait=60s", `{"count":3,"name":"fix"}`).expect(202)
	r.get(sandboxes).expect(200, `"fix-1"`, `"fix-2"`, `"fix-3"`)
}
