package mask

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"
)

func noise(seed uint64, size int) []byte {
	var full [32]byte
	binary.BigEndian.PutUint64(full[:], seed)
	return must(io.ReadAll(io.LimitReader(rand.NewChaCha8(full), int64(size))))
}

type flusher interface {
	io.WriteCloser
	Flush() error
}

// packers compress the parts, and end a block after each.
var packers = map[string]func(parts ...[]byte) []byte{
	"gzip": packWith(func(w io.Writer) flusher { return gzip.NewWriter(w) }),
	"zlib": packWith(func(w io.Writer) flusher { return zlib.NewWriter(w) }),
	"zstd": packWith(func(w io.Writer) flusher { return must(zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))) }),
	"zip": func(parts ...[]byte) []byte {
		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		must(must(archive.CreateHeader(&zip.FileHeader{Name: "stored"})).Write(noise(1, 100_000)))
		must(must(archive.Create("deflated")).Write(slices.Concat(parts...)))
		must(0, archive.Close())
		return packed.Bytes()
	},
}

func packWith(open func(io.Writer) flusher) func(...[]byte) []byte {
	return func(parts ...[]byte) []byte {
		var packed bytes.Buffer
		packer := open(&packed)
		for _, part := range parts {
			must(packer.Write(part))
			must(0, packer.Flush())
		}
		must(0, packer.Close())
		return packed.Bytes()
	}
}

// salvage decompresses as much as it can.
func salvage(name string, packed []byte) []byte {
	content, err := formats[slices.IndexFunc(formats, func(f format) bool { return f.name == name })].open(bytes.NewReader(packed))
	if err != nil {
		return nil
	}
	salvaged, _ := io.ReadAll(content)
	return salvaged
}

func TestACompressedFileIsWholeOrEndsBeforeItsSecret(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		format, cut := pick(t, "gzip", "zlib", "zstd", "zip"), rapid.IntRange(0, len(key)).Draw(t, "cut")
		filler := []byte(strings.Repeat("filler, ", pick(t, 0, 100, 4093, 20_000)))
		send := func(packed []byte) ([]byte, error) {
			var got bytes.Buffer
			from := pick(t, iotest.HalfReader, iotest.DataErrReader)(bytes.NewReader(packed))
			if len(packed) < 1000 {
				from = drawCut(t, string(packed))
			}
			err := copierFor(key).Body(t.Context(), &got, from, Complete)
			return got.Bytes(), err
		}
		harmless := packers[format](filler, []byte(key[:16]), filler)
		harmless = pick(t, harmless, harmless[:len(harmless)/2], append(slices.Clone(harmless), "padding"...))
		if got, err := send(harmless); err != nil || !bytes.Equal(got, harmless) {
			t.Fatalf("%d of %d bytes arrived: %v", len(got), len(harmless), err)
		}
		got, err := send(packers[format](filler, []byte(key[:cut]), []byte(key[cut:]), filler))
		if _, unsafe := errors.AsType[*UnsafeError](err); !unsafe || bytes.Contains(salvage(format, got), []byte(key[:8])) {
			t.Fatalf("%d bytes arrived: %v", len(got), err)
		}
	})
}

// These are the key through Python's bz2 and lzma, since Go has no compressor for either.
func TestBzip2AndXzFilesAreSearched(t *testing.T) {
	for _, encoded := range []string{
		"QlpoOTFBWSZTWSkW5RQAABwfgAAK/+IRz3fwPjvt4CAAVGGhoDTQAAAAB6ahUAAAADTQ0MQZMg3SHAQVacIsbSm0N0" +
			"QNdSAow8UJIbz/B2VwN4BT7nVr1abuAFA+uEQtEfxdyRThQkCkW5RQ",
		"/Td6WFoAAATm1rRGAgAhARYAAAB0L+WjAQA+c2stYW50LWFwaTAzLVI3dlF4MkxtOVp0L0I0a1djOEh5TjNkK0ZqNl" +
			"BzRzFhVWU1WG9WMGlUcUtiTTJ3WT09AABqPc3gez0uIQABVz+FUxpjH7bzfQEAAAAABFla",
	} {
		packed := must(base64.StdEncoding.DecodeString(encoded))
		var got bytes.Buffer
		err := copierFor(key).Body(t.Context(), &got, bytes.NewReader(packed), Complete)
		if _, unsafe := errors.AsType[*UnsafeError](err); !unsafe || got.Len() > 0 {
			t.Errorf("%d bytes arrived: %v", got.Len(), err)
		}
		if err := copierFor("another").Body(t.Context(), &got, bytes.NewReader(packed), Complete); err != nil || !bytes.Equal(got.Bytes(), packed) {
			t.Errorf("with another secret, %d of %d bytes arrived: %v", got.Len(), len(packed), err)
		}
	}
}

