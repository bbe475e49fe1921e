package cli

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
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
		for _, rest := range []string{"--label=", "-l =x", "-l ,", "-l a=b --label=", "-l a!=b", "-l a=b dev"} {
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

// The commands come from the tree, so a new one is covered without being named here.
func TestAnEmptyNameAsksNothingOfTheEngine(t *testing.T) {
	m := newMockEngine(t, nil)
	refused := func(args ...string) {
		t.Helper()
		cmd := m.space(args...)
		output, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() == 0 || !strings.Contains(string(output), "is empty") || m.history() != "" {
			t.Fatalf("%q: %s, after %q: %s", args, cmd.ProcessState, m.history(), output)
		}
	}
	object := regexp.MustCompile(`^\[?(SANDBOX|PROCESS|SNAPSHOT|VOLUME|TEMPLATE|BUILD|NODE|ORG|ID)\b`)
	for cmd := range listedCommands(freshRoot()) {
		path := strings.Fields(cmd.CommandPath())[1:]
		usage, _, _ := strings.Cut(cmd.Use, " [flags]")
		usage, _, _ = strings.Cut(usage, " [--")
		usage, _, _ = strings.Cut(usage, " -")
		names := strings.Fields(usage)[1:]
		for i, name := range names {
			if object.MatchString(name) {
				args := slices.Repeat([]string{"1"}, len(names))
				args[i] = ""
				refused(slices.Concat(path, args)...)
			}
		}
	}
	refused("secret", "audit", "")
	refused("secret", "audit", "--sandbox=")
	refused("secret", "rm", "KEY", "--scope=")
	refused("events", "--sandbox=")
	refused("wait", "dev", "--process=")
	refused("create", "--from-snapshot=")
	refused("run", "base", "--from-snapshot=", "--", "true")
	refused("exec", "dev", "--user=", "--", "true")
	refused("shell", "--template=")
	refused("token", "create", "--org=")
}
