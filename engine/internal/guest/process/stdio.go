package process

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/account"
)

// stdio is both ends of a process's standard streams. The agent's ends do not block, and the child's do.
type stdio struct {
	child                 [3]int
	stdin, stdout, stderr *os.File
	// terminal is set in place of the three above.
	terminal *os.File
}

func openStdio(l launch) (*stdio, error) {
	s := &stdio{child: [3]int{-1, -1, -1}}
	open := s.openPipes
	if l.PTY != nil {
		open = s.openTerminal
	}
	if err := open(l); err != nil {
		s.close()
		return nil, fmt.Errorf("open the standard streams: %w", err)
	}
	return s, nil
}

func (s *stdio) openPipes(l launch) (err error) {
	const readEnd, writeEnd = 0, 1
	if l.Stdin {
		s.stdin, s.child[0], err = openPipe(l.account, writeEnd)
	} else {
		s.child[0], err = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return err
	}
	if l.Stdin {
		_, _ = unix.FcntlInt(uintptr(s.child[0]), unix.F_SETPIPE_SZ, largePipeBytes)
	}
	if s.stdout, s.child[1], err = openPipe(l.account, readEnd); err != nil {
		return err
	}
	s.stderr, s.child[2], err = openPipe(l.account, readEnd)
	return err
}

// openPipe gives the pipe to the user, who could not open /dev/stdout otherwise.
func openPipe(owner account.Account, agentEnd int) (agent *os.File, child int, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, -1, err
	}
	if _, err = unix.FcntlInt(uintptr(ends[agentEnd]), unix.F_SETFL, unix.O_NONBLOCK); err == nil {
		err = unix.Fchown(ends[0], int(owner.UID), int(owner.GID))
	}
	return os.NewFile(uintptr(ends[agentEnd]), "pipe"), ends[1-agentEnd], err
}

const terminalFlags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC

// openPeer opens the end of a terminal that its programs have.
func openPeer(master int, flags uintptr) (int, error) {
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, terminalFlags|flags)
	if errno != 0 {
		return -1, errno
	}
	return int(peer), nil
}

func (s *stdio) openTerminal(l launch) error {
	master, err := unix.Open("/dev/ptmx", terminalFlags|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	s.terminal = os.NewFile(uintptr(master), "terminal")
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return err
	}
	slave, err := openPeer(master, 0)
	if err != nil {
		return err
	}
	s.child = [3]int{slave, slave, slave}
	if err := unix.Fchown(slave, int(l.account.UID), -1); err != nil {
		return err
	}
	modes, err := unix.IoctlGetTermios(slave, unix.TCGETS)
	if err != nil {
		return err
	}
	modes.Iflag |= unix.IUTF8 // so that backspace erases a whole character
	if err := unix.IoctlSetTermios(slave, unix.TCSETS, modes); err != nil {
		return err
	}
	return resize(s.terminal, *l.PTY)
}

func (s *stdio) closeChildStdin() {
	_ = unix.Close(s.child[0])
	s.child[0] = -1
}

func (s *stdio) closeChild() {
	for _, fd := range slices.Compact(s.child[:]) {
		if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
	s.child = [3]int{-1, -1, -1}
}

func (s *stdio) close() {
	s.closeChild()
	for _, file := range []*os.File{s.stdin, s.stdout, s.stderr, s.terminal} {
		_ = file.Close()
	}
}

func resize(terminal *os.File, size engine.TerminalSize) error {
	return control(terminal, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Cols})
	})
}

// control lends a file's descriptor, which cannot be closed meanwhile.
func control(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = use(int(fd)) }); closed != nil {
		return closed
	}
	return err
}
