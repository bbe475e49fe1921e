package guest

import (
	"crypto/md5"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/pages"
	"example.com/space/engine/internal/guestapi"
)

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestStreamsAndExit(t *testing.T) {
	a := newAgent(t)
	r := a.run(shell("cat; echo done >/dev/stdout; echo bad >/dev/stderr; exit 3"))
	r.want(3, engine.ExitExited, "done\n")
	if r.stderr.String() != "bad\n" || r.PID() == 0 {
		t.Fatalf("stderr %q, pid %d", r.stderr.String(), r.PID())
	}
	a.run(shell("kill -TERM $$")).want(143, engine.ExitSignaled, "")
}

func TestUserEnvironmentAndLookup(t *testing.T) {
	a := newAgent(t)
	check(t, os.MkdirAll(a.workdir+"/sub/bin", 0o755))
	check(t, os.WriteFile(a.workdir+"/sub/bin/tool", []byte("#!/bin/sh\necho $USER $SHELL $A; pwd\n"), 0o755))
	command := engine.CreateCommand{Command: []string{"tool"}, Cwd: "sub", Env: map[string]string{"PATH": "bin", "A": "x=y", "SHELL": "/mine"}}
	a.run(command).want(0, engine.ExitExited, "user /mine x=y\n"+a.workdir+"/sub\n")
	if os.Getuid() != 0 {
		t.Skip("changing user needs root")
	}
	command = shell("id -u; id -G")
	a.run(command).want(0, engine.ExitExited, "54321\n54322 54323\n")
	command.User = "777:extra"
	a.run(command).want(0, engine.ExitExited, "777\n54323\n")
}

func TestFailureToStart(t *testing.T) {
	a := newAgent(t)
	check(t, os.WriteFile(a.workdir+"/plain", nil, 0o644))
	check(t, os.WriteFile(a.workdir+"/crlf", []byte("#!/bin/sh\r\n"), 0o755))
	for _, c := range []struct {
		program, cwd, user string
		code               int
		message            string
	}{
		{"nope", "", "", 127, "command not found"},
		{"ls -l", "", "", 127, "sh -c"},
		{"./nope\x1b", "", "", 127, `./nope\x1b: no such file`},
		{"./crlf", "", "", 127, "line ending"},
		{"./plain", "", "", 126, "permission denied"},
		{"/", "", "", 126, "is a directory"},
		{"true", "gone", "", 126, "working directory"},
		{"true", "", "nobody-here", 126, "no user"},
	} {
		r := a.run(engine.CreateCommand{Command: []string{c.program}, Cwd: c.cwd, User: c.user})
		if r.PID() != 0 || r.exit.Code != c.code || !strings.Contains(r.exit.Message, c.message) {
			t.Errorf("%+v: pid %d, %+v", c, r.PID(), r.exit)
		}
		if (r.exit.Reason == engine.ReasonNoUser) != (c.user != "") {
			t.Errorf("%+v has the reason %q", c, r.exit.Reason)
		}
	}
}

func awaitDeath(t *testing.T, pids string) {
	for pid := range strings.FieldsSeq(pids) {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			if status, err := os.ReadFile("/proc/" + pid + "/stat"); err != nil || strings.Contains(string(status), ") Z ") {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("process %s lives on", pid)
			}
		}
	}
}

func TestSignalsLeaveNoChild(t *testing.T) {
	a := newAgent(t)
	for signal, setup := range map[engine.Signal]string{15: "", engine.SignalKill: "set -m;"} {
		r := a.start(engine.CreateCommand{Command: []string{"bash", "-c", setup + `sleep 300 & a=$!; sleep 300 & echo $a $!; wait`}})
		r.await("\n")
		check(t, a.Signal(t.Context(), r.id, signal))
		r.want(128+int(signal), engine.ExitSignaled, r.stdout.String())
		awaitDeath(t, r.stdout.String())
	}
}

func TestTimeout(t *testing.T) {
	command := shell("sleep 300")
	command.Timeout = engine.Duration(50 * time.Millisecond)
	newAgent(t).run(command).want(124, engine.ExitTimedOut, "")
}

func TestOutputJustAfterTheExitIsDelivered(t *testing.T) {
	a := newAgent(t)
	a.run(engine.CreateCommand{Command: []string{"bash", "-c", "exec > >(tee log) 2>&1; echo one; echo two"}}).
		want(0, engine.ExitExited, "one\ntwo\n")

	// The writer starts only once the command has gone.
	late := shell(`trap '' HUP; (while kill -0 $$ 2>/dev/null; do :; done; printf late) & exit 3`)
	for _, late.PTY = range []*engine.TerminalSize{nil, {Cols: 80, Rows: 24}} {
		r := a.run(late)
		if r.want(3, engine.ExitExited, "late"); r.OutputOpen() {
			t.Error("the output is still open")
		}
	}
}

