//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

const (
	prompt     = "$ "
	ctrlC      = "\x03"
	ctrlZ      = "\x1a"
	detachKeys = "\x10\x11"
)

func openShell(t *testing.T, args ...string) *h.Terminal {
	t.Helper()
	shell := space.Terminal(t, append([]string{"shell"}, args...)...)
	shell.Expect(prompt)
	return shell
}

// ask runs a line, and waits for its answer and the next prompt. The answer must not be a part of the line.
func ask(shell *h.Terminal, line, answer string) {
	shell.Type(line + "\r")
	shell.Expect(answer)
	shell.Expect(prompt)
}

func TestThrowawayShell(t *testing.T) {
	quick(t)
	label := "--label=shell=" + unique("s")
	shell := openShell(t, label)
	h.Equal(t, "raw mode", shell.Raw(), true)
	ask(shell, "stty size", "24 80")
	shell.Resize(132, 43)
	ask(shell, `until [ "$(stty size)" != "24 80" ]; do sleep 0.1; done; stty size`, "43 132")
	ask(shell, "echo "+strings.Repeat("x", 6000)+" | wc -c", "6001")
	shell.Type("exit 3\r")
	h.Equal(t, "exit code", shell.Wait().Code, 3)
	h.Eventually(t, "the sandbox is gone", func() bool { return space.Must(t, "ls", "-q", label) == "" })
}

func TestShellJobControl(t *testing.T) {
	quick(t)
	box := space.Create(t)
	shell := openShell(t, box.ID)
	const inForeground = `ps -o stat= -C cat | grep -q 'S+'`
	shell.Type("cat\r")
	box.Await(inForeground)
	shell.Type(ctrlZ)
	shell.Expect("Stopped")
	shell.Expect(prompt)
	shell.Type("fg\r")
	box.Await(inForeground)
	shell.Type(ctrlC)
	shell.Expect(prompt)
	ask(shell, "echo code=$?", "code=130")
}

func TestFullScreenEditor(t *testing.T) {
	long(t)
	box := space.Create(t)
	editor := space.Terminal(t, "exec", box.ID, "-it", "--", "nano", "note")
	editor.Expect("\x1b[?1049h")
	editor.Expect("Exit")
	editor.Type("hello\x13") // Ctrl-S saves, unless flow control takes it
	editor.Expect("Wrote")
	editor.Type("\x18")
	editor.Expect("\x1b[?1049l")
	editor.Wait().OK()
	h.Equal(t, "the file", box.Sh("cat note"), "hello")
}

func TestDetachedShellsAreAsTheyWereLeft(t *testing.T) {
	long(t)
	box := space.Create(t)
	processes := map[string]string{}
	for _, dir := range []string{"/etc", "/tmp", "/usr"} {
		shell := openShell(t, box.ID)
		ask(shell, fmt.Sprintf("cd %s; mark=%[1]s; echo $((6*7))", dir), "42")
		shell.Type(detachKeys)
		processes[dir] = regexp.MustCompile(`proc_[\w-]+`).FindString(shell.Wait().OK())
	}
	for dir, process := range processes {
		shell := space.Terminal(t, "attach", box.ID, process)
		shell.Expect("mark=" + dir)
		ask(shell, `echo "<$PWD $mark>"`, "<"+dir+" "+dir+">")
		shell.Type("exit\r")
		shell.Wait().OK()
	}
}

func TestTerminalIsRestoredAfterAKill(t *testing.T) {
	long(t)
	for name, kill := range map[string]func(*testing.T, h.Sandbox, *h.Terminal){
		"of the client": func(_ *testing.T, _ h.Sandbox, term *h.Terminal) { term.Signal(syscall.SIGTERM) },
		"of the program": func(t *testing.T, box h.Sandbox, _ *h.Terminal) {
			space.Must(t, "kill", box.ID, string(box.Processes()[0].ID))
		},
		"of the sandbox": func(t *testing.T, box h.Sandbox, _ *h.Terminal) { space.Must(t, "rm", box.ID) },
	} {
		t.Run(name, func(t *testing.T) {
			box := space.Create(t)
			term := space.Terminal(t, "exec", box.ID, "-it", "--", "sh", "-c", `printf '\033[?1049h\033[?25lready'; exec sleep 3000`)
			term.Expect("ready")
			kill(t, box, term)
			result := term.Wait()
			h.Contains(t, result.Stdout, "\x1b[?1049l", "\x1b[?25h")
			if result.Code < 125 {
				t.Errorf("it does not report the kill: %s", result)
			}
		})
	}
}

// A program that sends no query cannot stall for the answer.
func TestNoEscapeCodesOnASilentTerminal(t *testing.T) {
	quick(t)
	box := space.Create(t)
	space.Terminal(t, "exec", box.ID, "-it", "--", "echo", "hi").Wait().Is(0, "hi\r\n", "")
	space.Terminal(t, "exec", box.ID, "--", "echo", "hi").Wait().Is(0, "hi\r\n", "")
	colours := regexp.MustCompile("\x1b\\[[0-9;]*m")
	for _, command := range []string{"version", "ls", "status", "--help"} {
		if screen := space.Terminal(t, command).Wait().OK(); strings.Contains(colours.ReplaceAllString(screen, ""), "\x1b") {
			t.Errorf("space %s wrote %q", command, screen)
		}
	}
}
