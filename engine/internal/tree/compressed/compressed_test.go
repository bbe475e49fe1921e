package compressed_test

import (
	"bytes"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"example.com/space/engine/internal/tree/compressed"
)

var sample = strings.Repeat("some text\n", 1000)

func read(stream []byte) (string, error) {
	r, err := compressed.Decompress(bytes.NewReader(stream))
	if err != nil {
		return "", err
	}
	defer r.Close()
	plain, err := io.ReadAll(r)
	return string(plain), err
}

func compress(t *testing.T, program string) []byte {
	if program == "zstd" {
		return zstd.EncodeTo(nil, []byte(sample))
	}
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("needs %s", program)
	}
	command := exec.Command(program)
	command.Stdin = strings.NewReader(sample)
	stream, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

func TestFormats(t *testing.T) {
	for _, program := range []string{"gzip", "bzip2", "xz", "zstd"} {
		t.Run(program, func(t *testing.T) {
			stream := compress(t, program)
			if got, err := read(slices.Concat(stream, stream)); err != nil || got != sample+sample {
				t.Errorf("two members gave %d bytes, %v", len(got), err)
			}
			if _, err := read(stream[:len(stream)-5]); err == nil {
				t.Error("a stream that was cut passed for whole")
			}
		})
	}
}

func TestPadding(t *testing.T) {
	for name, stream := range map[string][]byte{
		"zeros behind gzip":    append(compress(t, "gzip"), make([]byte, 512)...),
		"skippable zstd frame": append([]byte("\x50\x2a\x4d\x18\x01\x00\x00\x00x"), compress(t, "zstd")...),
	} {
		if got, err := read(stream); err != nil || got != sample {
			t.Errorf("%s: %d bytes, %v", name, len(got), err)
		}
	}
}

func TestAnythingElsePassesThrough(t *testing.T) {
	for _, text := range []string{"", "x", "BZh9 is the name of a file", sample} {
		if got, err := read([]byte(text)); err != nil || got != text {
			t.Errorf("%.20q became %.20q, %v", text, got, err)
		}
	}
}
