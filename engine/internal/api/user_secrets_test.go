package api_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/vault"
	"example.com/space/engine/internal/workerapi"
)

const (
	adasValue = "Bearer ada's"
	orgsValue = "Bearer org's"
)

// team is two users of one organization, which has the secret KEY.
type team struct {
	*e2bRig
	ada, bob engine.IssuedToken
	vault    *vault.Vault
}

func newTeam(t *testing.T) *team {
	r := newE2BRig(t)
	r.setSecret("org's", "a.test", "").expect(http.StatusOK)
	return &team{r, r.issue(`{"user":"ada"}`), r.issue(`{"user":"bob"}`), vault.New(r.controllerStore, r.config.Key)}
}

func (m *team) setOwnSecret(of engine.IssuedToken) response {
	return m.setSecret(string(of.User)+"'s", "a.test", `,"scope":"user"`, as(of)...).expect(http.StatusOK)
}

func (m *team) createAs(user engine.IssuedToken, body string) engine.SandboxID {
	m.Helper()
	return decode[engine.OperationRef](m.post(sandboxes+"?wait=60s", body, as(user)...), http.StatusAccepted).SandboxID
}

func (m *team) forkAs(user engine.IssuedToken, parent engine.SandboxID) engine.SandboxID {
	m.Helper()
	return decode[engine.Forked](m.post(pathOf(parent)+":fork?wait=60s", "{}", as(user)...), http.StatusAccepted).Children[0].SandboxID
}

func (m *team) snapshotAs(user engine.IssuedToken, sandbox engine.SandboxID) string {
	m.Helper()
	reply := m.post(pathOf(sandbox)+"/snapshots?wait=60s", "{}", as(user)...)
	return string(decode[engine.SnapshotRef](reply, http.StatusAccepted).SnapshotID)
}

func (m *team) runAs(user engine.IssuedToken, sandbox engine.SandboxID) response {
	return m.post(pathOf(sandbox)+"/commands", `{"command":["true"]}`, as(user)...)
}

// value is what the sandbox's requests are given for KEY.
func (m *team) value(sandbox engine.SandboxID) string { return m.outcome(m.vault, sandbox, "a.test") }

// lastUsers is who the newest audit record names.
func (m *team) lastUsers() string {
	record := decode[engine.Page[engine.SecretAuditRecord]](m.get("/v1/secrets:audit?limit=1"), http.StatusOK).Data[0]
	return fmt.Sprint(record.User, " ", record.OtherUsers)
}

// The routes come from the API's document, so a new one that changes a sandbox is covered without being named here.
func TestNoRouteLetsAnotherUserIntoASandboxWithAUserSecret(t *testing.T) {
	m := newTeam(t)
	m.setOwnSecret(m.ada)
	private := m.createAs(m.ada, withKey)
	process := decode[engine.Command](m.runAs(m.ada, private), http.StatusCreated).ProcessID
	ids := strings.NewReplacer("{sandbox_id}", string(private), "{process_id}", string(process))
	bodies := map[string]string{
		"createCommand": `{"command":["ls"]}`, "signalProcess": `{"signal":9}`, "createPortSession": `{"port":80}`,
		"setNetwork": `{"version":"v1","egress":{"default_action":"deny"}}`, "rollbackSandbox": `{"snapshot":"any"}`,
	}
	stops, tried := []string{"pauseSandbox", "suspendSandbox", "deleteSandbox"}, 0
	for _, route := range m.documentedRoutes() {
		if !strings.Contains(route.path, "{sandbox_id}") || route.method == http.MethodGet || slices.Contains(stops, route.OperationID) {
			continue
		}
		tried++
		for who, headers := range map[string][]string{"another user": as(m.bob), "the administrator": nil} {
			got := m.send(route.method, ids.Replace(route.path), cmp.Or(bodies[route.OperationID], "{}"), headers...)
			if got.status != http.StatusForbidden || !strings.Contains(got.body, "only user ada") {
				t.Errorf("%s by %s: status %d: %s", route.OperationID, who, got.status, got.body)
			}
		}
	}
	equal(t, tried >= 14, true)
	scope := string(engine.SandboxScope(private))
	m.setSecret("v", "b.test", `,"scope":"`+scope+`"`, as(m.bob)...).expect(http.StatusForbidden)
	m.send(http.MethodDelete, "/v1/secrets/KEY?scope="+scope, "", as(m.bob)...).expect(http.StatusForbidden)
	equal(t, m.value(private), adasValue)
	equal(t, m.lastUsers(), "ada []")

	m.get(pathOf(private), as(m.bob)...).expect(http.StatusOK)
	m.send(http.MethodDelete, pathOf(private)+"?wait=60s", "", as(m.bob)...).expect(http.StatusAccepted, "succeeded")
}

