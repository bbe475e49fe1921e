package engine

// EventType names an event of a session's stream.
type EventType string

// The events of a session. The last two appear only on a WebSocket.
const (
	EventCommand         EventType = "command"
	EventAttached        EventType = "attached"
	EventProcessStarted  EventType = "process_started"
	EventStdout          EventType = "stdout"
	EventStderr          EventType = "stderr"
	EventProcessExited   EventType = "process_exited"
	EventResyncRequired  EventType = "resync_required"
	EventSandboxState    EventType = "sandbox_state"
	EventError           EventType = "error"
	EventClosed          EventType = "closed"
	EventInputAccepted   EventType = "input_accepted"
	EventControlAccepted EventType = "control_accepted"
)

// The reasons of EventResyncRequired and EventClosed.
const (
	ReasonCursorOutOfWindow = "cursor_out_of_window"
	ReasonBackendClosed     = "backend_closed"
	ReasonClientClosed      = "client_closed"
	ReasonCaughtUp          = "caught_up"
	ReasonError             = "error"
)

// Seq numbers a process's chunks of output from 1, with one counter for stdout and stderr.
// A client numbers its own frames with it too.
type Seq uint64

// Event is one message of a session's stream. Its type decides which fields are set.
// In an EventError, and in the EventProcessExited of a program that could not start, Reason holds an ErrorReason.
type Event struct {
	Type            EventType    `json:"type"`
	Command         *Command     `json:"command,omitempty"`
	SessionID       SessionID    `json:"session_id,omitempty"`
	RouteGeneration int64        `json:"route_generation,omitempty"`
	CurrentNodeID   WorkerID     `json:"current_node_id,omitempty"`
	ProcessID       ProcessID    `json:"process_id,omitempty"`
	PID             int          `json:"pid,omitempty"`
	Seq             Seq          `json:"seq,omitempty"`
	Data            []byte       `json:"data_base64,omitempty"`
	ExitCode        *int         `json:"exit_code,omitempty"`
	Status          ExitStatus   `json:"status,omitempty"`
	State           SandboxState `json:"state,omitempty"`
	Reason          string       `json:"reason,omitempty"`
	Code            Code         `json:"code,omitempty"`
	Message         string       `json:"message,omitempty"`
	Retryable       *bool        `json:"retryable,omitempty"`
}

// FrameType names a message that a client sends on a session's WebSocket.
type FrameType string

// The frames of a client. FrameAttach comes first.
const (
	FrameAttach     FrameType = "attach"
	FrameInput      FrameType = "input"
	FrameResize     FrameType = "resize"
	FrameSignal     FrameType = "signal"
	FrameCloseStdin FrameType = "close_stdin"
	FrameHeartbeat  FrameType = "heartbeat"
	FrameClose      FrameType = "close"
)

// The limits on input on a WebSocket.
const (
	// MaxInputBytes is the most data in one input frame.
	MaxInputBytes = 256 << 10
	// InputWindowBytes is how much input may be unacknowledged before it delays later frames.
	InputWindowBytes = 2 << 20
)

// Frame is one message from a client. Its type decides which fields are set.
type Frame struct {
	Type  FrameType `json:"type"`
	Token string    `json:"token,omitempty"`
	// After resumes the output after that chunk, as Last-Event-ID does.
	After Seq `json:"after,omitempty"`
	// InputID identifies a client across reconnects. Input that repeats one of its Seq numbers is acknowledged and dropped.
	InputID string `json:"input_id,omitempty"`
	Seq     Seq    `json:"seq,omitempty"`
	Data    []byte `json:"data_base64,omitempty"`
	Cols    uint16 `json:"cols,omitempty"`
	Rows    uint16 `json:"rows,omitempty"`
	Signal  Signal `json:"signal,omitempty"`
}
