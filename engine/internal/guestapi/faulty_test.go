package guestapi

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/space/engine"
)

// faulty is an agent that sends what it likes, and notes whether the client hung up.
type faulty struct {
	io.Reader
	closed bool
}

func (*faulty) Write(data []byte) (int, error) { return len(data), nil }
func (f *faulty) Close() error                 { f.closed = true; return nil }

// against makes a call, and fails the test if that leaves its connection open.
func (c clientCall) against(t *testing.T, reply io.Reader) error {
	t.Helper()
	agent := &faulty{Reader: reply}
	err := c.run(t.Context(), NewClient(func(context.Context) (io.ReadWriteCloser, error) { return agent, nil }))
	if !agent.closed {
		t.Errorf("the connection is left open after %v", err)
	}
	return err
}

func forEachCall(t *testing.T, test func(*testing.T, clientCall)) {
	for name, call := range clientCalls() {
		t.Run(name, func(t *testing.T) { test(t, call) })
	}
}

// frameStarts returns the offset of each frame of a reply.
func frameStarts(reply []byte) (starts []int) {
	for at := 0; at < len(reply); at += HeaderBytes + int(binary.BigEndian.Uint32(reply[at+1:])) {
		starts = append(starts, at)
	}
	return starts
}

// flood sends first, and then what next returns for 0, 1, 2 and so on, up to most bytes.
type flood struct {
	next       func(n int) []byte
	rest       []byte
	count      int
	sent, most int
}

func (f *flood) Read(buffer []byte) (int, error) {
	if f.sent >= f.most {
		return 0, io.EOF
	}
	if len(f.rest) == 0 {
		f.rest, f.count = f.next(f.count), f.count+1
	}
	n := copy(buffer, f.rest)
	f.rest, f.sent = f.rest[n:], f.sent+n
	return n, nil
}

func always(frame []byte) func(int) []byte { return func(int) []byte { return frame } }

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestEveryCallMeetsTheFaultyAgent(t *testing.T) {
	calls := clientCalls()
	for method := range reflect.TypeFor[*Client]().Methods() {
		if call, listed := calls[method.Name]; !listed && method.Name != "In" {
			t.Errorf("clientCalls lacks %s", method.Name)
		} else if listed {
			if err := call.against(t, bytes.NewReader(call.honest)); err != nil {
				t.Errorf("%s fails on an honest reply: %v", method.Name, err)
			}
		}
	}
}

func TestATruncatedReplyIsNeverSuccess(t *testing.T) {
	forEachCall(t, func(t *testing.T, call clientCall) {
		for kept := range call.honest {
			if err := call.against(t, bytes.NewReader(call.honest[:kept])); !isUnavailable(err) || errors.Is(err, ErrMalformed) {
				t.Fatalf("%d of %d bytes gave %v", kept, len(call.honest), err)
			}
		}
	})
}

func TestAnOversizedFrameIsRefusedUnread(t *testing.T) {
	forEachCall(t, func(t *testing.T, call clientCall) {
		for _, at := range frameStarts(call.honest) {
			for _, size := range []uint32{MaxAgentPayload + 1, 1<<32 - 1} {
				header := binary.BigEndian.AppendUint32(slices.Clone(call.honest[:at+1]), size)
				reply := &flood{rest: header, next: always(make([]byte, 1024)), most: 1 << 20}
				if err := call.against(t, reply); !errors.Is(err, ErrMalformed) || reply.sent > len(header) {
					t.Fatalf("a frame of %d bytes at %d gave %v, after %d bytes", size, at, err, reply.sent)
				}
			}
		}
	})
}

func TestAMalformedFrameIsRefused(t *testing.T) {
	forEachCall(t, func(t *testing.T, call clientCall) {
		for _, at := range frameStarts(call.honest) {
			frames := [][]byte{Encode(0, nil), Encode(FrameRequest, []byte("{}")), Encode(FrameFailure, []byte("\x1b[2J"))}
			if kind := FrameType(call.honest[at]); kind != FrameDone {
				frames = append(frames, Encode(kind, []byte("\x1b[2J")), Encode(kind, bytes.Repeat([]byte("["), 100<<10)))
				if kind == FrameData || kind == FrameStdout { // any bytes will do
					frames = frames[:3]
				}
			}
			for _, frame := range frames {
				err := call.against(t, bytes.NewReader(slices.Concat(call.honest[:at], frame, call.honest[at:])))
				if !isUnavailable(err) || !errors.Is(err, ErrMalformed) || strings.Contains(err.Error(), "\x1b") {
					t.Fatalf("%.20q at %d gave %q", frame, at, err)
				}
			}
		}
	})
}

// The agent neither reads nor writes any more. A goroutine that is left behind fails the bubble.
func TestAStalledCallEndsWithItsContext(t *testing.T) {
	forEachCall(t, func(t *testing.T, call clientCall) {
		for _, at := range frameStarts(call.honest) {
			for _, reads := range []bool{false, true} {
				synctest.Test(t, func(t *testing.T) {
					near, far := net.Pipe()
					go func() { _, _ = far.Write(call.honest[:at+1]) }()
					if reads {
						go func() { _, _ = io.Copy(io.Discard, far) }()
					}
					ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
					defer cancel()
					err := call.run(ctx, NewClient(func(context.Context) (io.ReadWriteCloser, error) { return near, nil }))
					if !isUnavailable(err) || !errors.Is(err, context.DeadlineExceeded) {
						t.Errorf("a stall at %d gave %v", at, err)
					}
				})
			}
		}
	})
}

