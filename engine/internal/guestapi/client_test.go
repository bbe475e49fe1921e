package guestapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"

	"pgregory.net/rapid"

	"example.com/space/engine"
)

// scripted is a connection on which the agent says what it likes.
type scripted struct{ io.Reader }

func (scripted) Write(data []byte) (int, error) { return len(data), nil }
func (scripted) Close() error                   { return nil }

func replying(reply []byte) *Client {
	return NewClient(func(context.Context) (io.ReadWriteCloser, error) { return scripted{bytes.NewReader(reply)}, nil })
}

func readOutput(ctx context.Context, client *Client) error {
	output, err := client.Attach(ctx, "proc", 0)
	if err != nil {
		return err
	}
	defer output.Close()
	for {
		if _, exit, err := output.Next(); err != nil || exit != nil {
			return err
		}
	}
}

func readFile(ctx context.Context, client *Client) ([]byte, error) {
	file, err := client.ReadFile(ctx, FileTarget{})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

func badOutputs() map[string][]byte {
	attached := EncodeJSON(FrameAttached, Attached{PID: 7, Next: 1})
	exit := EncodeJSON(FrameExit, engine.Exit{Status: engine.ExitExited})
	chunk := func(seq engine.Seq, size int) []byte { return EncodeNumbered(FrameStdout, seq, make([]byte, size)) }
	return map[string][]byte{
		"no exit":         slices.Concat(attached, chunk(1, 1)),
		"a gap":           slices.Concat(attached, chunk(2, 1), exit),
		"a repeat":        slices.Concat(attached, chunk(1, 1), chunk(1, 1), exit),
		"an empty chunk":  slices.Concat(attached, chunk(1, 0), exit),
		"no number":       slices.Concat(attached, Encode(FrameStdout, []byte{1}), exit),
		"a huge frame":    slices.Concat(attached, []byte{byte(FrameStdout), 255, 255, 255, 255}),
		"a made-up exit":  slices.Concat(attached, EncodeJSON(FrameExit, engine.Exit{Status: "fine"})),
		"a negative pid":  slices.Concat(EncodeJSON(FrameAttached, Attached{PID: -1, Next: 1}), exit),
		"an early number": slices.Concat(EncodeJSON(FrameAttached, Attached{PID: 1}), exit),
	}
}

func TestMalformedOutputIsRefused(t *testing.T) {
	for name, reply := range badOutputs() {
		if err := readOutput(t.Context(), replying(reply)); engine.CodeOf(err) != engine.CodeServiceUnavailable {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestFailuresAreMadeHarmless(t *testing.T) {
	err := replying(EncodeJSON(FrameFailure, Failure{Code: engine.CodeUnauthorized, Message: "a\x1b[2J\u009b\u202e\nb"})).Ping(t.Context())
	if engine.CodeOf(err) != engine.CodeInternal || err.Error() != `a\x1b[2J\u009b\u202e\nb` {
		t.Fatalf("got %s %q", engine.CodeOf(err), err)
	}
}

func TestCancelEndsACall(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		if token, err := NewReader(far, MaxWorkerPayload).ReadPreamble(); err != nil || token != (Token{7}) {
			t.Errorf("got token %v, %v", token, err)
		}
		cancel()
	}()
	err := NewClient(func(context.Context) (io.ReadWriteCloser, error) { return Authenticated(near, Token{7}), nil }).Ping(ctx)
	if !errors.Is(err, context.Canceled) || engine.CodeOf(err) != engine.CodeServiceUnavailable {
		t.Fatalf("got %v", err)
	}
}

func TestAStreamIsWholeOrAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content := bytes.Repeat(rapid.SliceOf(rapid.Byte()).Draw(t, "pattern"), rapid.IntRange(0, 20_000).Draw(t, "repeats"))
		var wire []byte
		send := func(frame []byte) error { wire = append(wire, frame...); return nil }
		if err := SendStream(send, iotest.HalfReader(bytes.NewReader(content))); err != nil {
			t.Fatal(err)
		}
		if got, err := readFile(t.Context(), replying(wire)); err != nil || !bytes.Equal(got, content) {
			t.Fatalf("got %d of %d bytes, %v", len(got), len(content), err)
		}
		cut := wire[:len(wire)-rapid.IntRange(1, len(wire)).Draw(t, "lost")]
		if _, err := readFile(t.Context(), replying(cut)); engine.CodeOf(err) != engine.CodeServiceUnavailable {
			t.Fatalf("a cut stream gave %v", err)
		}
	})
}

func FuzzAgentFrames(f *testing.F) {
	for _, reply := range badOutputs() {
		f.Add(reply)
	}
	f.Add(slices.Concat(EncodeJSON(FrameFileInfo, engine.FileInfo{Name: "a"}), Encode(FrameDone, nil)))
	f.Add(slices.Concat(Encode(FrameData, []byte("data")), EncodeFailure(errors.New("failed"))))
	f.Fuzz(func(t *testing.T, reply []byte) {
		ctx, client := t.Context(), replying(reply)
		_, readErr := readFile(ctx, client)
		entries, listErr := client.List(ctx, FileTarget{}, "", 2)
		_, writeErr := client.WriteFile(ctx, FileTarget{}, 0, strings.NewReader("x"))
		if len(entries) > 2 {
			t.Errorf("%d entries", len(entries))
		}
		for _, err := range []error{client.Ping(ctx), readOutput(ctx, client), readErr, listErr, writeErr} {
			if _, known := errors.AsType[*engine.Error](err); err != nil && (!known || strings.ContainsFunc(err.Error(), unicode.IsControl)) {
				t.Errorf("got %q", err)
			}
		}
	})
}
