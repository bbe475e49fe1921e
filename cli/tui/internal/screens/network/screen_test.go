package network

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/space/cli/tui/internal/commandtest"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/cli/tui/internal/ui/uitest"
	"example.com/space/engine"
)

const hostile = "界面\x1b[2J\x1b]0;title\a\u202e"

func init() { time.Local = time.UTC }

// gateway replays its log to each reader, as the engine does.
type gateway struct {
	mu      sync.Mutex
	policy  engine.NetworkPolicy
	log     []engine.NetworkDecision
	refusal string
	more    chan engine.NetworkDecision
	cut     chan struct{}
	left    chan struct{}
}

func decision(second int, action engine.NetworkAction, host, path string) engine.NetworkDecision {
	return engine.NetworkDecision{
		Time: uitest.Now.Add(time.Duration(second) * time.Second), Action: action, Host: host, Port: 443, Method: "GET", Path: path, Reason: "the default",
	}
}

func newRig(t *testing.T, g *gateway) *uitest.Rig {
	g.policy, g.more, g.cut, g.left = engine.NetworkNone.Policy(), make(chan engine.NetworkDecision), make(chan struct{}), make(chan struct{}, 8)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/sandboxes/sbx_1/network", func(w http.ResponseWriter, _ *http.Request) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.refusal != "" {
			commandtest.Refuse(w, g.refusal)
			return
		}
		_ = json.NewEncoder(w).Encode(g.policy)
	})
	mux.HandleFunc("POST /v1/sandboxes/sbx_1/network:change", func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		defer g.mu.Unlock()
		var change engine.ChangeNetwork
		_ = json.NewDecoder(r.Body).Decode(&change)
		g.policy.Egress.Allow = append(g.policy.Egress.Allow, change.Allow...)
		g.policy.Egress.Deny = append(g.policy.Egress.Deny, change.Deny...)
		_ = json.NewEncoder(w).Encode(g.policy)
	})
	mux.HandleFunc("GET /v1/sandboxes/sbx_1/network/log", func(w http.ResponseWriter, r *http.Request) {
		for sent := 0; ; {
			g.mu.Lock()
			for ; sent < len(g.log); sent++ {
				_ = json.NewEncoder(w).Encode(g.log[sent])
			}
			g.mu.Unlock()
			_ = http.NewResponseController(w).Flush()
			select {
			case next := <-g.more:
				g.mu.Lock()
				g.log = append(g.log, next)
				g.mu.Unlock()
			case <-g.cut:
				return
			case <-r.Context().Done():
				g.left <- struct{}{}
				return
			}
		}
	})
	rig := uitest.New(t, engine.Change{Sandbox: &engine.Sandbox{ID: "sbx_1", Name: new("dev")}})
	rig.Env.SelectedID = "sbx_1"
	rig.Env.Client = commandtest.Serve(t, mux)
	return rig
}

func TestEachStateSaysWhatIsGoingOn(t *testing.T) {
	none := uitest.New(t)
	none.Show(New(none.Env), ui.Target{})
	none.Golden("unselected")

	rig := newRig(t, &gateway{})
	rig.Show(New(rig.Env), ui.Target{})
	rig.Golden("loading")
	rig.Await("No connections yet")
	rig.Golden("empty")

	rig = newRig(t, &gateway{refusal: "its worker is away"})
	rig.Show(New(rig.Env), ui.Target{})
	rig.Await("its worker is away")
	rig.Golden("failed")
}

func TestKeysChangeThePolicyForTheSelectedHost(t *testing.T) {
	rig := newRig(t, &gateway{log: []engine.NetworkDecision{
		decision(1, engine.NetworkDeny, "a.invalid", "/"), decision(2, engine.NetworkAllow, "b.invalid", "/"+hostile),
		decision(3, engine.NetworkDeny, "*.invalid", "/"), decision(4, engine.NetworkDeny, "a.invalid", "/"),
	}})
	rig.Show(New(rig.Env), ui.Target{})
	rig.Await("3 of 3")
	rig.Await("everything else")
	rig.Env.Now = time.Now
	rig.Press("a")
	rig.Await("dev may reach a.invalid:443 now.")
	rig.Press("k", "a")
	rig.Await("is not one name or address")
	rig.Press("k", "d")
	rig.Await("dev may not reach b.invalid:443 now.")
	rig.Golden("decisions")
}

