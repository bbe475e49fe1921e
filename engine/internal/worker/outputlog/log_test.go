package outputlog

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

// A reader gets exactly the chunks behind its cursor, less those that a gap names, across rotations and torn writes.
func TestReadersGetWhatWasWritten(t *testing.T) {
	const keep = 1600
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		must(t, err)
		log := New(dir, keep)
		defer func() { log.End() }()
		var written [][]byte
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				for _, data := range rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 1, 150), 1, 12).Draw(t, "chunks") {
					must(t, log.Append(guestapi.Stderr, data))
					written = append(written, data)
				}
				if log.Size() > 3*keep {
					t.Fatalf("the log holds %d bytes", log.Size())
				}
			},
			"crash": func(t *rapid.T) {
				log.End()
				if segments, _ := filepath.Glob(filepath.Join(dir, "*.log")); len(segments) > 0 {
					tail := segments[len(segments)-1]
					whole, err := os.ReadFile(tail)
					torn := []byte{1, 0, 0, 0, 9, 'x', 'y'}[:rapid.IntRange(0, 7).Draw(t, "torn")]
					must(t, errors.Join(err, os.WriteFile(tail, append(whole, torn...), 0o600)))
				}
				log, err = Open(dir, keep)
				must(t, err)
			},
			"read": func(t *rapid.T) {
				checkReplay(t, log, written, engine.Seq(rapid.IntRange(0, len(written)).Draw(t, "after")), keep)
			},
		})
	})
}

func checkReplay(t *rapid.T, log *Log, written [][]byte, at engine.Seq, keep int) {
	reader := log.Replay(at)
	defer reader.Close()
	for {
		chunk, err := reader.Next(context.Background())
		if gap, ok := errors.AsType[*GapError](err); ok {
			at = gap.Last
			if kept := len(bytes.Join(written[at:], nil)) + headerSize*len(written[at:]); kept < keep {
				t.Fatalf("only %d bytes were kept", kept)
			}
			continue
		}
		if errors.Is(err, io.EOF) && int(at) == len(written) {
			return
		}
		if err != nil || chunk.Seq != at+1 || chunk.Stream != guestapi.Stderr || !bytes.Equal(chunk.Data, written[at]) {
			t.Fatalf("behind chunk %d of %d came %+v, %v", at, len(written), chunk, err)
		}
		at++
	}
}

func TestFollowerWaitsForTheWriter(t *testing.T) {
	const chunks = 2000
	log := New(t.TempDir(), 1<<20)
	go func() {
		defer log.End()
		for i := range chunks {
			if err := log.Append(guestapi.Stdout, bytes.Repeat([]byte{byte(i)}, 1+i%300)); err != nil {
				t.Error(err)
			}
		}
	}()
	reader := log.Follow(0)
	defer reader.Close()
	for i := range chunks {
		if chunk, err := reader.Next(t.Context()); err != nil || !bytes.Equal(chunk.Data, bytes.Repeat([]byte{byte(i)}, 1+i%300)) {
			t.Fatalf("chunk %d: %+v, %v", i+1, chunk, err)
		}
	}
	if _, err := reader.Next(t.Context()); !errors.Is(err, io.EOF) {
		t.Fatalf("after the last chunk: %v", err)
	}
}

func TestHoldKeepsMoreUntilItEnds(t *testing.T) {
	const keep = 16 << 10
	log := New(t.TempDir(), keep)
	defer log.End()
	for _, held := range []bool{true, false} {
		log.Hold(held)
		for range 100 {
			if err := log.Append(guestapi.Stdout, make([]byte, 1<<10)); err != nil {
				t.Fatal(err)
			}
		}
		if size := log.Size(); held && size < 4*keep || !held && size > 2*keep {
			t.Errorf("held is %v, and the log has %d bytes", held, size)
		}
	}
}

func must(t *rapid.T, err error) {
	if err != nil {
		t.Fatal(err)
	}
}
