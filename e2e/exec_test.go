//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func TestRunPrintsTheGuestsKernelAndDeletesItsSandbox(t *testing.T) {
	quick(t)
	label := unique("run")
	space.Run(t, "run", "--label", label+"=1", "--", "uname", "-r").Is(0, space.Status(t).Kernel+"\n", "")
	h.Eventually(t, "the sandbox is gone", func() bool { return space.Must(t, "ls", "-q", "--label", label+"=1") == "" })
}

func TestBaseTemplate(t *testing.T) {
	quick(t)
	box := space.Create(t, "seed")
	h.Equal(t, "the account", box.Sh(`echo $(id -un) $HOME $PWD $(sudo -n id -u)`), "user /home/user /home/user 0")
	h.Equal(t, "python", box.Sh(`python -c 'print(6 * 7)'`), "42")
	box.Sh(`for tool in bash python3 pip git curl; do command -v $tool; done; test -s /etc/ssl/certs/ca-certificates.crt`)
}

func TestCommandsDoNotInheritTheAgentsCoarseTimers(t *testing.T) {
	quick(t)
	box := space.Create(t)
	h.Equal(t, "the agent's coarsest slack", box.Sh(`cd /proc/1/task; for id in *; do sudo cat /proc/$id/timerslack_ns; done | sort -n | tail -1`), "5000000")
	for range 5 {
		h.Equal(t, "a command's slack", box.Sh(`cat /proc/self/timerslack_ns`), "50000")
	}
}

func TestExitCodesAndStreams(t *testing.T) {
	quick(t)
	box := space.Create(t)
	run := func(args ...string) h.Result { return space.Run(t, append([]string{"exec", box.ID}, args...)...) }
	run("--", "sh", "-c", `printf 'o\0\r\n\377'; printf e >&2; exit 7`).Is(7, "o\x00\r\n\xff", "e")
	run("--", "printf", "%s|", "$HOME", "a b", "", "*").Is(0, "$HOME|a b||*|", "")
	run("--", "sh", "-c", "kill -TERM $$").Is(143, "", "")
	run("--", "no-such-program").Fails(127, "no-such-program")
	run("-d", "--", "no-such-program").Fails(127, "no-such-program")
	run("--", "/etc/passwd").Fails(126, "/etc/passwd")
	run("--timeout", "1s", "--", "sh", "-c", "sleep 3000 & sleep 3000").Fails(124, "timeout")
	box.Await("! pgrep -f '^sleep 3000'")
	space.Run(t, "exec", "no-such-sandbox", "--", "true").Fails(125, "no-such-sandbox", "space ls")
	space.Run(t, "inspect", "no-such-sandbox").Fails(1, "no-such-sandbox", "space ls")
	space.Run(t, "ls", "--no-such-flag").Fails(2, "--no-such-flag")
}

func TestEnvironmentUserAndDirectory(t *testing.T) {
	long(t)
	file := filepath.Join(t.TempDir(), ".env")
	h.Check(t, os.WriteFile(file, []byte("\ufeffA=file\r\nB=file\r\n"), 0o600))
	box := space.Create(t, "--env-file", file, "-e", "C=x y")
	space.Run(t, "exec", box.ID, "-e", "B=exec", "-u", "root", "-w", "/etc", "--", "sh", "-c", `echo "$A,$B,$C,$(id -u),$PWD"`).
		Is(0, "file,exec,x y,0,/etc\n", "")
}

func TestSignalsArePassedOn(t *testing.T) {
	long(t)
	box := space.Create(t)
	for name, signal := range map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "USR1": syscall.SIGUSR1} {
		exec := box.Start(fmt.Sprintf(`trap 'echo %[1]s; exit 9' %[1]s; echo ready; while :; do sleep 1; done 2>/dev/null`, name))
		exec.Expect("ready\n")
		exec.Signal(signal)
		exec.Wait().Is(9, "ready\n"+name+"\n", "")
	}
}

func TestRandomBytesPassThroughCat(t *testing.T) {
	quick(t)
	size := 100_000_000
	if testing.Short() {
		size /= 20
	}
	data := randomBytes(size)
	space.Pipe(t, data, "exec", space.Create(t).ID, "-i", "--", "cat").Is(0, data, "")
}

func TestStdinIsAtItsEndUnlessAskedFor(t *testing.T) {
	quick(t)
	space.Pipe(t, "unread", "run", "--", "sh", "-c", "cat; echo done").Is(0, "done\n", "")
}

