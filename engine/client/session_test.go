package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/space/engine"
)

var workerAway = engine.Errorf(engine.CodeServiceUnavailable, "the worker is away")

// transcript reads a session to its end.
func transcript(t *testing.T, session *Session) string {
	t.Helper()
	var lines []string
	for {
		event, err := session.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(lines, " ")
		}
		check(t, err)
		lines = append(lines, string(event.Type)+string(event.Data))
	}
}

func printAndExit(s *state) {
	s.Print(engine.EventStdout, []byte("=one"))
	s.Print(engine.EventStderr, []byte("=two"))
	s.Print(engine.EventStdout, []byte("=three"))
	s.End(3)
}

func TestCopySplitsLargeOutputAndReturnsTheExit(t *testing.T) {
	onBothTransports(t, func(t *testing.T, r *rig, socket bool) {
		large := randomBytes(256 << 10)
		r.Do(func(s *state) { s.Print(engine.EventStdout, large); printAndExit(s) })
		session := r.exec(socket)
		var stdout, stderr bytes.Buffer
		exit := must(session.Copy(&stdout, &stderr))(t)
		if exit.Code != 3 || exit.Status != engine.ExitExited || stdout.String() != string(large)+"=one=three" || stderr.String() != "=two" {
			t.Errorf("got %+v, %d bytes of stdout, and stderr %q", exit, stdout.Len(), &stderr)
		}
		check(t, session.Close())
		r.Do(func(s *state) {
			if session.ProcessID() != r.process || len(s.Attaches) != 1 || !s.Attaches[0].Owner || s.Releases != 0 {
				t.Errorf("process %s, attaches %+v, %d releases", session.ProcessID(), s.Attaches, s.Releases)
			}
		})
	})
}

func TestACutAtAnyByteRepeatsAndLosesNothing(t *testing.T) {
	onBothTransports(t, func(t *testing.T, r *rig, socket bool) {
		const wholeReply = 1000
		for budget := range wholeReply {
			r.Do(func(s *state) { s.Output, s.Exit, s.Attaches = nil, nil, nil })
			session := r.attach(AttachOptions{Input: socket})
			// The first link is cut while it is silent, and the second after its budget.
			r.wires.cut(budget)
			r.Do(printAndExit)
			if got := transcript(t, session); got != "process_started stdout=one stderr=two stdout=three process_exited" {
				t.Fatalf("cut after %d bytes: %s", budget, got)
			}
			check(t, session.Close())
			r.wires.cut()
			r.client.http.CloseIdleConnections()
		}
	})
}

func TestAnOwnerReturnsAsOwnerWithANewToken(t *testing.T) {
	onBothTransports(t, func(t *testing.T, r *rig, socket bool) {
		r.expired.Store(1)
		session := r.exec(socket)
		must(session.Next())(t)
		r.Do(func(s *state) { s.Away = workerAway })
		r.await("retries", func(s *state) bool { return len(s.Attaches) >= 3 })
		r.Do(func(s *state) { s.Away = nil; printAndExit(s) })
		if got := transcript(t, session); got != "stdout=one stderr=two stdout=three process_exited" || r.mints.Load() != 2 {
			t.Errorf("got %s with %d tokens", got, r.mints.Load())
		}
		r.Do(func(s *state) {
			if !s.Attaches[len(s.Attaches)-1].Owner {
				t.Error("it came back as a follower")
			}
		})
	})
}

func TestASessionTellsOfAnOutageAndItsEnd(t *testing.T) {
	onBothTransports(t, func(t *testing.T, r *rig, socket bool) {
		session := r.exec(socket)
		must(session.Next())(t)
		r.Do(func(s *state) { s.Away = workerAway })
		r.await("retries", func(s *state) bool { return len(s.Attaches) >= 3 })
		if !<-session.Reconnecting() {
			t.Error("it is back while its worker is away")
		}
		r.Do(func(s *state) { s.Away = nil })
		if <-session.Reconnecting() {
			t.Error("it told of one outage twice")
		}
	})
}

func TestASessionEndsAtAFinalErrorOrWhenItsPatienceDoes(t *testing.T) {
	for _, failure := range []*engine.Error{engine.Errorf(engine.CodeNotFound, "the sandbox is gone"), workerAway} {
		onBothTransports(t, func(t *testing.T, r *rig, socket bool) {
			if failure.Retryable {
				r.client.patience = 50 * time.Millisecond
			}
			session := r.exec(socket)
			r.Do(func(s *state) { s.Away = failure })
			if _, err := session.Copy(nil, nil); engine.CodeOf(err) != failure.Code || err.Error() != failure.Message {
				t.Errorf("got %v, want %v", err, failure)
			}
			if _, err := session.Stdin().Write([]byte("late")); err == nil {
				t.Error("a dead session took input")
			}
		})
	}
}

