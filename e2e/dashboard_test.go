//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// dashboardOn opens the dashboard with a filter, so that no key can reach the sandbox of another test.
func dashboardOn(t *testing.T, name string) *h.Screen {
	t.Helper()
	screen := space.Screen(t)
	screen.Shows("NAME", "STATE")
	screen.Type("/" + name + "\r")
	screen.Shows("/" + name)
	return screen
}

func TestDashboardManagesASandbox(t *testing.T) {
	quick(t)
	bystander, name := space.Create(t), unique("dash")
	screen := dashboardOn(t, name)

	screen.Type("n")
	screen.Shows("New sandbox")
	box := space.Adopt(t, name)
	const toNetwork, lastChoice = "\t\t\t\t\t", "\x1b[D" // Left wraps around
	screen.Type(name + toNetwork + lastChoice)
	screen.Shows("Network", "‹ none ›")
	screen.Type("\r")
	screen.Shows(name, "● running")

	const fetch = "curl -s -o /dev/null -w 'status %{http_code}\\n' http://refused.invalid/"
	screen.Type("s")
	screen.Shows("$") // the prompt
	screen.Type("echo answer $((6*7)); " + fetch + "\r")
	screen.Shows("answer 42")
	screen.Shows("status 403")
	screen.Type(detachKeys)
	screen.Shows("Detached")
	processes := box.Processes()
	if len(processes) != 1 || processes[0].State != engine.ProcessRunning {
		t.Fatalf("want one running shell, got %+v", processes)
	}

	screen.Type("s")
	screen.Lacks("Sandboxes")
	screen.Type("echo again $((6*7))\r")
	screen.Shows("again 42")
	h.Equal(t, "how often the shell's history is shown", strings.Count(screen.Text(), "answer 42"), 1)
	screen.Type(detachKeys)
	screen.Shows("Sandboxes")

	screen.Lacks("answer 42")
	screen.Type("l")
	screen.Shows("answer 42")
	screen.Type("2")
	screen.Shows("login shell", "running")

	screen.Type("1z")
	screen.Shows(name, "○ suspended")
	box.Is(engine.StateSuspended)
	screen.Type("w")
	screen.Shows(name, "● running")
	h.Equal(t, "the shell after its sleep", box.Processes()[0].State, engine.ProcessRunning)

	screen.Resize(132, 43)
	screen.Type("5")
	screen.Shows("deny", "refused.invalid:80")
	screen.Type("a")
	screen.Shows("may reach refused.invalid")
	// The lookup now reaches the resolver, which reports an unknown name, or fails if the host has no network.
	const noSuchName = 6
	if fetched := box.Start(fetch).Wait(); fetched.Code != noSuchName {
		fetched.Is(0, "status 502\n", "")
	}

	screen.Type("1d")
	screen.Shows("Delete " + name + "?")
	screen.Type("y")
	screen.Shows("Deleted " + name)
	screen.Lacks(name, "base")
	space.Run(t, "inspect", name).Fails(1, name)
	bystander.Is(engine.StateRunning)
	screen.Type("q")
	screen.Wait().OK()
}

// hostMock serves on the host's loopback, and returns where a sandbox in direct mode finds it.
func hostMock(t *testing.T) string {
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "from the host") }))
	t.Cleanup(mock.Close)
	return fmt.Sprintf("%s:%d", engine.HostName, mock.Listener.Addr().(*net.TCPAddr).Port)
}

func TestDashboardWorksOnAProject(t *testing.T) {
	quick(t)
	host, name, secret := newWorkspaceDir(t, "echo old >page"), unique("dash"), strings.ToUpper(strings.ReplaceAll(unique("key"), "-", "_"))
	screen := dashboardOn(t, name)
	screen.Type("6n")
	screen.Shows("Store a secret")
	screen.Type(secret + "\thunter2hunter2\tapi.example.com")
	screen.Shows("Value", "••••")
	screen.Lacks("hunter2")
	screen.Type("\r")
	screen.Shows("Stored " + secret)

	screen.Type("4/base:latest\r")
	screen.Shows("s sandbox")
	screen.Type("s")
	screen.Shows("Template", "base:latest")
	box := space.Adopt(t, name)
	screen.Type(name + "\t\t\t\t\t\t" + host.dir + "\t" + secret + "\tGREETING='a b'\t0:8000\r")
	screen.Shows("Created " + name)
	screen.Shows("->8000")
	h.Equal(t, "the sandbox", box.Sh(`echo "$GREETING" ${`+secret+`:+set}; cat page; printf 'new\033[2J\n' >page`), "a b set\nold")

	screen.Type("v")
	screen.Shows(`+new\x1b[2J`)
	screen.Type("a")
	screen.Shows("Apply this to")
	screen.Type("y\r")
	screen.Shows("Press Enter")
	screen.Type("\r")
	screen.Shows(name, "● running")
	h.Contains(t, host.sh("cat page; echo local >page"), "new")
	screen.Type("S")
	screen.Shows("Sent 1 change")
	box.Spawn("exec python -m http.server 8001")
	screen.Type("P0:8001\r")
	screen.Shows("Forwarded from localhost")
	for _, port := range factsOf(t, box).Ports {
		if port.Sandbox == 8001 {
			awaitPage(t, port.Local, "page", "local")
		}
	}
	h.Equal(t, "the ports", len(factsOf(t, box).Ports), 2)

	screen.Type("6/" + secret + "\rd")
	screen.Shows("Delete " + secret)
	screen.Type("y")
	screen.Shows("Deleted " + secret)
}

