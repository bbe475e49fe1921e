package cli

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/space/engine"
)

func TestABadSelectorAsksNothingOfTheEngine(t *testing.T) {
	m := newMockEngine(t, nil)
	for cmd := range listedCommands(freshRoot()) {
		if !strings.Contains(cmd.Use, "SANDBOX...") && cmd.CommandPath() != "space ls" {
			continue
		}
		for _, rest := range []string{"--label=", "-l =x", "-l a=b --label=", "-l a!=b", "-l a=b dev"} {
			if got := m.run(cmd.Name() + " " + rest); got.code != exitUsage || strings.Contains(got.stderr, "unknown") || m.history() != "" {
				t.Fatalf("%s %s: got %+v after %q", cmd.Name(), rest, got, m.history())
			}
		}
	}
}

func TestASelectorActsOnTheIDsThatMatched(t *testing.T) {
	m := newMockEngine(t, nil)
	m.Handle("POST "+sandboxURL+":pause", reply(m.deletion))
	if got := m.run("pause -l team=a&b -l urgent"); got != (result{stdout: "dev\n"}) {
		t.Errorf("got %+v", got)
	}
	if history := m.history(); !strings.HasPrefix(history, "GET /v1/sandboxes?label=team%3Da%26b&label=urgent&limit=1000, POST S:pause") {
		t.Errorf("asked %s", history)
	}
}

func TestASelectorThatMatchesNothingSaysSo(t *testing.T) {
	routes := http.NewServeMux()
	routes.Handle("GET /v1/sandboxes", page[engine.Sandbox]())
	routes.Handle("GET /v1/stats", page(engine.SandboxStats{ID: mockSandbox}))
	server := httptest.NewServer(routes)
	defer server.Close()
	m := &mockEngine{t: t, url: server.URL}
	for line, want := range map[string]result{
		"rm": {}, "suspend --json": {stdout: "[]\n"}, "update --idle 1h --json": {stdout: "[]\n"}, "stats --json": {stdout: "[]\n"},
		"wait --for deleted": {}, "wait": {code: 1},
	} {
		want.stderr = "No sandbox is labelled \"a=b\".\n"
		if got := m.run(line + " -l a=b"); got != want {
			t.Errorf("%s: got %+v, want %+v", line, got, want)
		}
	}
}