func TestANewTokenThatIsRefusedIsFinal(t *testing.T) {
	onBothTransports(t, func(t *testing.T, r *rig, socket bool) {
		r.expired.Store(100)
		_, err := r.client.Attach(r.ctx, r.sandbox, r.process, AttachOptions{Input: socket})
		if engine.CodeOf(err) != engine.CodeUnauthorized || r.mints.Load() != 1 {
			t.Errorf("got %v after %d tokens", err, r.mints.Load())
		}
	})
}

func TestTheContextEndsASessionWithoutReleasingIt(t *testing.T) {
	onBothTransports(t, func(t *testing.T, r *rig, socket bool) {
		ctx, cancel := context.WithCancel(r.ctx)
		session := r.closing(r.client.Exec(ctx, r.sandbox, engine.CreateCommand{Stdin: socket}))
		must(session.Next())(t)
		go cancel()
		if _, err := session.Next(); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		r.await("a cut without a release", func(s *state) bool { return s.Readers == 0 && s.Releases == 0 })
		check(t, session.Close())
		r.await("the release", func(s *state) bool { return s.Releases == 1 })
	})
}

func TestCloseReleasesAnOwnerWhoseOutputIsUnread(t *testing.T) {
	onBothTransports(t, func(t *testing.T, r *rig, socket bool) {
		r.Do(func(s *state) {
			for range 20 * readAheadEvents {
				s.Print(engine.EventStdout, make([]byte, 16<<10))
			}
		})
		check(t, r.attach(AttachOptions{Input: socket}).Close())
		r.await("a follower's leave", func(s *state) bool { return s.Readers == 0 && s.Releases == 0 })
		session := r.exec(socket)
		check(t, session.Close())
		check(t, session.Close())
		r.await("the release", func(s *state) bool { return s.Readers == 0 && s.Releases >= 1 && len(s.Signals) == 0 })
		if _, err := session.Next(); !errors.Is(err, errSessionClosed) {
			t.Errorf("Next after Close: %v", err)
		}
	})
}

func TestAGapFailsOnlyAnOwner(t *testing.T) {
	onBothTransports(t, func(t *testing.T, r *rig, socket bool) {
		r.Do(func(s *state) { printAndExit(s); s.Dropped = 2 })
		if _, err := r.exec(socket).Copy(nil, nil); err == nil || !strings.Contains(err.Error(), "dropped") {
			t.Errorf("the owner got %v", err)
		}
		var stdout bytes.Buffer
		if must(r.attach(AttachOptions{Input: socket}).Copy(&stdout, nil))(t); stdout.String() != "=three" {
			t.Errorf("the follower got %q", &stdout)
		}
	})
}

func TestNoFollowEndsWithWhatIsThere(t *testing.T) {
	r := newRig(t)
	r.Do(func(s *state) { printAndExit(s); s.Exit = nil })
	var stdout bytes.Buffer
	if _, err := r.attach(AttachOptions{NoFollow: true, After: 1}).Copy(&stdout, nil); !errors.Is(err, ErrStillRunning) || stdout.String() != "=three" {
		t.Errorf("got %q, %v", &stdout, err)
	}
}

func TestSpawn(t *testing.T) {
	r := newRig(t)
	id := must(r.client.Spawn(r.ctx, r.sandbox, engine.CreateCommand{}))(t)
	r.Do(func(s *state) {
		if id != r.process || s.Releases == 0 || s.StdinClosed {
			t.Errorf("got %s, %d releases, stdin closed: %t", id, s.Releases, s.StdinClosed)
		}
		s.End(engine.ExitCodeNotFound)
	})
	// A program that ran and then exited with 127 did start.
	must(r.client.Spawn(r.ctx, r.sandbox, engine.CreateCommand{}))(t)
	r.Do(func(s *state) { s.Exit.Message = "nope: not found" })
	_, err := r.client.Spawn(r.ctx, r.sandbox, engine.CreateCommand{})
	if failure, ok := errors.AsType[*StartError](err); !ok || failure.Exit.Code != engine.ExitCodeNotFound || err.Error() != "nope: not found" {
		t.Errorf("got %v", err)
	}
}

