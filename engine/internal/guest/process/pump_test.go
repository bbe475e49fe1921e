package process

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"example.com/space/engine/internal/guestapi"
)

func TestChunksEndOnWholeCharacters(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer writer.Close()
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(rapid.String().Draw(t, "text"))
		p := &pump{kind: guestapi.FrameStdout, log: newOutputLog()}
		for piece := range slices.Chunk(text, rapid.IntRange(1, 9).Draw(t, "size")) {
			_, _ = writer.Write(piece)
			if _, err := p.read(int(reader.Fd())); err != nil {
				t.Fatal(err)
			}
		}
		var got []byte
		for _, frame := range p.log.frames {
			data := frame[guestapi.NumberedHeaderBytes:]
			if !utf8.Valid(data) || len(data) == 0 {
				t.Fatalf("chunk %q", data)
			}
			got = append(got, data...)
		}
		if !bytes.Equal(got, text) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestAnUnfinishedCharacterIsReleased(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	p := &Process{output: newOutputLog()}
	startPump(reader, guestapi.FrameStdout, p.output)
	attachment, _ := p.Attach(0, nil)
	_, _ = writer.WriteString("\xe2\x82")
	frames, _ := attachment.Take(true)
	if got := string(frames[0][guestapi.NumberedHeaderBytes:]); got != "\xe2\x82" {
		t.Fatalf("got %q", got)
	}
}

func TestOutputWaitsAtTheWindow(t *testing.T) {
	const fit = guestapi.OutputWindow / guestapi.MaxChunkBytes
	p := &Process{output: newOutputLog()}
	go func() {
		for range 2 * fit {
			p.output.add(guestapi.FrameStdout, new(frameBuffer), guestapi.MaxChunkBytes)
		}
	}()
	attachment, _ := p.Attach(0, nil)
	for range 2 {
		taken := 0
		for taken < fit {
			frames, _ := attachment.Take(true)
			taken += len(frames)
		}
		attachment.Linger(20 * time.Millisecond)
		if extra, _ := attachment.Take(false); taken+len(extra) != fit {
			t.Fatalf("%d chunks were kept, want %d", taken+len(extra), fit)
		}
		attachment.Ack(2 * fit)
	}
}