func TestBackgroundCommandWaitsForInput(t *testing.T) {
	quick(t)
	box := space.Create(t)
	process := box.Spawn("echo waiting; read x; echo $x", "-i")
	h.Eventually(t, "it waits", func() bool { return space.Must(t, "logs", box.ID, process) == "waiting" })
	space.Pipe(t, "later\n", "attach", box.ID, process).Is(0, "waiting\nlater\n", "")
	space.Run(t, "logs", box.ID, process, "--tail", "1").Is(0, "later\n", "")
}

func TestKillLeavesNoChildren(t *testing.T) {
	quick(t)
	box := space.Create(t)
	process := box.Spawn("sleep 300 & sleep 300 & wait")
	box.Await(`[ "$(pgrep -cf '^sleep 300')" = 2 ]`)
	h.Equal(t, "the first process", string(box.Processes()[0].ID), process)
	space.Run(t, "kill", box.ID, process).Is(0, "", "")
	space.Run(t, "attach", box.ID, process).Is(137, "", "")
	box.Await("! pgrep -f '^sleep 300'")
	h.Equal(t, "live processes", len(box.Processes()), 0)
}

func TestExecReturnsThoughADaemonHoldsItsStdout(t *testing.T) {
	quick(t)
	box := space.Create(t)
	box.Start("sleep 3000 & echo started").Wait().Is(0, "started\n", "")
	box.Await("pgrep -f '^sleep 3000'")
}

// flood prints far more than the buffers between a process and a reader hold.
const (
	floodBytes = 40_000_000
	flood      = "head -c 40000000 /dev/zero"
)

func TestStalledFollowerHoldsUpNobody(t *testing.T) {
	long(t)
	box := space.Create(t)
	ctx, sdk := space.SDK(t)
	id := engine.SandboxID(box.ID)
	owner, err := sdk.Exec(ctx, id, engine.CreateCommand{Command: []string{"sh", "-c", "read go; " + flood}, Stdin: true})
	h.Check(t, err)
	defer owner.Close()
	_, err = owner.Next()
	h.Check(t, err)
	stalled, err := sdk.Attach(ctx, id, owner.ProcessID(), client.AttachOptions{})
	h.Check(t, err)
	defer stalled.Close()
	_, err = stalled.Next()
	h.Check(t, err)
	h.Check(t, owner.Stdin().Close())
	var output strings.Builder
	exit, err := owner.Copy(&output, nil)
	h.Check(t, err)
	h.Equal(t, "exit code and bytes", []int{exit.Code, output.Len()}, []int{0, floodBytes})
}

func TestStalledOwnerHoldsUpItsProcessAndLosesNothing(t *testing.T) {
	long(t)
	// In Kind, Docker's port proxy is one more hop, and the kernel may buffer 36 MB for each.
	const size = 3 * floodBytes
	box := space.Create(t)
	ctx, sdk := space.SDK(t)
	owner, err := sdk.Exec(ctx, engine.SandboxID(box.ID), engine.CreateCommand{Command: strings.Fields(fmt.Sprintf("head -c %d /dev/zero", size))})
	h.Check(t, err)
	defer owner.Close()
	_, err = owner.Next()
	h.Check(t, err)
	box.Await(`io=/proc/$(pgrep -x head)/io; before=$(cat $io) && sleep 1 && [ "$before" = "$(cat $io)" ]`)
	var output strings.Builder
	exit, err := owner.Copy(&output, nil)
	h.Check(t, err)
	h.Equal(t, "exit code and bytes", []int{exit.Code, output.Len()}, []int{0, size})
}

func TestCharacterSplitAcrossReadsStaysWhole(t *testing.T) {
	long(t)
	box := space.Create(t)
	const script = `printf '<\342\202'; sleep 1; printf '\254>'`
	process := box.Spawn(script)
	box.Start(script).Wait().Is(0, "<€>", "")
	space.Run(t, "logs", box.ID, process, "-f").Is(0, "<€>", "")
	var text string
	for line := range strings.Lines(space.Must(t, "logs", box.ID, process, "--json")) {
		text += h.Decode[struct{ Text string }](t, line).Text
	}
	h.Equal(t, "the text of logs --json", text, "<€>")
	space.Terminal(t, "exec", box.ID, "-it", "--", "sh", "-c", script).Expect("<€>")
}