func TestAllowUndoesDeny(t *testing.T) {
	for _, host := range []string{"a.invalid", "192.0.2.7", engine.HostName} {
		denial, _ := changeFor(engine.NetworkDeny, host, 8080, nil)
		allowance, _ := changeFor(engine.NetworkAllow, host, 8080, denial.Deny)
		if want := "[" + host + ":8080]"; fmt.Sprint(denial.Deny) != want || fmt.Sprint(allowance.Allow) != want {
			t.Errorf("d denies %v, and a allows %v", denial.Deny, allowance.Allow)
		}
		whole, _ := engine.ParseDestination(host)
		if allowance, _ = changeFor(engine.NetworkAllow, host, 8080, []engine.Destination{whole}); allowance.Allow[0].String() != host {
			t.Errorf("%v does not lift the rule deny %s", allowance.Allow, host)
		}
	}
}

func TestAMaskingIsShown(t *testing.T) {
	masking := decision(1, engine.NetworkMask, "a.invalid", "/echo")
	masking.Reason = "the secret KEY was masked in the reply's body"
	rig := newRig(t, &gateway{log: []engine.NetworkDecision{masking}})
	rig.Show(New(rig.Env), ui.Target{})
	rig.Await(masking.Reason)
}

func TestAHostThatSlipsUnderTheCursorNeedsConfirming(t *testing.T) {
	g := &gateway{log: []engine.NetworkDecision{decision(1, engine.NetworkDeny, "a.invalid", "/")}}
	rig := newRig(t, g)
	rig.Show(New(rig.Env), ui.Target{})
	rig.Await("1 of 1")
	g.more <- decision(2, engine.NetworkDeny, "b.invalid", "/")
	rig.Await("2 of 2")
	rig.Press("a")
	rig.Await("The selection has just moved to b.invalid:443.")
	rig.Press("y")
	rig.Await("dev may reach b.invalid:443 now.")
}

func TestAReconnectionKeepsTheCountsAndTheCursorAndHidingHangsUp(t *testing.T) {
	g := &gateway{log: []engine.NetworkDecision{decision(1, engine.NetworkDeny, "a.invalid", "/"), decision(2, engine.NetworkDeny, "b.invalid", "/")}}
	rig := newRig(t, g)
	screen := New(rig.Env)
	shown, hide := context.WithCancel(t.Context())
	defer hide()
	rig.Stage.Screen = screen
	screen.Show(shown, ui.Target{})
	screen.Refresh()
	rig.Await("2 of 2")
	rig.Press("k")
	g.cut <- struct{}{}
	g.more <- decision(3, engine.NetworkDeny, "c.invalid", "/")
	rig.Await("1 of 3")
	if screen.history.total != 3 {
		t.Errorf("three decisions count as %d", screen.history.total)
	}
	g.more <- decision(4, engine.NetworkDeny, "a.invalid", "/")
	rig.Await("3 of 3")
	g.more <- decision(5, engine.NetworkDeny, "d.invalid", "/")
	rig.Await("3 of 4")
	hide()
	<-g.left
}

func TestHistoryForgetsWhatHasNotRecurred(t *testing.T) {
	var h history
	for i := range 3 * maxEntries / 100 {
		var batch []engine.NetworkDecision
		for j := range 100 {
			batch = append(batch, decision(i, engine.NetworkDeny, "once.invalid", fmt.Sprint("/", 100*i+j)), decision(i, engine.NetworkDeny, "often.invalid", "/"))
		}
		h.add(batch)
	}
	list := h.list()
	if last := list[len(list)-1]; len(list) != maxEntries || last.count != 3*maxEntries || !strings.HasSuffix(list[0].Path, "/4001") {
		t.Errorf("%d entries, from %+v to %+v", len(list), list[0], last)
	}
}
