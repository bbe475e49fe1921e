package engine

import (
	"slices"
	"strings"
	"time"
)

// CreateCommand asks for a process in a sandbox.
type CreateCommand struct {
	Command []string          `json:"command" doc:"The program and its arguments. They are not passed through a shell."`
	Cwd     string            `json:"cwd,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	User    string            `json:"user,omitempty" doc:"A name or uid, with an optional :group."`
	Timeout Duration          `json:"timeout,omitempty" doc:"After this time, the whole process group is killed."`
	Stdin   bool              `json:"stdin,omitempty" doc:"Keeps stdin open. Otherwise the process reads end-of-file."`
	PTY     *TerminalSize     `json:"pty,omitempty"`
	Tag     string            `json:"tag,omitempty" doc:"With remove:<the sandbox's id>, the sandbox is deleted once the process has ended."`
}

// MaxCommandBytes limits a command's arguments and variables together. It equals Linux's default limit.
const MaxCommandBytes = 2 << 20

func (c CreateCommand) bytes() int {
	total := len(c.Cwd) + len(c.User) + len(c.Tag)
	for _, argument := range c.Command {
		total += len(argument) + 1
	}
	for name, value := range c.Env {
		total += len(name) + len(value) + 2
	}
	return total
}

// Validate reports the first invalid value.
func (c CreateCommand) Validate() error {
	if len(c.Command) == 0 || c.Command[0] == "" {
		return Errorf(CodeInvalidRequest, `command is empty: give a program and its arguments, like ["ls", "-l"]`)
	}
	if c.bytes() > MaxCommandBytes {
		return Errorf(CodeInvalidRequest,
			"the command and its variables are over %d MiB: send large data as a file or on stdin", MaxCommandBytes>>20)
	}
	hasNUL := func(text string) bool { return strings.ContainsRune(text, 0) }
	if slices.ContainsFunc(c.Command, hasNUL) || hasNUL(c.Cwd) || hasNUL(c.User) {
		return Errorf(CodeInvalidRequest, "command, cwd and user cannot hold a NUL character")
	}
	return validateEnv(c.Env)
}

// TerminalSize is the size of a terminal in characters.
type TerminalSize struct {
	Cols uint16 `json:"cols"`
	Rows uint16 `json:"rows"`
}

// Signal is a Linux signal number, from 1 to MaxSignal.
type Signal int

// The signals that the API itself names.
const (
	SignalKill Signal = 9
	MaxSignal  Signal = 64
)

// ProcessState is where a process is in its life.
type ProcessState string

// The states of a process. A pending one starts when its stream is first opened.
const (
	ProcessPending ProcessState = "pending"
	ProcessRunning ProcessState = "running"
	ProcessExited  ProcessState = "exited"
)

// ExitStatus is how a process ended.
type ExitStatus string

// The ways a process ends. ExitUnknown means that its VM stopped while it ran.
const (
	ExitExited   ExitStatus = "exited"
	ExitSignaled ExitStatus = "signaled"
	ExitTimedOut ExitStatus = "timed_out"
	ExitUnknown  ExitStatus = "unknown"
)

// Exit codes that do not come from the program itself. Death by signal n is 128+n.
const (
	ExitCodeUnknown       = -1
	ExitCodeTimedOut      = 124
	ExitCodeNotExecutable = 126
	ExitCodeNotFound      = 127
)

// Exit describes how a process ended.
type Exit struct {
	Code   int        `json:"code"`
	Status ExitStatus `json:"status"`
	// Message says why the program could not start, why it was killed, or why its end is unknown.
	Message string `json:"message,omitempty"`
	// Reason is ReasonNoUser if the program could not start because its user does not exist, ReasonOutOfMemory, or empty.
	Reason ErrorReason `json:"reason,omitempty"`
}

// ReasonOutputOpen is the reason of an EventProcessExited after which more output has come, or may come, from
// processes that outlive the command. Attach again to read that output.
const ReasonOutputOpen = "output_open"

// Process is a command in a sandbox. Its environment is never reported.
type Process struct {
	ID         ProcessID    `json:"process_id"`
	PID        int          `json:"pid"`
	Command    []string     `json:"command"`
	Cwd        *string      `json:"cwd"`
	User       *string      `json:"user"`
	Tag        *string      `json:"tag"`
	State      ProcessState `json:"state"`
	Stdin      bool         `json:"stdin"`
	Terminal   bool         `json:"terminal"`
	CreatedAt  time.Time    `json:"created_at"`
	ExitCode   *int         `json:"exit_code,omitempty"`
	ExitStatus ExitStatus   `json:"exit_status,omitempty"`
	ExitReason ErrorReason  `json:"exit_reason,omitempty" doc:"out_of_memory if the process, or one that it started, was killed for lack of memory."`
	EndedAt    *time.Time   `json:"ended_at,omitempty"`
	OutputOpen bool         `json:"output_open,omitempty" doc:"The process has exited, but processes that it started hold its output open. Their output is kept too."`
}

// Command is a session on a process.
type Command struct {
	SessionID SessionID    `json:"session_id"`
	ProcessID ProcessID    `json:"process_id"`
	SandboxID SandboxID    `json:"sandbox_id"`
	State     ProcessState `json:"state"`
	Attach    Attach       `json:"attach"`
	CreatedAt time.Time    `json:"created_at"`
	UpdatedAt time.Time    `json:"updated_at"`
	ExpiresAt *time.Time   `json:"expires_at"`
}

// AttachWindow is how long a session's token admits new connections, and how long a pending process waits for one.
const AttachWindow = 5 * time.Minute

// Attach says how to connect to a session. Its URLs are relative to the data plane's.
type Attach struct {
	URL            string    `json:"url"`
	EventsURL      string    `json:"events_url"`
	Token          string    `json:"token"`
	ExpiresAt      time.Time `json:"expires_at"`
	TokenTransport string    `json:"token_transport"`
}

// AttachProcess asks for a new session on a process that exists.
type AttachProcess struct {
	Owner bool `json:"owner,omitempty" doc:"Makes the process wait for this session to read its output, as it does for the session that started it."`
}

// RemoveTag returns the tag of a process whose end deletes that sandbox. It does not apply to the sandbox's forks.
func RemoveTag(sandbox SandboxID) string { return "remove:" + string(sandbox) }
