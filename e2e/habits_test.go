//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

func TestDockersCommandsWork(t *testing.T) {
	long(t)
	image := unique("habit")
	space.Pipe(t, "FROM base\nCMD [\"echo\", \"default\"]\n", "build", "-", "-t", image).OK()
	h.Contains(t, space.Must(t, "images"), image)
	space.Run(t, "run", "--rm", image).Is(0, "default\n", "")
	space.Run(t, "run", "--rm", "--entrypoint", "printf", image, "%s-", "a", "b").Is(0, "a-b-", "")

	box := space.Create(t, image)
	name := box.Inspect().Label()
	if !regexp.MustCompile(`^[a-z]+-[a-z]+(-\d+)?$`).MatchString(name) {
		t.Errorf("the sandbox is named %q", name)
	}
	h.Contains(t, space.Must(t, "ps", "-a"), name)
	space.Must(t, "stop", name)
	box.Is(engine.StateSuspended)
	space.Must(t, "start", name)
	box.Is(engine.StateRunning)
	space.Run(t, "rename", space.Create(t).ID, name).Fails(1, "already exists")
	space.Must(t, "rmi", image)
}

func TestRmWithDetachDeletesTheSandboxWhenItsCommandEnds(t *testing.T) {
	long(t)
	box := space.Adopt(t, space.Must(t, "run", "-d", "--rm", "--", "sh", "-c", "until [ -e /tmp/done ]; do sleep 0.2; done"))
	child := box.Fork()[0]
	child.Sh("touch /tmp/done")
	h.Eventually(t, "the fork's command ends", func() bool { return child.Do("ps", "-q") == "" })
	box.Sh("touch /tmp/done")
	h.Eventually(t, "the sandbox is deleted", func() bool { return !strings.Contains(space.Must(t, "ls", "-q"), box.ID) })
	child.Is(engine.StateRunning)
}

func TestATerminalCommandEndsWithItsInput(t *testing.T) {
	quick(t)
	box := space.Create(t)
	space.Run(t, "exec", "-it", box.ID, "bash").OK()
	h.Contains(t, space.Pipe(t, "sleep 1; echo $((6 * 7))", "exec", "-it", box.ID, "bash").OK(), "42")
	h.Contains(t, space.Pipe(t, "print(6 * 7)\n", "exec", "-it", box.ID, "python3").OK(), "42")
}

func TestAttachReturnsToTheLastShellAndLogsAreLabelled(t *testing.T) {
	long(t)
	box := space.Create(t)
	space.Run(t, "attach", box.ID).Fails(1, "space shell")
	term := space.Terminal(t, "shell", box.ID)
	term.Type("mark=$((6 * 7)); echo set$mark\r")
	term.Expect("set42")
	term.Type("\x10\x11")
	term.Wait().OK()
	box.Spawn("echo one; echo two; sleep 999")

	term = space.Terminal(t, "attach", box.ID)
	term.Type("echo still$mark; exit\r")
	term.Expect("still42")
	term.Wait().OK()
	labelled := space.Terminal(t, "logs", box.ID).Wait().OK()
	if !regexp.MustCompile(`(?s)shell \d+ \|.*sh \d+ \|\S* two`).MatchString(labelled) {
		t.Errorf("on a terminal: %q", labelled)
	}
	h.Contains(t, box.Do("logs"), "one\ntwo")
}
