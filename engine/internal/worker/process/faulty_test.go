package process

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/workerapi"
)

var (
	attachedFrame = guestapi.EncodeJSON(guestapi.FrameAttached, guestapi.Attached{PID: 7, Next: 1})
	exitFrame     = guestapi.EncodeJSON(guestapi.FrameExit, engine.Exit{Status: engine.ExitExited})
)

func chunkFrame(seq engine.Seq, size int) []byte {
	return guestapi.EncodeNumbered(guestapi.FrameStdout, seq, make([]byte, size))
}

// launchOn starts a process on an agent that answers each connection, counted from 1, with serve.
func launchOn(t *testing.T, serve func(connection int32, worker net.Conn)) (*Table, *Process) {
	var connections atomic.Int32
	table := NewTable(t.TempDir(), slog.New(slog.DiscardHandler))
	table.Connect(guestapi.NewClient(func(context.Context) (io.ReadWriteCloser, error) {
		near, far := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, far) }()
		go serve(connections.Add(1), far)
		return near, nil
	}))
	t.Cleanup(table.Close)
	p, err := table.Launch(engine.CreateCommand{Command: []string{"true"}})
	if err != nil {
		t.Fatal(err)
	}
	return table, p
}

func send(worker net.Conn, frames ...[]byte) {
	for _, frame := range frames {
		_, _ = worker.Write(frame) // the worker may have hung up
	}
}

// follow returns the last event that a reader gets.
func follow(ctx context.Context, p *Process) (last engine.Event, err error) {
	output, err := p.Attach(ctx, workerapi.AttachRequest{})
	if err != nil {
		return last, err
	}
	defer output.Close()
	for last.Type != engine.EventProcessExited && err == nil {
		last, err = output.Next()
	}
	return last, err
}

func TestAnAgentThatTalksNonsenseEndsTheProcess(t *testing.T) {
	for name, frames := range map[string][][]byte{
		"no greeting":     {exitFrame},
		"a garbled one":   {guestapi.Encode(guestapi.FrameAttached, []byte("\x1b[2J"))},
		"a huge frame":    {attachedFrame, {byte(guestapi.FrameStdout), 255, 255, 255, 255}},
		"a gap":           {attachedFrame, chunkFrame(2, 1)},
		"a late start":    {guestapi.EncodeJSON(guestapi.FrameAttached, guestapi.Attached{PID: 7, Next: 9}), chunkFrame(9, 1)},
		"a made-up exit":  {attachedFrame, guestapi.EncodeJSON(guestapi.FrameExit, engine.Exit{Status: "\x1b[2J"})},
		"an unknown kind": {attachedFrame, guestapi.Encode(99, nil)},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, p := launchOn(t, func(_ int32, worker net.Conn) { send(worker, frames...) })
				synctest.Wait()
				exit := p.snapshot().Exit
				if exit == nil || exit.Status != engine.ExitUnknown || !strings.Contains(exit.Message, "agent sent") || strings.Contains(exit.Message, "\x1b") {
					t.Fatalf("the exit is %+v", exit)
				}
			})
		})
	}
}

func TestATruncatedReplyIsAskedForAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, p := launchOn(t, func(connection int32, worker net.Conn) {
			if connection > 1 {
				send(worker, attachedFrame, chunkFrame(1, 100), exitFrame)
				return
			}
			send(worker, attachedFrame, chunkFrame(1, 100)[:50])
			worker.Close()
		})
		end, err := follow(t.Context(), p)
		if chunks, _ := p.output.Last(); err != nil || end.Status != engine.ExitExited || chunks != 1 {
			t.Fatalf("got %+v and %v, after %d chunks", end, err, chunks)
		}
	})
}

func TestEndlessOutputTakesBoundedDisk(t *testing.T) {
	const chunks = 2 * keptOutputBytes / guestapi.MaxChunkBytes
	synctest.Test(t, func(t *testing.T) {
		_, p := launchOn(t, func(_ int32, worker net.Conn) {
			send(worker, attachedFrame)
			for seq := range engine.Seq(chunks) {
				send(worker, chunkFrame(seq+1, guestapi.MaxChunkBytes))
			}
		})
		synctest.Wait()
		if last, _ := p.output.Last(); last != chunks || p.output.Size() > keptOutputBytes*9/8 {
			t.Fatalf("%d MiB are kept after %d chunks", p.output.Size()>>20, last)
		}
	})
}

func TestAnInterruptionFreesTheReadersOfAStalledProcess(t *testing.T) {
	for name, before := range map[string][][]byte{"before its start": nil, "after its start": {attachedFrame}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				back := make(chan struct{})
				table, p := launchOn(t, func(_ int32, worker net.Conn) {
					send(worker, before...)
					<-back
					send(worker, [][]byte{attachedFrame, exitFrame}[len(before):]...)
				})
				silence := engine.Errorf(engine.CodeFailedPrecondition, "no answer")
				go func() {
					synctest.Wait()
					table.Interrupt(silence)
				}()
				if _, err := follow(t.Context(), p); !errors.Is(err, silence) {
					t.Errorf("got %v", err)
				}
				close(back)
				if end, err := follow(t.Context(), p); err != nil || end.Status != engine.ExitExited {
					t.Errorf("the next reader got %+v and %v", end, err)
				}
			})
		})
	}
}
