package sshd

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// session is one channel. Its requests describe a command, start it, and then steer it.
type session struct {
	*Server
	channel ssh.Channel
	command engine.CreateCommand
	process *client.Session
	// unread is set once the client has nowhere to put stdout.
	unread atomic.Bool
	// finished is closed when the process has exited, or can no longer be followed.
	finished chan struct{}
	exited   atomic.Bool
}

// The payloads of requests, from RFC 4254.
type (
	text     struct{ Value string }
	variable struct{ Name, Value string }
	window   struct{ Cols, Rows, Width, Height uint32 }
	terminal struct {
		Kind                      string
		Cols, Rows, Width, Height uint32
		Modes                     []byte
	}
)

func (s *Server) serveSession(ctx context.Context, offer ssh.NewChannel, user string) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	// Shells and editors tell by these that they are remote. The user may be unable to enter the template's workdir.
	env := map[string]string{"SSH_CONNECTION": "127.0.0.1 0 127.0.0.1 22", "SSH_CLIENT": "127.0.0.1 0 22"}
	command := engine.CreateCommand{User: user, Cwd: "/", Env: env, Stdin: true}
	current := &session{Server: s, channel: channel, command: command, finished: make(chan struct{})}
	for request := range requests {
		if current.process != nil {
			_ = request.Reply(current.steer(request), nil)
			continue
		}
		accepted := current.prepare(ctx, request)
		_ = request.Reply(accepted, nil)
		if current.process != nil { // The reply goes ahead of the output and the exit.
			go current.sendInput()
			go current.relayOutput()
		}
	}
	if current.process != nil {
		current.leave()
	}
}

func (s *session) prepare(ctx context.Context, request *ssh.Request) bool {
	switch request.Type {
	case "env":
		return with(request, s.setVariable)
	case "pty-req":
		return with(request, s.addTerminal)
	case "window-change":
		return s.command.PTY != nil && with(request, func(w window) bool { *s.command.PTY = sizeOf(w.Cols, w.Rows); return true })
	case "shell":
		return s.start(ctx, engine.ProgramLogin)
	case "exec":
		return with(request, func(script text) bool {
			if !utf8.ValidString(script.Value) {
				return s.start(ctx, engine.ProgramLogin, engine.LoginQuoted, strconv.Quote(script.Value))
			}
			return s.start(ctx, engine.ProgramLogin, script.Value)
		})
	case "subsystem":
		return with(request, func(name text) bool { return name.Value == "sftp" && s.start(ctx, engine.ProgramSFTP) })
	case "auth-agent-req@openssh.com":
		s.Notify("agent forwarding (-A) is refused: anything in the sandbox could use your keys. See `space secret --help`")
	case "x11-req":
		s.Notify("X11 forwarding (-X) is refused: anything in the sandbox could read your screen and keyboard")
	}
	return false
}

func (s *session) steer(request *ssh.Request) bool {
	switch request.Type {
	case "window-change":
		return s.command.PTY != nil && with(request, func(w window) bool { return s.process.Resize(sizeOf(w.Cols, w.Rows)) == nil })
	case "signal":
		return with(request, func(name text) bool {
			signal := unix.SignalNum("SIG" + name.Value)
			return signal != 0 && s.process.Signal(engine.Signal(signal)) == nil
		})
	case "eow@openssh.com":
		s.unread.Store(true)
		return true
	default:
		return false
	}
}

// with decodes a request's payload and passes it to handle. It refuses a malformed payload.
func with[Payload any](request *ssh.Request, handle func(Payload) bool) bool {
	var payload Payload
	return ssh.Unmarshal(request.Payload, &payload) == nil && handle(payload)
}

func (s *session) setVariable(v variable) bool {
	alone := engine.CreateCommand{Command: []string{engine.ProgramLogin}, Env: map[string]string{v.Name: v.Value}}
	if alone.Validate() != nil {
		return false
	}
	s.command.Env[v.Name] = v.Value
	return true
}

func (s *session) addTerminal(t terminal) bool {
	s.command.PTY = new(sizeOf(t.Cols, t.Rows))
	s.command.Env[engine.TerminalModesVariable] = hex.EncodeToString(t.Modes)
	if t.Kind != "" {
		s.setVariable(variable{"TERM", t.Kind})
	}
	return true
}

// sizeOf supplies a size for a client that has no terminal of its own, and so sends zeros.
func sizeOf(cols, rows uint32) engine.TerminalSize {
	return engine.TerminalSize{Cols: uint16(min(cmp.Or(cols, 80), math.MaxUint16)), Rows: uint16(min(cmp.Or(rows, 24), math.MaxUint16))}
}

func (s *session) start(ctx context.Context, words ...string) bool {
	s.command.Command = words
	// The process outlasts ctx for as long as it takes to hang up on it.
	lasting, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abandon)()
	process, err := s.API.Exec(lasting, s.Sandbox, s.command)
	if err != nil && ctx.Err() == nil {
		s.Notify(fmt.Sprintf("%s: %v", s.Label, err))
	}
	s.process = process
	return err == nil
}
