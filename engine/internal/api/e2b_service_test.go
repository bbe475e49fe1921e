package api_test

import (
	"net/http"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/service"
	"example.com/space/engine/internal/workerapi"
)

type e2bConnection struct {
	ID    edge.ShortID `json:"sandboxID"`
	Token string       `json:"envdAccessToken"`
}

func (r *rig) nativeID(connection e2bConnection) engine.SandboxID {
	id, err := edge.SandboxID(string(connection.ID))
	r.check(err)
	return id
}

func TestE2BWakesOnlyASandboxThatAskedForIt(t *testing.T) {
	r := newRig(t)
	r.withSleepers(workerID)
	url := r.serveE2B()
	for body, want := range map[string]struct {
		status int
		state  engine.SandboxState
	}{
		`{"templateID":"base","timeout":600}`:                               {http.StatusBadGateway, engine.StateSuspended},
		`{"templateID":"base","timeout":600,"autoResume":{"enabled":true}}`: {http.StatusNoContent, engine.StateRunning},
	} {
		created := decode[e2bConnection](r.post(url+"/sandboxes", body), http.StatusCreated)
		id, path := r.nativeID(created), url+"/sandboxes/"+string(created.ID)
		r.post(path+"/pause", "").expect(http.StatusNoContent)
		r.send(http.MethodGet, url+"/health", "", edge.AccessTokenHeader, created.Token).expect(want.status)
		equal(t, r.sandbox(id).State, want.state)
		equal(t, r.sandbox(id).Deadline != nil, want.state == engine.StateRunning)
		r.send(http.MethodDelete, path, "").expect(http.StatusNoContent)
		r.send(http.MethodGet, url+"/health", "", edge.AccessTokenHeader, created.Token).expect(http.StatusBadGateway, "The sandbox was not found")
	}
}

func TestE2BMutationsHappenOnceForAKey(t *testing.T) {
	r, _ := newBranchRig(t)
	url := r.serveE2B()
	twice := func(path, body string) response {
		first := r.post(url+path, body, keyHeader, path).expect(http.StatusCreated)
		equal(t, r.post(url+path, body, keyHeader, path).body, first.body)
		return first
	}
	created := decode[e2bConnection](twice("/sandboxes", `{"templateID":"base","timeout":600}`), http.StatusCreated)
	path := "/sandboxes/" + string(created.ID)
	twice(path+"/fork", `{"count":2,"timeout":600}`)
	twice(path+"/snapshots", `{}`)
	equal(t, len(decode[[]e2bListed](r.get(url+e2bSandboxes), http.StatusOK)), 3)
	equal(t, len(decode[[]struct{}](r.get(url+"/snapshots"), http.StatusOK)), 1)
	r.post(url+"/sandboxes", `{"templateID":"base"}`, keyHeader, "/sandboxes").expect(http.StatusConflict, "different request")
}

func TestE2BRefusesWhatTheManagementAPIWould(t *testing.T) {
	r := newRig(t)
	url := r.serveE2B() + "/sandboxes"
	for _, key := range []string{"é", strings.Repeat("k", 256)} {
		r.post(url, `{"templateID":"base"}`, keyHeader, key).expect(http.StatusBadRequest, "printable ASCII")
	}
	r.post(url, `{"templateID":"base","envVars":{"A":"`+strings.Repeat("a", service.MaxRequestBytes)+`"}}`).
		expect(http.StatusBadRequest, "the body is over")
	equal(t, len(decode[[]e2bListed](r.get(url), http.StatusOK)), 0)
}

func TestARouteWithoutWakeLeavesItsSandboxAsleep(t *testing.T) {
	r := newRig(t)
	r.withSleepers(workerID)
	id := r.create(plainSandbox)
	r.do(id, ":suspend")
	route, err := service.Router{Store: r.config.Store, Workers: r.config.Workers}.Locate(t.Context(), id)
	r.check(err)
	ref, command := workerapi.ProcessRef{Sandbox: id, Process: engine.NewProcessID()}, engine.CreateCommand{Command: []string{"hi"}}
	_, err = route.WithoutWake().Worker.CreateProcess(t.Context(), ref, command)
	equal(t, workerapi.ErrAsleep.In(err), true)
	equal(t, r.sandbox(id).State, engine.StateSuspended)
	_, err = route.Worker.CreateProcess(t.Context(), ref, command)
	r.check(err)
	equal(t, r.sandbox(id).State, engine.StateRunning)
}
