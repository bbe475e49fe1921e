// Package vmlinux reads an x86_64 Linux kernel, as an ELF image or a bzImage.
package vmlinux

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/klauspost/compress/zstd"
	"github.com/therootcompany/xz"
)

// Offsets in a bzImage's setup header, from the x86 boot protocol.
const (
	setupSectorsAt  = 0x1f1
	magicAt         = 0x202
	protocolAt      = 0x206
	payloadOffsetAt = 0x248
	payloadLengthAt = 0x24c
	headerEnd       = 0x250

	sectorSize      = 512
	payloadProtocol = 0x0208 // the first to say where the payload is
)

const (
	maxSize         = 1 << 30
	maxXZDictionary = 256 << 20
)

// Kernel is an image that both VMMs can boot.
type Kernel struct {
	ELF     []byte
	Release string // what uname -r prints
}

// Load reads the kernel in a file.
func Load(path string) (Kernel, error) {
	image, err := os.ReadFile(path)
	if err != nil {
		return Kernel{}, err
	}
	kernel, err := parse(image)
	if err != nil {
		return Kernel{}, fmt.Errorf("%s: %w", path, err)
	}
	return kernel, nil
}

var banner = regexp.MustCompile(`Linux version (\d+\.\d+[!-~]*) \(`)

func parse(image []byte) (Kernel, error) {
	if !bytes.HasPrefix(image, []byte(elf.ELFMAG)) {
		payload, err := bzImagePayload(image)
		if err != nil {
			return Kernel{}, err
		}
		if image, err = decompress(payload); err != nil {
			return Kernel{}, fmt.Errorf("unpack the bzImage: %w", err)
		}
	}
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return Kernel{}, fmt.Errorf("the kernel's ELF image is damaged: %w", err)
	}
	if file.Machine != elf.EM_X86_64 {
		return Kernel{}, fmt.Errorf("the kernel is for %v, not x86_64", file.Machine)
	}
	match := banner.FindSubmatch(image)
	if match == nil {
		return Kernel{}, errors.New("an ELF file, but not a Linux kernel")
	}
	return Kernel{ELF: image, Release: string(match[1])}, nil
}

func bzImagePayload(image []byte) ([]byte, error) {
	if len(image) < headerEnd || string(image[magicAt:magicAt+4]) != "HdrS" {
		return nil, errors.New("not a Linux kernel: neither an ELF image nor a bzImage")
	}
	if binary.LittleEndian.Uint16(image[protocolAt:]) < payloadProtocol {
		return nil, errors.New("the bzImage is older than Linux 2.6.26")
	}
	sectors := int64(image[setupSectorsAt])
	if sectors == 0 {
		sectors = 4
	}
	start := (sectors+1)*sectorSize + int64(binary.LittleEndian.Uint32(image[payloadOffsetAt:]))
	end := start + int64(binary.LittleEndian.Uint32(image[payloadLengthAt:]))
	if end > int64(len(image)) || end-start < 8 {
		return nil, errors.New("the bzImage is truncated")
	}
	return image[start:end], nil
}

// decompress unpacks a payload, whose last four bytes are its unpacked size. Only in gzip are they part of the stream.
func decompress(payload []byte) ([]byte, error) {
	stream := bytes.NewReader(payload[:len(payload)-4])
	var reader io.Reader
	var err error
	switch {
	case bytes.HasPrefix(payload, []byte("\x1f\x8b")):
		reader, err = gzip.NewReader(bytes.NewReader(payload))
	case bytes.HasPrefix(payload, []byte("\xfd7zXZ\x00")):
		reader, err = xz.NewReader(stream, maxXZDictionary)
	case bytes.HasPrefix(payload, []byte("\x28\xb5\x2f\xfd")):
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(stream, zstd.WithDecoderMaxMemory(maxSize)); err == nil {
			defer decoder.Close()
		}
		reader = decoder
	default:
		err = errors.New("its compression is not zstd, xz or gzip: pass the build's vmlinux instead")
	}
	if err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(payload[len(payload)-4:]))
	image, err := io.ReadAll(io.LimitReader(reader, min(size, maxSize)+1))
	if err == nil && int64(len(image)) != size {
		err = errors.New("its size does not match the recorded size")
	}
	return image, err
}
