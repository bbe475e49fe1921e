package sshd

import (
	"io"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

const (
	signalBase = 128
	// exitSSHFailed is what ssh exits with when it, and not the command, has failed.
	exitSSHFailed = 255
)

func (s *session) sendInput() {
	if _, err := io.Copy(s.process.Stdin(), s.channel); err != nil {
		_, _ = io.Copy(io.Discard, s.channel)
	}
	s.endInput()
}

func (s *session) endInput() {
	if s.command.PTY == nil { // As under sshd, a terminal's input has no end.
		_ = s.process.Stdin().Close()
	}
}

// relayOutput reads no faster than the client does, and so the process waits for it.
func (s *session) relayOutput() {
	defer close(s.finished)
	defer s.channel.Close()
	s.process.OnSandboxState = func(event engine.Event) { s.complain(event.Message) }
	exit, err := s.process.Copy(&stdout{session: s}, s.channel.Stderr())
	s.exited.Store(err == nil)
	if err != nil {
		exit = engine.Exit{Code: engine.ExitCodeUnknown, Message: err.Error()}
	}
	if exit.Message != "" {
		s.complain(exit.Message)
	}
	_ = s.channel.CloseWrite()
	name, payload := exitRequest(exit)
	_, _ = s.channel.SendRequest(name, false, payload)
}

func (s *session) complain(message string) {
	line := "space: " + termtext.Line(message) + "\n"
	if s.command.PTY != nil {
		line = strings.ReplaceAll(line, "\n", "\r\n")
	}
	_, _ = io.WriteString(s.channel.Stderr(), line)
}

func exitRequest(exit engine.Exit) (name string, payload []byte) {
	if signal := unix.SignalName(syscall.Signal(exit.Code - signalBase)); exit.Status == engine.ExitSignaled && signal != "" {
		return "exit-signal", ssh.Marshal(struct {
			Signal            string
			CoreDumped        bool
			Message, Language string
		}{Signal: strings.TrimPrefix(signal, "SIG")})
	}
	if exit.Code < 0 {
		exit.Code = exitSSHFailed
	}
	return "exit-status", ssh.Marshal(struct{ Status uint32 }{uint32(exit.Code)})
}

// stdout hangs up on a process that writes what nobody reads, where a pipe would have broken.
type stdout struct {
	*session
	hungUp bool
}

func (out *stdout) Write(data []byte) (int, error) {
	if !out.unread.Load() {
		return out.channel.Write(data)
	}
	if !out.hungUp {
		out.hungUp = true
		out.hangUp()
	}
	return len(data), nil
}

func (s *session) hangUp() { _ = s.process.Signal(engine.Signal(syscall.SIGHUP)) }

// leave cleans up after the channel has closed.
func (s *session) leave() {
	if !s.exited.Load() {
		s.hangUp()
		s.endInput()
	}
	_ = s.process.Close()
	<-s.finished
}
