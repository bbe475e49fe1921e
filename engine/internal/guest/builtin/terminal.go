package builtin

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
)

// The opcodes of RFC 4254 and RFC 8160. Speeds, parity and character sizes mean nothing to a pty.
var (
	characters = map[byte]int{
		1: unix.VINTR, 2: unix.VQUIT, 3: unix.VERASE, 4: unix.VKILL, 5: unix.VEOF, 6: unix.VEOL, 7: unix.VEOL2,
		8: unix.VSTART, 9: unix.VSTOP, 10: unix.VSUSP, 12: unix.VREPRINT, 13: unix.VWERASE, 14: unix.VLNEXT, 18: unix.VDISCARD,
	}
	inputFlags = map[byte]uint32{
		30: unix.IGNPAR, 31: unix.PARMRK, 32: unix.INPCK, 33: unix.ISTRIP, 34: unix.INLCR, 35: unix.IGNCR, 36: unix.ICRNL,
		37: unix.IUCLC, 38: unix.IXON, 39: unix.IXANY, 40: unix.IXOFF, 41: unix.IMAXBEL, 42: unix.IUTF8,
	}
	localFlags = map[byte]uint32{
		50: unix.ISIG, 51: unix.ICANON, 52: unix.XCASE, 53: unix.ECHO, 54: unix.ECHOE, 55: unix.ECHOK, 56: unix.ECHONL,
		57: unix.NOFLSH, 58: unix.TOSTOP, 59: unix.IEXTEN, 60: unix.ECHOCTL, 61: unix.ECHOKE, 62: unix.PENDIN,
	}
	outputFlags = map[byte]uint32{70: unix.OPOST, 71: unix.OLCUC, 72: unix.ONLCR, 73: unix.OCRNL, 74: unix.ONOCR, 75: unix.ONLRET}
)

// prepareTerminal does what sshd does before it starts a shell on a pty.
func prepareTerminal() error {
	text, given := os.LookupEnv(engine.TerminalModesVariable)
	if !given {
		return nil
	}
	modes, err := hex.DecodeString(text)
	if err != nil {
		return fmt.Errorf("%s: %w", engine.TerminalModesVariable, err)
	}
	terminal, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS)
	if err != nil {
		return fmt.Errorf("read the terminal's modes: %w", err)
	}
	applyModes(terminal, modes)
	name, _ := os.Readlink("/proc/self/fd/0")
	return errors.Join(unix.IoctlSetTermios(unix.Stdin, unix.TCSETS, terminal), os.Unsetenv(engine.TerminalModesVariable), os.Setenv("SSH_TTY", name))
}

func applyModes(terminal *unix.Termios, modes []byte) {
	const entryBytes, end, firstUndefined, noCharacter = 5, 0, 160, 255
	for ; len(modes) >= entryBytes && modes[0] != end && modes[0] < firstUndefined; modes = modes[entryBytes:] {
		opcode, value := modes[0], binary.BigEndian.Uint32(modes[1:])
		if index, known := characters[opcode]; known {
			if value == noCharacter {
				value = 0
			}
			terminal.Cc[index] = byte(value)
		}
		setFlag(&terminal.Iflag, inputFlags[opcode], value != 0)
		setFlag(&terminal.Lflag, localFlags[opcode], value != 0)
		setFlag(&terminal.Oflag, outputFlags[opcode], value != 0)
	}
}

func setFlag(flags *uint32, flag uint32, on bool) {
	*flags &^= flag
	if on {
		*flags |= flag
	}
}