func TestDashboardOpensOnePortOfTheHost(t *testing.T) {
	direct(t)
	name, place := unique("dash"), hostMock(t)
	box := space.Create(t, "--name", name, "--net", "none")
	h.Equal(t, "it is reached at first", strings.Contains(box.Start("curl -s "+place).Wait().Stdout, "from the host"), false)

	screen := dashboardOn(t, name)
	screen.Shows(name, "● running")
	screen.Type("5")
	screen.Shows("deny", place)
	screen.Type("a")
	screen.Shows("may reach " + place)
	h.Equal(t, "the mock's answer", box.Sh("curl -s "+place), "from the host")

	screen.Type("d")
	screen.Shows("may not reach " + place)
	h.Equal(t, "it is reached when denied", strings.Contains(box.Start("curl -s "+place).Wait().Stdout, "from the host"), false)
	screen.Type("a")
	screen.Shows("may reach " + place)
	h.Equal(t, "the mock's answer when allowed again", box.Sh("curl -s "+place), "from the host")
}

func TestDashboardShowsAGuestsEscapesAsText(t *testing.T) {
	direct(t)
	// These escape sequences set the title and the clipboard, move the cursor, query its position, and set the title in
	// the 8-bit form.
	escapes := []string{"\x1b]0;retitled\a", "\x1b]52;c;Y29waWVk\a", "\x1b[77;77H", "\x1b[6n", "\u009d2;retitled\u009c"}
	var printed, path string
	for _, b := range []byte(strings.Join(escapes, "")) {
		printed, path = printed+fmt.Sprintf(`\%03o`, b), path+fmt.Sprintf("%%%02x", b)
	}
	name, place := unique("dash"), hostMock(t)
	// A rule with a path makes the gateway check, and therefore log, each request's path.
	box := space.Create(t, "--name", name, "--allow", place+"/open", "--label", "note=界面")
	process := box.Spawn(fmt.Sprintf(`printf 'before%s\nafter\n'; curl -s -o /dev/null %s/%s`, printed, place, path))
	h.Contains(t, box.Do("logs", process, "-f"), escapes...)

	screen := dashboardOn(t, name)
	screen.Resize(200, 60)
	screen.Shows(name, "● running", "界面")
	screen.Type("l")
	screen.Shows("│ before")
	screen.Shows("│ after")
	screen.Type("2")
	screen.Shows("printf")
	screen.Type("5")
	screen.Shows("deny", place, "retitled")
	screen.Type("q")
	netLog := space.Terminal(t, "net", "log", name).Wait().OK()
	h.Contains(t, netLog, "retitled")
	for where, written := range map[string]string{"the dashboard": screen.Wait().OK(), "net log": netLog} {
		for _, escape := range append(escapes, "\x1b]", "\a", "\u009d") {
			if strings.Contains(written, escape) {
				t.Errorf("%s wrote %q", where, escape)
			}
		}
	}
}

func TestDashboardBringsAnEngineUpAndOutlivesIt(t *testing.T) {
	h.Long(t)
	direct(t)
	own := suite.OwnEngine(t, "dashboard")
	host := own.Host(t)
	own.Up(t) // The home keeps this mode, where a new one might choose Kind.
	own.Must(t, "down")

	screen := own.Screen(t)
	screen.Shows("The engine is not running")
	screen.Shows("This host", "can run sandboxes")
	screen.Type("u")
	screen.Shows("healthy")
	screen.Shows("No sandboxes yet")
	survivor := own.Create(t, "--name", "survivor", "-p", "0:8000")
	screen.Shows("survivor", "● running")
	survivor.Spawn("cd /tmp; echo up >page; exec python -m http.server")

	host.Kill(host.EnginePID())
	screen.Shows("The engine is away")
	screen.Shows("survivor")
	screen.Type("p")
	screen.Shows("✗", "pause survivor")
	own.Up(t)
	screen.Shows("healthy")
	screen.Lacks("The engine is away")
	awaitPage(t, factsOf(t, survivor).Ports[0].Local, "page", "up")
	screen.Type("p")
	screen.Shows("survivor", "◐ paused")
	screen.Type(ctrlC)
	screen.Wait().OK()
}

// terminalQuery matches what a terminal would answer: a request for its identity, cursor, size, modes, colours or
// capabilities.
var terminalQuery = regexp.MustCompile(`\x1b(\[[>=?]?[0-9;]*(c|n|t|\$p)|\[\?u|\[>0?q|\][0-9;]+\?|P[+$]q)`)

// Unless it is prevented, Bubble Tea queries the terminal's background colour on import, and waits 5 s for the answer.
func TestDashboardAndItsLibrariesAskTheTerminalNothing(t *testing.T) {
	quick(t)
	space.Create(t)
	for _, command := range []string{"stats", "doctor", "template ls", "completion bash", "no-such-command"} {
		h.Equal(t, "the query of "+command, terminalQuery.FindString(space.Terminal(t, strings.Fields(command)...).Wait().Stdout), "")
	}
	screen := space.Screen(t)
	screen.Shows("NAME", "STATE")
	screen.Type("q")
	h.Equal(t, "the query of the dashboard", terminalQuery.FindString(screen.Wait().OK()), "")

	piped := space.Must(t)
	h.Contains(t, piped, "Usage:")
	h.Equal(t, "escape codes in a pipe", strings.Contains(piped, "\x1b"), false)
}