func TestAnEndlessReplyIsCutOffWhereItIsKept(t *testing.T) {
	const mostAllocated = 32 << 20
	calls := clientCalls()
	for name, c := range map[string]struct {
		call  string
		first []byte
		next  func(n int) []byte
	}{
		"entries":     {"List", nil, func(n int) []byte { return Encode(FrameFileInfo, fmt.Appendf(nil, `{"name":"%09d"}`, n)) }},
		"one entry":   {"List", nil, always(infoFrame)},
		"tiny events": {"PollWatcher", nil, always(EncodeJSON(FrameFileEvent, map[string]any{"type": engine.FileCreated, "details": struct{}{}}))},
		"long events": {"PollWatcher", nil, always(EncodeJSON(FrameFileEvent, engine.FileEvent{Type: engine.FileCreated, Name: strings.Repeat("x", 200<<10)}))},
		"samples":     {"Usage", Encode(FrameData, []byte("[")), always(Encode(FrameData, bytes.Repeat([]byte("{},"), 1000)))},
		"free blocks": {"FreezeDrive", nil, func(n int) []byte {
			return Encode(FrameData, binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(n)<<10), 1<<10))
		}},
		"output that is not acknowledged": {"Attach", attachedFrame, func(n int) []byte { return EncodeNumbered(FrameStdout, engine.Seq(n+1), []byte("x")) }},
	} {
		var err error
		reply := &flood{rest: c.first, next: c.next, most: 64 << 20}
		allocated := allocatedBy(func() { err = calls[c.call].against(t, reply) })
		if c.call == "Attach" { // most of it is the frames that the test makes
			allocated /= 2
		}
		if !errors.Is(err, ErrMalformed) || allocated > mostAllocated {
			t.Errorf("%s: got %v, after %d bytes and with %d MiB allocated", name, err, reply.sent, allocated>>20)
		}
	}
}

func TestAnEndlessStreamIsNotKept(t *testing.T) {
	calls, data := clientCalls(), always(Encode(FrameData, make([]byte, MaxChunkBytes)))
	chunk := make([]byte, NumberedHeaderBytes+MaxChunkBytes)
	output := func(n int) []byte { return PutNumberedHeader(chunk, FrameStdout, engine.Seq(n+1)) }
	for name, reply := range map[string]*flood{
		"ReadFile": {next: data}, "ReadArchive": {next: data}, "Scan": {next: data}, "Gather": {next: data}, "ExportStage": {next: data},
		"ReadFrom": {rest: infoFrame, next: data}, "Connect": {rest: doneFrame, next: data},
		"Run": {rest: attachedFrame, next: output}, "RunTo": {rest: attachedFrame, next: output},
	} {
		var err error
		reply.most = 128 << 20
		allocated := allocatedBy(func() { err = calls[name].against(t, reply) })
		if !isUnavailable(err) || reply.sent < reply.most || allocated > 2<<20 {
			t.Errorf("%s: got %v, after %d bytes and with %d KiB allocated", name, err, reply.sent, allocated>>10)
		}
	}
}

func TestSamplesBeyondAnHoursAreNotDecoded(t *testing.T) {
	client := replying(slices.Concat(Encode(FrameData, []byte("["+strings.Repeat("{},", 80_000)+"{}]")), doneFrame))
	var samples []Usage
	var err error
	allocated := allocatedBy(func() { samples, err = client.Usage(t.Context()) })
	if err != nil || len(samples) != MaxUsageSamples || allocated > 4<<20 {
		t.Fatalf("got %d samples and %v, with %d MiB allocated", len(samples), err, allocated>>20)
	}
}

func TestAnImpossibleFileIsRefused(t *testing.T) {
	calls, long := clientCalls(), strings.Repeat("x", 64<<10)
	refused := func(name string, frame []byte) {
		if err := calls[name].against(t, bytes.NewReader(slices.Concat(frame, doneFrame))); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s gave %v for %.80q", name, err, frame)
		}
	}
	for _, info := range []engine.FileInfo{{Name: "a", Size: -1}, {Name: "a", Mode: 1 << 20}, {Name: long}, {Name: "a", LinkTarget: long}} {
		for _, name := range []string{"Stat", "List", "Inspect", "Walk", "WriteFile", "ReadFrom"} {
			refused(name, EncodeJSON(FrameFileInfo, info))
		}
		refused("PollWatcher", EncodeJSON(FrameFileEvent, WatchEvent{engine.FileEvent{Type: engine.FileCreated}, &FileDetails{FileInfo: info}}))
	}
	for _, name := range []string{"", ".", "..", "../a", "/a", "a\x00"} {
		refused("List", EncodeJSON(FrameFileInfo, engine.FileInfo{Name: name}))
	}
	refused("Inspect", EncodeJSON(FrameFileInfo, FileDetails{Attributes: Attributes{"a": long}}))
	refused("FreezeDrive", Encode(FrameData, make([]byte, 8)))
}
