package process

import (
	"context"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/workerapi"
)

var openExitFrame = guestapi.EncodeJSON(guestapi.FrameExit, guestapi.Exited{Exit: engine.Exit{Status: engine.ExitExited}, OutputOpen: true})

func attach(t *testing.T, p *Process, request workerapi.AttachRequest) workerapi.Output {
	output, err := p.Attach(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { output.Close() })
	return output
}

// expectChunks reads up to the exit.
func expectChunks(t *testing.T, output workerapi.Output, want ...engine.Seq) {
	t.Helper()
	var got []engine.Seq
	for {
		switch event, err := output.Next(); {
		case err != nil:
			t.Fatal(err)
		case event.Type == engine.EventStdout:
			got = append(got, event.Seq)
		case event.Type == engine.EventProcessExited && slices.Equal(got, want):
			return
		case event.Type == engine.EventProcessExited:
			t.Fatalf("got the chunks %v, want %v", got, want)
		}
	}
}

func TestOutputAfterTheExitIsKeptAndWaitsForNobody(t *testing.T) {
	const flood = 2 * maxOwnerLag / guestapi.MaxChunkBytes
	synctest.Test(t, func(t *testing.T) {
		next := make(chan struct{})
		_, p := launchOn(t, func(_ int32, worker net.Conn) {
			<-next
			send(worker, attachedFrame, chunkFrame(1, 1), openExitFrame, chunkFrame(2, 1))
			<-next
			for i := range engine.Seq(flood) {
				send(worker, chunkFrame(3+i, guestapi.MaxChunkBytes))
			}
			send(worker, exitFrame)
		})
		owner := attach(t, p, workerapi.AttachRequest{Owner: true})
		next <- struct{}{}
		synctest.Wait()
		expectChunks(t, owner, 1)
		expectChunks(t, attach(t, p, workerapi.AttachRequest{NoFollow: true}), 1, 2)
		if got := p.Describe(); got.State != engine.ProcessExited || !got.OutputOpen {
			t.Fatalf("got %+v", got)
		}
		next <- struct{}{}
		synctest.Wait()
		if last, _ := p.output.Last(); last != 2+flood || p.Describe().OutputOpen {
			t.Fatalf("after %d chunks: %+v", last, p.Describe())
		}
	})
}

func TestTheNextEngineGoesOnCollectingADaemonsOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, p := launchOn(t, func(_ int32, worker net.Conn) { send(worker, attachedFrame, chunkFrame(1, 1), openExitFrame) })
		synctest.Wait()
		first.Close()
		next, err := LoadTable(first.dir, first.log)
		if err != nil {
			t.Fatal(err)
		}
		defer next.Close()
		next.Connect(guestapi.NewClient(func(context.Context) (io.ReadWriteCloser, error) {
			near, far := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, far) }()
			go send(far, guestapi.EncodeJSON(guestapi.FrameAttached, guestapi.Attached{PID: 7, Next: 2}), openExitFrame, chunkFrame(2, 1))
			return near, nil
		}))
		synctest.Wait()
		loaded, err := next.Get(p.id)
		if err != nil {
			t.Fatal(err)
		}
		expectChunks(t, attach(t, loaded, workerapi.AttachRequest{NoFollow: true}), 1, 2)
	})
}

func TestAFollowerIsToldOfItsSandbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		next := make(chan struct{})
		table, p := launchOn(t, func(_ int32, worker net.Conn) {
			send(worker, attachedFrame)
			<-next
			send(worker, chunkFrame(1, 7), exitFrame)
		})
		follower := attach(t, p, workerapi.AttachRequest{})
		go func() {
			synctest.Wait()
			table.Announce(engine.Event{Type: engine.EventSandboxState})
		}()
		for _, want := range []engine.EventType{engine.EventProcessStarted, engine.EventSandboxState} {
			if event, err := follower.Next(); err != nil || event.Type != want {
				t.Fatalf("got %+v and %v, want %s", event, err, want)
			}
		}
		close(next)
		if expectChunks(t, follower, 1); table.OutputBytes() != 7 {
			t.Errorf("%d bytes were counted", table.OutputBytes())
		}
	})
}
