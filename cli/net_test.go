package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/space/engine"
)

func TestNetworkFlagsMakeThePolicy(t *testing.T) {
	file := filepath.Join(t.TempDir(), "policy.yaml")
	check(t, os.WriteFile(file, []byte("egress: {default_action: deny, allow: [file.test]}"), 0o600))
	for flags, want := range map[string]string{
		"":                                 "default, less [] []",
		"--deny b.test --secret KEY":       "default, less [b.test] [KEY]",
		"--allow a.test --deny b.test":     "{deny false [a.test] [b.test]}, less [] []",
		"--net Packages --allow a.test:80": "{deny true [a.test:80] []}, less [] []",
		"--allow a.test --net open":        "{allow false [a.test] []}, less [] []",
		"--net none --deny b.test":         "{deny false [] [b.test]}, less [] []",
		"--allow a.test --policy " + file:  "{deny false [file.test a.test] []}, less [] []",
	} {
		m := newMockEngine(t, new(0))
		if got := m.run("run base " + flags + " -- true"); got.code != 0 {
			t.Fatalf("%s: %+v", flags, got)
		}
		m.locked(func() {
			policy := "default"
			if m.create.NetworkPolicy != nil {
				policy = fmt.Sprint(m.create.NetworkPolicy.Egress)
			}
			if got := fmt.Sprintf("%s, less %v %v", policy, m.create.NetworkDeny, m.create.Secrets); got != want {
				t.Errorf("%s: got %s, want %s", flags, got, want)
			}
		})
	}
}

func TestAMistakenNetworkChangesNothing(t *testing.T) {
	m := newMockEngine(t, nil)
	for line, want := range map[string]result{
		"create --net=":                  {code: 2, stderr: "open, packages or none"},
		"create --allow=":                {code: 2, stderr: "not a destination"},
		"create --policy=":               {code: 1, stderr: "cannot read --policy"},
		"create --policy a --policy b":   {code: 2, stderr: "only once"},
		"create --policy a --net none":   {code: 2, stderr: "cannot be used with"},
		"shell dev --net none":           {code: 125, stderr: "--net describes a new sandbox"},
		"net allow dev":                  {code: 2, stderr: "DEST is missing"},
		"net deny dev a.test b.test:all": {code: 2, stderr: "port"},
		"net set dev --deny a.test":      {code: 2, stderr: "space net deny"},
	} {
		if got := m.run(line); got.code != want.code || !strings.Contains(got.stderr, want.stderr) || m.history() != "" {
			t.Errorf("%s: got %+v after %q, want %+v", line, got, m.history(), want)
		}
	}
}

func TestNetAllowSaysWhenADenyRuleStillWins(t *testing.T) {
	m := newMockEngine(t, nil)
	m.Handle("POST "+sandboxURL+"/network:change", reply(engine.NetworkPolicy{Egress: engine.Egress{Deny: []engine.Destination{{WildcardDomain: "*.a.test"}}}}))
	got := m.run("net allow dev API.a.test b.test")
	if got.code != 0 || got.stdout != "" || strings.Count(got.stderr, "deny *.a.test still wins") != 1 ||
		strings.Contains(got.stderr, "may reach API") || !strings.Contains(got.stderr, "may reach b.test") {
		t.Errorf("got %+v", got)
	}
}

func TestNetLogEscapesTheGuestsText(t *testing.T) {
	m := newMockEngine(t, nil)
	m.Handle("GET "+sandboxURL+"/network/log", reply(engine.NetworkDecision{Action: engine.NetworkDeny, Host: "a\x1b[2J", Method: "GET", Path: "/\n\u202e\u009b"}))
	for _, line := range []string{"net log dev", "net log dev --json"} {
		got := m.run(line)
		if got.code != 0 || !strings.Contains(got.stdout, "[2J") || strings.ContainsAny(strings.TrimSuffix(got.stdout, "\n"), "\x1b\n\u202e\u009b") {
			t.Errorf("%s: got %q", line, got.stdout+got.stderr)
		}
	}
}