func TestNoE2BRouteLetsAnotherUserIntoASandboxWithAUserSecret(t *testing.T) {
	m := newTeam(t)
	volume, _ := m.newVolume("adas")
	private := m.createAs(m.ada, `{"template":"base","secrets":["KEY"],"volumes":[{"volume":"adas","path":"/data"}]}`)
	m.box, m.volume = edge.Shorten(private), edge.Shorten(volume)
	// These tokens are older than the secret.
	access, traffic := m.grant(edge.ForEnvd, m.box, m.bob.ID), m.grant(edge.ForTraffic, m.box, m.bob.ID)
	credentials := map[opener][]string{
		byAccessToken: {edge.AccessTokenHeader, access},
		byVolumeToken: {"Authorization", "Bearer " + m.grant(edge.ForVolume, m.volume, m.bob.ID)},
	}
	m.setOwnSecret(m.ada)
	for _, route := range m.routes("") {
		if headers, entersGuest := credentials[route.opener]; entersGuest && route.method != http.MethodOptions {
			if got := m.try(route, headers...); !strings.Contains(got.body, "only user ada") && got.status != http.StatusNotImplemented {
				t.Errorf("%s: status %d: %s", route.pattern, got.status, got.body)
			}
		}
	}
	port := func(headers ...string) response {
		return m.ask(http.MethodGet, "/", "", append(headers, "Host", m.hostOf(8000))...)
	}
	port(edge.AccessTokenHeader, access).expect(http.StatusForbidden)
	port(trafficHeader, traffic).expect(http.StatusForbidden)
	public := fmt.Sprintf(`{"annotations":{"e2b":%q}}`, `{"public_traffic":true}`)
	m.send(http.MethodPatch, pathOf(private), public, as(m.ada)...).expect(http.StatusOK)
	port().expect(http.StatusForbidden, "not public")
	equal(t, m.door.knocks.Load(), 0)

	port(edge.AccessTokenHeader, m.grant(edge.ForEnvd, m.box, m.ada.ID))
	equal(t, m.door.knocks.Load(), 1)
	equal(t, m.value(private), adasValue)
}

func TestASandboxThatAnotherUserHasUsedGetsNoLaterUserSecret(t *testing.T) {
	m := newTeam(t)
	shared, copied, untouched := m.createAs(m.ada, withKey), m.createAs(m.ada, withKey), m.createAs(m.ada, withKey)
	m.runAs(m.bob, shared).expect(http.StatusCreated)
	m.forkAs(m.bob, copied)
	set := decode[engine.Secret](m.setOwnSecret(m.ada), http.StatusOK)
	equal(t, fmt.Sprint(set.WithheldFrom), fmt.Sprint([]engine.SandboxID{shared}))
	equal(t, m.value(untouched)+m.value(copied), adasValue+adasValue)
	equal(t, m.value(shared), orgsValue)
	equal(t, m.lastUsers(), "ada [bob]")
	m.runAs(m.bob, shared).expect(http.StatusCreated)
	m.runAs(m.bob, untouched).expect(http.StatusForbidden)

	m.send(http.MethodDelete, "/v1/secrets/KEY", "").expect(http.StatusOK)
	equal(t, m.value(shared), string(engine.CodeNotFound))
	m.send(http.MethodDelete, "/v1/secrets/KEY?scope=user", "", as(m.ada)...).expect(http.StatusOK)
	m.runAs(m.bob, untouched).expect(http.StatusCreated)
	m.setOwnSecret(m.ada)
	equal(t, m.value(untouched), string(engine.CodeNotFound))
}

