package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

const hostNetwork = "/v1/engine/network"

func (r *rig) inForce(id engine.SandboxID) string {
	network := r.worker.snapshot().networks[id]
	return fmt.Sprint(network.Revision, network.Policy.Egress)
}

func (r *rig) networkReady(id engine.SandboxID) engine.ConditionStatus {
	condition := r.sandbox(id).Conditions[1]
	equal(r, condition.Type, engine.ConditionNetworkReady)
	return condition.Status
}

func (r *rig) cutOffWorker(cut bool) {
	r.worker.edit(func(s *workerState) {
		if s.networkErr = nil; cut {
			s.networkErr = engine.Errorf(engine.CodeServiceUnavailable, "no route")
		}
	})
}

func TestASandboxStartsWithItsOwnPolicyOrItsTemplates(t *testing.T) {
	r := newRig(t)
	const packages = `"config":{"network":{"version":"v1","egress":{"default_action":"deny","packages":true}}},"rootfs"`
	r.publish("closed", strings.Replace(manifestOf("x", 1), `"rootfs"`, packages, 1), "x").expect(201)
	const own = `"network_policy":{"version":"v1","egress":{"default_action":"deny","allow":[{"domain":"A.Test."}]}}`
	for request, want := range map[string]string{
		`{"template":"base"}`: "1 {allow false [] []}",
		`{"template":"closed","network_deny":[{"domain":"B.test"}]}`: "1 {deny true [] [b.test]}",
		`{"template":"closed",` + own + `}`:                          "1 {deny false [a.test] []}",
	} {
		equal(t, r.inForce(r.create(request)), want)
	}
	r.post(sandboxes, `{"template":"base",`+strings.Replace(own, "domain", "host", 1)+`}`).expect(422, "allow[0].host")
	r.post(sandboxes, `{"template":"base",`+strings.Replace(own, "A.Test.", "a b", 1)+`}`).expect(400, "a b")
}

func TestAPolicyIsInForceWhenItsChangeReturns(t *testing.T) {
	r := newRig(t)
	id := r.create(`{"template":"base"}`)
	api, err := client.New(client.Config{APIURL: r.url, DataPlaneURL: r.streams, Token: adminToken})
	r.check(err)
	for range 2 {
		_, err = api.SetNetwork(t.Context(), id, engine.NetworkNone.Policy())
		r.check(err)
		equal(t, r.inForce(id), "2 {deny false [] []}")
	}
	var changes sync.WaitGroup
	for i := range 8 {
		changes.Go(func() {
			name := fmt.Sprintf("host%d.test", i)
			_, err := api.ChangeNetwork(t.Context(), id, engine.ChangeNetwork{Allow: []engine.Destination{{Domain: name}}})
			if got := r.inForce(id); err != nil || !strings.Contains(got, name) {
				t.Errorf("%s: %v, with %s in force", name, err, got)
			}
		})
	}
	changes.Wait()
	r.post(pathOf(id)+"/network:change", `{"deny":[{"domain":"a b"}]}`).expect(400)
	stored, err := api.Network(t.Context(), id)
	r.check(err)
	equal(t, len(stored.Egress.Allow), 8)
	equal(t, r.inForce(id), "10 "+fmt.Sprint(stored.Egress))
	equal(t, r.networkReady(id), engine.ConditionTrue)

	hosts := ""
	for decision, err := range api.NetworkLog(t.Context(), id, false) {
		r.check(err)
		hosts += decision.Host + " "
	}
	equal(t, hosts, "a.test b.test ")
}

func TestAChangeOutlastsAStartThatReadTheOldPolicy(t *testing.T) {
	r := newRig(t)
	entered, release := r.holdStarts()
	r.begin(http.MethodPost, sandboxes, `{"template":"base"}`)
	id, answer := <-entered, make(chan response, 1)
	go func() { answer <- r.post(pathOf(id)+"/network:change", `{"deny":[{"domain":"a.test"}]}`) }()
	r.eventually("the change is stored", func() bool { return strings.Contains(r.get(pathOf(id)+"/network").body, "a.test") })
	release()
	(<-answer).expect(200)
	equal(t, r.inForce(id), "2 {allow false [] [a.test]}")
}

func TestAReportDeliversAChangeThatCouldNotBePushed(t *testing.T) {
	r := newRig(t)
	id := r.create(`{"template":"base"}`)
	r.cutOffWorker(true)
	r.post(pathOf(id)+"/network:change", `{"deny":[{"domain":"a.test"}]}`).expect(503, "stored, but not yet in force", `"retryable":true`)
	r.send(http.MethodPut, hostNetwork, `{"no_proxy":"a.test"}`).expect(503, "stored, but not yet in force")
	equal(t, r.networkReady(id), engine.ConditionFalse)
	r.cutOffWorker(false)
	r.report()
	equal(t, r.inForce(id), "2 {allow false [] [a.test]}")
	equal(t, r.worker.snapshot().egress.NoProxy, "a.test")
	equal(t, r.networkReady(id), engine.ConditionTrue)
}

func TestARestoredStoreOvertakesItsWorker(t *testing.T) {
	r := newRig(t)
	id := r.create(`{"template":"base"}`)
	r.worker.edit(func(s *workerState) {
		ahead := s.networks[id]
		ahead.Revision, ahead.Policy, s.egress.Revision = 7, engine.NetworkNone.Policy(), 7
		s.networks[id] = ahead
	})
	r.report()
	equal(t, r.inForce(id), "8 {allow false [] []}")
	equal(t, r.worker.snapshot().egress.Revision, 8)
}

func TestTheHostsNetworkReachesWorkersAndKeepsTheAuthority(t *testing.T) {
	r := newRig(t)
	first := r.worker.snapshot().egress
	equal(t, strings.Contains(first.CAKey, "PRIVATE KEY"), true)
	for range 2 {
		r.send(http.MethodPut, hostNetwork, `{"http_proxy":"http://proxy.test","mirrors":[]}`).expect(200, `{"ok":true}`)
		got := r.worker.snapshot().egress
		equal(t, got.Revision, 2)
		equal(t, got.HTTPProxy, "http://proxy.test")
		equal(t, got.CAKey, first.CAKey)
	}
	refused := r.send(http.MethodPut, hostNetwork, `{"mirrors":[{"use":"pip","url":"https://a:hunter2@m.test"}]}`).expect(400, "credentials")
	equal(t, strings.Contains(refused.body, "hunter2"), false)
	r.send(http.MethodPut, hostNetwork, `{"local_networks":["192.0.2.0/24"]}`).expect(200)
	equal(t, r.worker.snapshot().egress.LocalNetworks[0].String(), "192.0.2.0/24")
	for _, bad := range []string{`""`, `"192.0.2.0"`} {
		r.send(http.MethodPut, hostNetwork, `{"local_networks":[`+bad+`]}`).expect(400)
	}
	r.get(hostNetwork).expect(405)
}