// pipeThrough sends data through cat, in writes of one size.
func pipeThrough(t testing.TB, session *Session, data []byte, writeSize int, stdout io.Writer) {
	written := make(chan error, 1)
	go func() {
		for piece := range slices.Chunk(data, writeSize) {
			if _, err := session.Stdin().Write(piece); err != nil {
				written <- err
				return
			}
		}
		written <- session.Stdin().Close()
	}()
	must(session.Copy(stdout, nil))(t)
	check(t, <-written)
}

func TestInputSurvivesCutsWhole(t *testing.T) {
	for _, test := range []struct{ size, writeSize, budgetStep int }{{12 << 20, 700_001, 150_001}, {50_000, 3, 211}} {
		r := newRig(t)
		r.Do(func(s *state) { s.Echo = true })
		session := r.exec(true)
		var budgets []int
		for i := range 10 {
			budgets = append(budgets, (i+2)*test.budgetStep)
		}
		r.wires.cut(budgets...)
		data := randomBytes(test.size)
		var stdout bytes.Buffer
		pipeThrough(t, session, data, test.writeSize, &stdout)
		r.Do(func(s *state) {
			if !bytes.Equal(stdout.Bytes(), data) || len(s.Attaches) < 5 {
				t.Errorf("sent %d bytes and got %d, over %d links", len(data), stdout.Len(), len(s.Attaches))
			}
		})
	}
}

func TestInputFlowsWhileOutputIsUnread(t *testing.T) {
	r := newRig(t)
	r.Do(func(s *state) {
		for range 64 {
			s.Print(engine.EventStdout, make([]byte, 256<<10))
		}
	})
	session := r.exec(true)
	data := randomBytes(engine.InputWindowBytes)
	must(session.Stdin().Write(data))(t)
	check(t, session.Stdin().Close())
	r.await("all the input", func(s *state) bool { return s.StdinClosed && bytes.Equal(s.Input, data) })
}

func TestControlPassesBlockedInput(t *testing.T) {
	r := newRig(t)
	r.Do(func(s *state) { s.InputBlocked = true })
	session := r.exec(true)
	must(session.Stdin().Write(make([]byte, engine.InputWindowBytes)))(t)
	blocked := make(chan error)
	go func() {
		var err error
		for err == nil {
			_, err = session.Stdin().Write(make([]byte, 1<<20))
		}
		blocked <- err
	}()
	size := engine.TerminalSize{Cols: 100, Rows: 30}
	check(t, session.Resize(size))
	r.await("the size", func(s *state) bool { return slices.Equal(s.Sizes, []engine.TerminalSize{size}) })
	r.wires.cut()
	r.await("the size again", func(s *state) bool { return slices.Equal(s.Sizes, []engine.TerminalSize{size, size}) })
	check(t, session.Signal(engine.SignalKill))
	if exit, err := must(session.Copy(nil, nil))(t), <-blocked; exit.Code != 137 || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %+v, and the writer %v", exit, err)
	}
}

func TestRefusedInputLeavesTheOutputFlowing(t *testing.T) {
	r := newRig(t)
	r.Do(func(s *state) { s.InputError = engine.Errorf(engine.CodeFailedPrecondition, "no stdin") })
	session := r.attach(AttachOptions{Input: true})
	if _, err := session.Stdin().Write(make([]byte, 2*engine.InputWindowBytes)); engine.CodeOf(err) != engine.CodeFailedPrecondition {
		t.Errorf("got %v", err)
	}
	r.Do(printAndExit)
	if exit := must(session.Copy(nil, nil))(t); exit.Code != 3 {
		t.Errorf("got %+v", exit)
	}
}

func BenchmarkCat(b *testing.B) {
	data := randomBytes(100 << 20)
	r := newRig(b)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		r.Do(func(s *state) { s.Echo, s.Output, s.Exit = true, nil, nil })
		pipeThrough(b, r.exec(true), data, 64<<10, io.Discard)
	}
}

func BenchmarkEvents(b *testing.B) {
	data := randomBytes(100 << 20)
	r := newRig(b)
	r.Do(func(s *state) {
		for chunk := range slices.Chunk(data, 256<<10) {
			s.Print(engine.EventStdout, chunk)
		}
		s.End(0)
	})
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		must(r.exec(false).Copy(io.Discard, nil))(b)
	}
}