func TestASlowReaderCostsNoOutputAfterTheExit(t *testing.T) {
	const size = 2 * guestapi.OutputWindow
	r := newAgent(t).start(shell(fmt.Sprintf("head -c %d /dev/zero &", size)))
	time.Sleep(3 * time.Second) // longer than the grace period
	if r.wait(); r.stdout.Len() != size {
		t.Fatalf("got %d of %d bytes", r.stdout.Len(), size)
	}
}

const awaitFile = "for i in $(seq 3000); do test -e %s && break; sleep 0.02; done"

// startDaemon runs a command that leaves a daemon behind, which writes size bytes once the file "go" exists.
func (a *agent) startDaemon(size int) *running {
	r := a.run(shell(fmt.Sprintf("("+awaitFile+"; head -c %d /dev/zero && touch survived) & echo started", "go", size)))
	if r.want(0, engine.ExitExited, "started\n"); !r.OutputOpen() {
		a.t.Fatal("the output is closed")
	}
	r.stdout.Reset()
	r.exit = nil
	return r
}

func (a *agent) awaitDaemon() {
	a.run(shell(fmt.Sprintf("touch go; "+awaitFile+"; ls survived", "survived"))).want(0, engine.ExitExited, "survived\n")
}

func TestADaemonsOutputFollowsTheExit(t *testing.T) {
	t.Parallel()
	const size = 3 * guestapi.OutputWindow
	a := newAgent(t)
	r := a.startDaemon(size)
	r.Output = must(a.Attach(t.Context(), r.id, r.last))(t)
	if r.wait(); !r.OutputOpen() {
		t.Fatal("a new attachment was not told of the exit")
	}
	a.write("go", 0, "")
	r.exit = nil
	if r.wait(); r.stdout.Len() != size || r.OutputOpen() {
		t.Fatalf("got %d of %d bytes, and the output is open: %v", r.stdout.Len(), size, r.OutputOpen())
	}
}

func TestADaemonThatNobodyReadsNeitherBlocksNorBreaks(t *testing.T) {
	t.Parallel()
	const size = 3 * guestapi.OutputWindow
	a := newAgent(t)
	check(t, a.startDaemon(size).Finish())
	a.awaitDaemon()

	a = newAgent(t)
	r := a.startDaemon(size)
	check(t, r.Close())
	a.awaitDaemon()
	for r.Output = must(a.Attach(t.Context(), r.id, r.last))(t); r.exit == nil || r.OutputOpen(); {
		r.step()
	}
	if r.stdout.Len() < guestapi.OutputWindow/2 || !strings.Contains(r.stderr.String(), "were dropped") {
		t.Fatalf("got %d bytes and %q", r.stdout.Len(), r.stderr.String())
	}
}

func TestBulkDataSurvivesReattachment(t *testing.T) {
	a, data := newAgent(t), randomBytes(3*guestapi.OutputWindow)
	r := a.start(engine.CreateCommand{Command: []string{"cat"}, Stdin: true})
	input := a.input(r, "writer")
	fed := make(chan error, 1)
	go func() {
		var seq engine.Seq
		for piece := range slices.Chunk(data, 300_001) {
			if seq++; input.Write(seq, piece) != nil {
				break
			}
		}
		fed <- input.CloseStdin()
	}()
	for steps := 1; r.exit == nil; steps++ {
		if r.step(); steps%40 == 0 {
			r.Output = must(a.Attach(t.Context(), r.id, r.last))(t)
		}
	}
	check(t, <-fed)
	r.want(0, engine.ExitExited, string(data))
}

func TestStartIsRepeatableUntilFinish(t *testing.T) {
	a, ctx := newAgent(t), t.Context()
	command := shell("echo ran >>log; cat log")
	first := a.run(command)
	spec := guestapi.ProcessSpec{ID: first.id, CreateCommand: command}
	again := &running{Output: must(a.Start(ctx, spec))(t), t: t}
	again.want(0, engine.ExitExited, "ran\n")
	_, err := a.Attach(ctx, first.id, 99)
	wantCode(t, err, engine.CodeInvalidRequest)

	check(t, again.Finish())
	// Finish has no answer, so its effect is awaited.
	for engine.CodeOf(err) == engine.CodeInvalidRequest {
		time.Sleep(time.Millisecond)
		_, err = a.Attach(ctx, first.id, 99)
	}
	_, err = a.Start(ctx, spec)
	wantCode(t, err, engine.CodeConflict)
	check(t, a.Signal(ctx, first.id, 15))
	check(t, a.input(first, "").Write(1, []byte("late")))
	wantCode(t, a.Signal(ctx, engine.NewProcessID(), 15), engine.CodeNotFound)
}