func TestCopiesOfASharedSandboxGetNoUserSecret(t *testing.T) {
	m := newTeam(t)
	shared, bobs := m.createAs(m.ada, withKey), m.createAs(m.bob, withKey)
	before := m.snapshotAs(m.ada, shared)
	m.runAs(m.bob, shared).expect(http.StatusCreated)
	after := m.snapshotAs(m.ada, shared)
	m.post("/v1/snapshots/"+m.snapshotAs(m.bob, bobs)+":publish", `{"template":"bobs"}`, as(m.bob)...).expect(http.StatusCreated)
	m.setOwnSecret(m.ada)
	for what, sandbox := range map[string]engine.SandboxID{
		"a fork":                  m.forkAs(m.ada, shared),
		"a fork of a fork":        m.forkAs(m.ada, m.forkAs(m.ada, shared)),
		"a fork of bob's sandbox": m.forkAs(m.ada, bobs),
		"a snapshot":              m.createAs(m.ada, `{"from_snapshot":"`+after+`"}`),
		"bob's template":          m.createAs(m.ada, `{"template":"bobs"}`),
	} {
		equal(t, what+": "+m.value(sandbox), what+": "+orgsValue)
	}
	m.post(sandboxes, `{"from_snapshot":"`+after+`","secrets":["KEY"]}`, as(m.ada)...).expect(http.StatusForbidden, "other users")

	own := m.createAs(m.ada, `{"from_snapshot":"`+before+`"}`)
	equal(t, m.value(own)+m.value(m.forkAs(m.ada, own)), adasValue+adasValue)
	equal(t, m.value(m.createAs(m.ada, `{"template":"bobs","secrets":["KEY"]}`)), adasValue)

	// What ada left in a snapshot gets neither her secret nor bob's.
	m.setOwnSecret(m.bob)
	equal(t, m.value(m.createAs(m.bob, `{"from_snapshot":"`+m.snapshotAs(m.ada, own)+`"}`)), orgsValue)
	equal(t, m.lastUsers(), "bob [ada]")
}

func TestAUserWhoIsAdmittedBeforeAForksCaptureIsInherited(t *testing.T) {
	m := newTeam(t)
	parent := m.createAs(m.ada, withKey)
	m.stopController()
	child := decode[engine.Forked](m.post(pathOf(parent)+":fork?wait=0s", "{}", as(m.ada)...), http.StatusAccepted).Children[0]
	stored, err := m.config.Store.Sandbox(t.Context(), store.DefaultOrg, parent)
	m.check(err)
	m.check(m.config.Store.AdmitUser(t.Context(), stored, m.bob.User))
	m.startController()
	m.finish(child, engine.OpSucceeded)
	m.setOwnSecret(m.ada)
	equal(t, m.value(child.SandboxID), orgsValue)
}

func TestOnlyItsCreatorFeedsABuildWithSecrets(t *testing.T) {
	m := newTeam(t)
	create := func() engine.BuildID {
		const request = `{"template":"app","dockerfile":"FROM base","secrets":["KEY"]}`
		return decode[engine.Build](m.post(builds, request, as(m.ada)...), http.StatusCreated).ID
	}
	value := func(build engine.BuildID) string {
		credential, err := m.vault.UseSecret(t.Context(), workerapi.SecretUse{Build: build, Name: "KEY", Host: "a.test", Port: 443})
		m.check(err)
		return "Bearer " + credential.Value
	}
	earlier := create()
	m.setOwnSecret(m.ada)
	build := create()
	for _, upload := range []string{"listing", "content", "context", "archive"} {
		m.send(http.MethodPut, builds+"/"+string(build)+"/"+upload, "x", as(m.bob)...).expect(http.StatusForbidden)
	}
	m.post(builds+"/"+string(build)+":start", "", as(m.bob)...).expect(http.StatusForbidden)
	m.post(builds+"/"+string(build)+":start", "", as(m.ada)...).expect(http.StatusOK)
	equal(t, value(earlier)+value(build), orgsValue+adasValue)
	equal(t, m.lastUsers(), "ada []")
	equal(t, m.worker.builder.snapshot().builds[build].spec.Network.Secrets[0].Owner, m.ada.User)
}
