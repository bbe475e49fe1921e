package process

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// longLine is a little under the 4095 bytes beyond which a terminal in line mode throws input away.
const longLine = 4000

// keyboard types into a terminal.
type keyboard struct {
	terminal *os.File
	column   int
}

// Write hands a long line over in parts: behind other characters, the end-of-file key only flushes them to the reader.
func (k *keyboard) Write(data []byte) (int, error) {
	written := 0
	for i, key := range data {
		k.column++
		if key == '\n' || key == '\r' {
			k.column = 0
		}
		if printable := key >= ' ' && key != 0x7f; k.column < longLine || !printable {
			continue
		}
		k.column = 0
		n, err := k.terminal.Write(data[written : i+1])
		if written += n; err != nil {
			return written, err
		}
		if eof, lineMode := k.eofKey(); lineMode {
			if _, err := k.terminal.Write([]byte{eof}); err != nil {
				return written, err
			}
		}
	}
	n, err := k.terminal.Write(data[written:])
	return written + n, err
}

// endInput presses the key twice in an unfinished line, where the first press only flushes.
func (k *keyboard) endInput() error {
	eof, lineMode := k.eofKey()
	keys := []byte{eof}
	if lineMode && k.column > 0 {
		keys = append(keys, eof)
	}
	k.column = 0
	_, err := k.terminal.Write(keys)
	return err
}

func (k *keyboard) eofKey() (key byte, lineMode bool) {
	key = 'D' & 0x1f
	_ = control(k.terminal, func(fd int) error {
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		if err == nil && modes.Cc[unix.VEOF] != 0 {
			key, lineMode = modes.Cc[unix.VEOF], modes.Lflag&unix.ICANON != 0
		}
		return err
	})
	return key, lineMode
}

// release leaves the terminal open, since its pump owns it.
func (k *keyboard) release() { _ = k.terminal.SetWriteDeadline(time.Unix(1, 0)) }
