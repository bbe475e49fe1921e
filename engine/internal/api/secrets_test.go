package api_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/vault"
	"example.com/space/engine/internal/workerapi"
)

const withKey = `{"template":"base","secrets":["KEY"]}`

// setSecret sets KEY. More is the rest of the JSON object.
func (r *rig) setSecret(value, host, more string, headers ...string) response {
	if host != "" {
		more += fmt.Sprintf(`,"hosts":[{"domain":%q}]`, host)
	}
	return r.send(http.MethodPut, "/v1/secrets/KEY", fmt.Sprintf(`{"value":%q%s}`, value, more), headers...)
}

// outcome is the header that a sandbox's request to host would get, or the code of the refusal.
func (r *rig) outcome(v *vault.Vault, id engine.SandboxID, host string) string {
	credential, err := v.UseSecret(r.Context(), workerapi.SecretUse{Sandbox: id, Name: "KEY", Host: host, Port: 443, Method: "GET", Path: "/\x00\xff"})
	return string(engine.CodeOf(err)) + strings.ReplaceAll(credential.Format, "{}", credential.Value)
}

// bound is the revision and the hosts that the worker has in force.
func (r *rig) bound(id engine.SandboxID) string {
	network := r.worker.snapshot().networks[id]
	text := fmt.Sprint(network.Revision)
	for _, secret := range network.Secrets {
		text += fmt.Sprint(" ", secret.Hosts)
	}
	return text
}

func TestASecretIsRotatedMovedAndRemovedUnderARunningSandbox(t *testing.T) {
	r := newRig(t)
	v := vault.New(r.controllerStore, r.config.Key)
	r.post(sandboxes, withKey).expect(404, "space secret set KEY")
	set := r.setSecret("hunter1", "A.Test.", "", keyHeader, "key").expect(200, `"domain":"a.test"`, `"format":"Bearer {}"`)
	r.post(sandboxes, withKey, keyHeader, "key").expect(202) // The key was not claimed, so no hash of the value was kept.
	id, twin, without := r.create(withKey), r.create(withKey), r.create(`{"template":"base"}`)
	placeholder := func(id engine.SandboxID) string { return r.worker.snapshot().networks[id].Secrets[0].Placeholder }
	first := placeholder(id)
	equal(t, regexp.MustCompile(`^space-secret-placeholder-[a-z2-7]{26}$`).MatchString(first) && first != placeholder(twin), true)
	equal(t, r.outcome(v, id, "a.test"), "Bearer hunter1")
	equal(t, r.outcome(v, id, "b.test"), "forbidden")
	equal(t, r.outcome(v, without, "a.test"), "not_found")

	r.setSecret("hunter2", "", "").expect(200)
	equal(t, r.bound(id)+r.outcome(v, id, "a.test"), "1 [a.test]Bearer hunter2")
	r.setSecret("hunter3", "b.test", `,"header":"X-Key"`).expect(200)
	equal(t, r.bound(id)+r.outcome(v, id, "b.test"), "2 [b.test]hunter3")
	equal(t, r.bound(without), "1")
	equal(t, strings.Contains(set.body+r.get("/v1/secrets").expect(200, "X-Key").body+r.get("/v1/secrets:audit").body, "hunter"), false)

	r.worker.edit(func(s *workerState) { s.networkErr = engine.Errorf(engine.CodeServiceUnavailable, "away") })
	r.send(http.MethodDelete, "/v1/secrets/KEY", "").expect(503, "not yet in force")
	equal(t, r.outcome(v, id, "b.test"), "not_found")
	r.worker.edit(func(s *workerState) { s.networkErr = nil })
	r.send(http.MethodDelete, "/v1/secrets/KEY", "").expect(404)
	equal(t, r.bound(id), "3 []")
	r.setSecret("hunter4", "c.test", "").expect(200)
	equal(t, r.bound(id)+placeholder(id), "4 [c.test]"+first)
}