func TestInputIsDeduplicatedAndOrdered(t *testing.T) {
	a := newAgent(t)
	r := a.start(engine.CreateCommand{Command: []string{"cat"}, Stdin: true})
	check(t, a.input(r, "a").Write(1, []byte("1")))
	again, unnamed := a.input(r, "a"), a.input(r, "")
	check(t, again.Write(1, []byte("repeat")))
	check(t, again.Write(2, []byte("2")))
	check(t, unnamed.Write(1, []byte("3")))
	check(t, unnamed.Write(1, []byte("4")))
	check(t, again.CloseStdin())
	check(t, again.Write(3, []byte("late")))
	r.want(0, engine.ExitExited, "1234")
	check(t, again.Write(4, []byte("later")))

	deaf := a.start(shell("sleep 300"))
	wantCode(t, a.input(deaf, "").Write(1, []byte("x")), engine.CodeFailedPrecondition)
}

func TestBatchesOfInputArriveOnceAndInOrder(t *testing.T) {
	a := newAgent(t)
	noise := rand.NewChaCha8([32]byte{})
	size := rapid.OneOf(rapid.IntRange(0, 5000), rapid.IntRange(pages.WorthBytes-20, guestapi.MaxChunkBytes))
	rapid.Check(t, func(rt *rapid.T) {
		r := a.start(engine.CreateCommand{Command: []string{"md5sum"}, Stdin: true})
		input, sum := a.input(r, "writer"), md5.New()
		defer input.Close()
		var pieces []guestapi.InputPiece
		for _, sizes := range rapid.SliceOfN(rapid.SliceOfN(size, 1, 6), 1, 3).Draw(rt, "batches") {
			// As after a reconnect, a batch may start with pieces that the agent has.
			from := rapid.IntRange(0, len(pieces)).Draw(rt, "from")
			for _, size := range sizes {
				data := make([]byte, size)
				_, _ = noise.Read(data)
				sum.Write(data)
				pieces = append(pieces, guestapi.InputPiece{Seq: engine.Seq(len(pieces) + 1), Data: data})
			}
			check(t, input.WriteAll(pieces[from:]))
		}
		check(t, input.CloseStdin())
		r.want(0, engine.ExitExited, fmt.Sprintf("%x  -\n", sum.Sum(nil)))
	})
}

func TestARefusedBatchLeavesNoAnswerBehind(t *testing.T) {
	a := newAgent(t)
	input := a.input(a.start(shell("sleep 300")), "")
	wantCode(t, input.WriteAll([]guestapi.InputPiece{{Data: []byte("x")}, {Data: []byte("y")}}), engine.CodeFailedPrecondition)
	check(t, input.CloseStdin())
}

func TestStrictInputFailsOnceStdinIsClosed(t *testing.T) {
	a := newAgent(t)
	command := shell("cat; exec sleep 300")
	command.Stdin = true
	r := a.start(command)
	strict := must(a.OpenStrictInput(t.Context(), r.id))(t)
	check(t, strict.Write(0, []byte("early")))
	check(t, a.input(r, "").CloseStdin())
	wantCode(t, strict.Write(0, []byte("late")), engine.CodeFailedPrecondition)
	r.await("early")
}

func TestTerminal(t *testing.T) {
	a := newAgent(t)
	command := shell(`stty -echo; stty size >/dev/stdout; read x; stty size; echo ${#x} $TERM; wc -c`)
	command.PTY = &engine.TerminalSize{Cols: 80, Rows: 24}
	r := a.start(command)
	r.await("24 80\r\n")
	check(t, a.Resize(t.Context(), r.id, engine.TerminalSize{Cols: 132, Rows: 50}))
	input := a.input(r, "")
	check(t, input.Write(1, []byte(strings.Repeat("x", 20_000)+"\n"+strings.Repeat("a line\n", 20_000)+"end")))
	check(t, input.CloseStdin())
	r.want(0, engine.ExitExited, "24 80\r\n50 132\r\n20000 xterm-256color\r\n140003\r\n")
}

func TestTerminalInterrupt(t *testing.T) {
	a := newAgent(t)
	command := shell("stty -echo; echo ready; exec sleep 300")
	command.PTY = &engine.TerminalSize{Cols: 80, Rows: 24}
	r := a.start(command)
	r.await("ready\r\n")
	check(t, a.input(r, "").Write(1, []byte{3}))
	r.want(130, engine.ExitSignaled, "ready\r\n")
}

func BenchmarkTrue(b *testing.B) {
	a := newAgent(b)
	for b.Loop() {
		r := a.run(engine.CreateCommand{Command: []string{"/bin/true"}})
		check(b, r.Finish())
		check(b, r.Close())
	}
}