func TestABodyThatIsCutOffDropsWhatWasHeld(t *testing.T) {
	var got strings.Builder
	from := io.MultiReader(strings.NewReader("("+key[:20]), iotest.ErrReader(io.ErrUnexpectedEOF))
	if err := copierFor(key).Body(t.Context(), &got, from, Complete); !errors.Is(err, io.ErrUnexpectedEOF) || got.String() != "(" {
		t.Errorf("got %q and %v", &got, err)
	}
}

func TestAWebSocketMessageIsMaskedAcrossItsFrames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		padding := strings.Repeat(".", pick(t, 0, 200, 70_000))
		var sent, want []byte
		text, masked := padding+key+"s", padding+stars(key)+"s"
		for opcode := byte(1); text != ""; opcode = 0 {
			size := rapid.IntRange(max(0, len(text)-len(key)-1), len(text)).Draw(t, "size")
			if size == len(text) {
				opcode |= 0x80
			}
			header := []byte{opcode, byte(size)}
			if size > 0xffff {
				header = binary.BigEndian.AppendUint64([]byte{opcode, 127}, uint64(size))
			} else if size > 125 {
				header = binary.BigEndian.AppendUint16([]byte{opcode, 126}, uint16(size))
			}
			ping := pick(t, "", "\x89\x02hi")
			sent, want = slices.Concat(sent, header, []byte(text[:size]+ping)), slices.Concat(want, header, []byte(masked[:size]+ping))
			text, masked = text[size:], masked[size:]
		}
		var got bytes.Buffer
		// The error shows that the message's last byte did not wait for the stream's end.
		from := io.MultiReader(iotest.HalfReader(bytes.NewReader(sent)), iotest.ErrReader(io.ErrClosedPipe))
		if err := copierFor(key).WebSocket(t.Context(), &got, from); !errors.Is(err, io.ErrClosedPipe) || !bytes.Equal(got.Bytes(), want) {
			t.Fatalf("got %q and %v", strings.ReplaceAll(got.String(), "..", ""), err)
		}
	})
}

func TestGRPCMessagesAreSearchedOneByOne(t *testing.T) {
	message := func(flags byte, payload string) string {
		return string(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(payload)))) + payload
	}
	harmless := message(0, "") + message(0, "keys") + message(1, string(packers["gzip"]([]byte("harmless"))))
	var got strings.Builder
	err := copierFor(key).GRPC(t.Context(), &got, strings.NewReader(harmless+message(0, key)+message(1, string(packers["gzip"]([]byte(key))))))
	if _, unsafe := errors.AsType[*UnsafeError](err); !unsafe || got.String() != harmless+message(0, stars(key)) {
		t.Errorf("got %q and %v", &got, err)
	}
}

// BenchmarkSearch has the masking alone. The gateway's BenchmarkDownload has it with TLS and HTTP.
func BenchmarkSearch(b *testing.B) {
	const size = 8 << 20
	for name, content := range map[string][]byte{
		"binary": noise(1, size), "base64": base64.StdEncoding.AppendEncode(nil, noise(1, size*3/4)),
		"json": bytes.Repeat([]byte(`{"id": 1234567, "url": "https://a.test/items/9f86d081884c7d65?q=a%20b", "text": "It is \"so\".\n"}`+"\n"), size/100),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(content)))
			for b.Loop() {
				must(0, copierFor(key).Body(b.Context(), io.Discard, bytes.NewReader(content), Complete))
			}
		})
	}
}
