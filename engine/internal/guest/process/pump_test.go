package process

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"example.com/space/engine/internal/guest/pages"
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
			data := frame.Head[guestapi.NumberedHeaderBytes:]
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

func TestMovedChunksEndOnWholeCharacters(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer writer.Close()
	text := bytes.Repeat([]byte("a\u00e9\u20ac\U0001f600"), pages.WorthBytes)
	p := &pump{kind: guestapi.FrameStdout, log: newOutputLog(), grown: true}
	// The pieces end at different bytes of the pattern.
	for piece := range slices.Chunk(text, pages.WorthBytes) {
		_, _ = writer.Write(piece)
		if n := p.move(int(reader.Fd())); n != len(piece) {
			t.Fatalf("%d of %d bytes were moved", n, len(piece))
		}
	}
	var got []byte
	for _, frame := range p.log.frames {
		var sent bytes.Buffer
		err := frame.MoveTo(&sent)
		data := sent.Bytes()[guestapi.NumberedHeaderBytes:]
		if err != nil || !utf8.Valid(data) {
			t.Fatalf("a chunk ends in %q, %v", data[len(data)-utf8.UTFMax:], err)
		}
		got = append(got, data...)
	}
	if !bytes.Equal(got, text) {
		t.Fatalf("got %d bytes that differ from the %d written", len(got), len(text))
	}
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
	if got := string(frames[0].Head[guestapi.NumberedHeaderBytes:]); got != "\xe2\x82" {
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