func TestTheNearestSecretWins(t *testing.T) {
	r := newRig(t)
	v := vault.New(r.controllerStore, r.config.Key)
	bob, stranger := as(r.issue(`{"user":"bob"}`)), as(r.issue(`{"org":"other"}`))
	r.setSecret("ours", "org.test", "").expect(200)
	mine, without := r.create(withKey), r.create(`{"template":"base"}`)
	bobs := decode[engine.OperationRef](r.post(sandboxes+"?wait=60s", withKey, bob...), 202).SandboxID
	r.setSecret("bobs", "bob.test", `,"scope":"user"`, bob...).expect(200)
	equal(t, r.bound(mine)+r.bound(bobs)+r.outcome(v, bobs, "bob.test"), "1 [org.test]2 [bob.test]Bearer bobs")
	equal(t, strings.Contains(r.get("/v1/secrets").body, "bob.test"), false)
	r.send(http.MethodDelete, "/v1/secrets/KEY?scope=user", "").expect(404)
	r.setSecret("ours", "moved.test", "").expect(200)
	equal(t, r.bound(mine)+r.bound(bobs), "2 [moved.test]2 [bob.test]")

	scope := func(id engine.SandboxID) string { return `,"scope":"sandbox:` + string(id) + `"` }
	r.setSecret("own", "own.test", scope(bobs)).expect(403)
	r.setSecret("own", "own.test", scope(bobs), bob...).expect(200)
	r.setSecret("late", "late.test", scope(without)).expect(200)
	equal(t, r.bound(bobs)+r.bound(without)+r.outcome(v, without, "late.test"), "3 [own.test]2 [late.test]Bearer late")
	r.send(http.MethodDelete, "/v1/secrets/KEY?scope=sandbox:"+string(without), "").expect(200)
	equal(t, r.bound(without)+r.outcome(v, without, "moved.test"), "3not_found")

	r.setSecret("theirs", "other.test", scope(bobs), stranger...).expect(404)
	r.send(http.MethodDelete, "/v1/secrets/KEY?scope=sandbox:"+string(bobs), "", stranger...).expect(404)
	r.post(sandboxes, withKey, stranger...).expect(404)
	r.get("/v1/secrets", stranger...).expect(200, `"data":[]`)
	r.get("/v1/secrets:audit", stranger...).expect(200, `"data":[]`)

	r.get("/v1/secrets?limit=1").expect(200, `"next_cursor":"KEY.org"`)
	r.get("/v1/secrets?cursor=KEY.org").expect(200, "own.test")
	r.finish(r.begin(http.MethodDelete, pathOf(bobs), ""), engine.OpSucceeded)
	r.get("/v1/secrets?cursor=KEY.org").expect(200, `"data":[]`)
	equal(t, r.outcome(v, bobs, "bob.test"), "not_found")
}

func TestSandboxesShareASecretsRateAndAllIsAudited(t *testing.T) {
	r := newRig(t)
	v := vault.New(r.controllerStore, r.config.Key)
	r.setSecret("v", "a.test", `,"rate":"2/d"`).expect(200)
	one, two := r.create(withKey), r.create(withKey)
	_, err := v.UseSecret(t.Context(), workerapi.SecretUse{Sandbox: one, Name: "KEY", Host: "a.test", Port: 80, Refusal: "not TLS"})
	equal(t, engine.CodeOf(err), engine.CodeForbidden)
	masked, err := v.UseSecret(t.Context(), workerapi.SecretUse{Sandbox: one, Name: "KEY", Host: "a.test", Port: 443, MaskOnly: true})
	r.check(err)
	equal(t, masked.Value, "v") // It neither counts towards the rate nor is audited.
	equal(t, r.outcome(v, one, "a.test")+r.outcome(v, two, "a.test"), "Bearer vBearer v")
	r.setSecret("w", "", "").expect(200, `"rate":"2/d"`)
	equal(t, r.outcome(v, two, "a.test"), "rate_limited")
	r.setSecret("w", "", `,"rate":"none"`).expect(200)
	equal(t, r.outcome(v, two, "a.test"), "Bearer w")

	refusals := func(query string) (all string) {
		for cursor := new(""); cursor != nil; {
			page := decode[engine.Page[engine.SecretAuditRecord]](r.get("/v1/secrets:audit?limit=2&"+query+"&cursor="+*cursor), 200)
			for _, record := range page.Data {
				all += fmt.Sprintf("[%.17s]", record.Refusal)
			}
			cursor = page.NextCursor
		}
		return all
	}
	equal(t, refusals("name=KEY"), "[][the secret's rate][][][not TLS]")
	equal(t, refusals("sandbox_id="+string(one))+refusals("name=OTHER"), "[][not TLS]")
}

func TestBadSecretsAreRefusedWithoutBeingQuoted(t *testing.T) {
	r := newRig(t)
	for mention, got := range map[string]response{
		"needs a host":         r.setSecret("hunter", "", ""),
		"is empty":             r.setSecret(" ", "a.test", ""),
		"line break":           r.setSecret("hunter\r\nX: y", "a.test", ""),
		"too long":             r.setSecret(strings.Repeat("hunter", engine.MaxSecretBytes), "a.test", ""),
		"not a header's name":  r.setSecret("v", "a.test", `,"header":"X-Key: hunter"`),
		"steers or frames":     r.setSecret("v", "a.test", `,"header":"transfer-ENCODING"`),
		"{} for the value":     r.setSecret("v", "a.test", `,"format":"Bearer hunter"`),
		"not a rate":           r.setSecret("hunter", "a.test", `,"rate":"0/m"`),
		"is unknown":           r.setSecret("hunter", "a.test", `,"scope":"team"`),
		"a secret's host":      r.setSecret("hunter", "", `,"hosts":[{"cidr":"10.0.0.0/8"}]`),
		"environment variable": r.send(http.MethodPut, "/v1/secrets/KEY=hunter", `{"value":"v"}`),
		"malformed":            r.send(http.MethodPut, "/v1/secrets/KEY", `{"value":"hunter"`),
	} {
		equal(t, strings.Contains(got.expect(400, mention).body, "hunter"), false)
	}
	r.get("/v1/secrets").expect(200, `"data":[]`)
}
