package vmlinux

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"os/exec"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"
)

func elfImage(machine elf.Machine, text string) []byte {
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	image, _ := binary.Append(nil, binary.LittleEndian, header)
	return append(image, text...)
}

// The call instruction gives xz's x86 filter something to rewrite.
var sample = elfImage(elf.EM_X86_64, "\xe8\x10\x00\x00\x00Linux version %s (\x00Linux version 6.12.1+deb13-cloud-amd64 (builder)")

func bzImage(payload []byte) []byte {
	const offset = 100
	image := make([]byte, 3*sectorSize+offset)
	image[setupSectorsAt] = 2
	copy(image[magicAt:], "HdrS\x0f\x02")
	binary.LittleEndian.PutUint32(image[payloadOffsetAt:], offset)
	binary.LittleEndian.PutUint32(image[payloadLengthAt:], uint32(len(payload)))
	return append(append(image, payload...), "the decompressor"...)
}

func sized(stream []byte) []byte {
	return binary.LittleEndian.AppendUint32(stream, uint32(len(sample)))
}

func gzipped() []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write(sample)
	_ = writer.Close()
	return out.Bytes()
}

func wantSample(t *testing.T, image []byte) {
	t.Helper()
	kernel, err := parse(image)
	if err != nil || !bytes.Equal(kernel.ELF, sample) || kernel.Release != "6.12.1+deb13-cloud-amd64" {
		t.Errorf("got %q, %v", kernel, err)
	}
}

func TestEveryFormYieldsTheELFImage(t *testing.T) {
	t.Run("elf", func(t *testing.T) { wantSample(t, sample) })
	t.Run("gzip", func(t *testing.T) { wantSample(t, bzImage(gzipped())) })
	t.Run("zstd", func(t *testing.T) { wantSample(t, bzImage(sized(zstd.EncodeTo(nil, sample)))) })
	t.Run("xz", func(t *testing.T) {
		xz := exec.CommandContext(t.Context(), "xz", "--check=crc32", "--x86", "--lzma2=dict=32MiB") // as the kernel's build does
		xz.Stdin = bytes.NewReader(sample)
		stream, err := xz.Output()
		if err != nil {
			t.Skip("needs xz: ", err)
		}
		wantSample(t, bzImage(sized(stream)))
	})
}

func TestOtherFilesAreRefusedByCause(t *testing.T) {
	whole := bzImage(gzipped())
	for cause, image := range map[string][]byte{
		"neither an ELF":                   []byte("text"),
		"truncated":                        whole[:len(whole)-30],
		"not zstd, xz or gzip":             bzImage([]byte("BZh91AY&SY")),
		"does not match the recorded size": bzImage(sized(zstd.EncodeTo(nil, sample[1:]))),
		"not x86_64":                       elfImage(elf.EM_AARCH64, "Linux version 6.1 ("),
		"but not a Linux kernel":           elfImage(elf.EM_X86_64, ""),
	} {
		if _, err := parse(image); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestDamageNeverYieldsAnotherKernel(t *testing.T) {
	whole := bzImage(gzipped())
	rapid.Check(t, func(t *rapid.T) {
		image := bytes.Clone(whole)
		at := rapid.OneOf(rapid.IntRange(setupSectorsAt, headerEnd), rapid.IntRange(3*sectorSize, len(image)-1))
		for range 3 {
			image[at.Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		}
		if kernel, err := parse(image); err == nil && !bytes.Equal(kernel.ELF, sample) {
			t.Fatal("a damaged image was accepted")
		}
	})
}
