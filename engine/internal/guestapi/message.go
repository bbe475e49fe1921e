package guestapi

import (
	"time"

	"example.com/space/engine"
)

// Op is what a connection asks for.
type Op string

// The operations. Each is answered by FrameDone or FrameFailure, unless said otherwise.
const (
	OpPing         Op = "ping"
	OpFreeze       Op = "freeze"
	OpActivate     Op = "activate"
	OpShutdown     Op = "shutdown"
	OpThaw         Op = "thaw"
	OpSetClock     Op = "set_clock"
	OpMountVolumes Op = "mount_volumes"
	OpReleaseDisk  Op = "release_disk"
	OpReclaim      Op = "reclaim"
	OpStartSystemd Op = "start_systemd"

	// Answered by FrameAttached, output and FrameExit, while the worker sends FrameAck and at last FrameFinish.
	OpStart  Op = "start"
	OpAttach Op = "attach"

	OpSignal Op = "signal"
	OpResize Op = "resize"
	// Followed by FrameInput and FrameCloseStdin, each with an answer of its own.
	OpInput Op = "input"

	OpRemove Op = "remove"
	OpMove   Op = "move"
	OpSync   Op = "sync"
	// Answered by FrameFileInfo: one, or for a list any number and then FrameDone.
	OpStat    Op = "stat"
	OpMakeDir Op = "make_dir"
	OpList    Op = "list"
	// Answered by a stream: any number of FrameData, then FrameDone.
	OpReadFile    Op = "read_file"
	OpReadArchive Op = "read_archive"
	// Followed by a stream. A written file is answered by FrameFileInfo, and an archive's FrameDone holds an engine.CopyReport.
	OpWriteFile    Op = "write_file"
	OpWriteArchive Op = "write_archive"
	OpPutFile      Op = "put_file"
	// Answered by FrameFileInfo with FileDetails: one, or for a walk any number and then FrameDone.
	OpInspect Op = "inspect"
	OpChange  Op = "change"
	OpWalk    Op = "walk"
	// Answered by FrameFileInfo and a stream.
	OpReadFrom Op = "read_from"

	// Answered by FrameDone, and then FrameFileEvent until a failure or the end of the connection.
	OpWatch Op = "watch"
	// Answered by any number of FrameFileEvent, then FrameDone.
	OpPollWatcher   Op = "poll_watcher"
	OpAddWatcher    Op = "add_watcher"
	OpRemoveWatcher Op = "remove_watcher"

	// Answered by FrameDone, and then a stream goes each way. Once both have ended, the agent sends one more FrameDone.
	OpConnect Op = "connect"

	// The operations of a build VM on its stage. The arguments are in Request.Stage.
	OpOpenStage     Op = "open_stage"
	OpCopyFromDrive Op = "copy_from_drive"
	OpMakeWorkdir   Op = "make_workdir"
	OpBeginStep     Op = "begin_step"
	// Answered by FrameShortages.
	OpEndStep Op = "end_step"
	// Followed by a stream.
	OpApplyLayer Op = "apply_layer"
	OpPlaceFiles Op = "place_files"
	OpMount      Op = "mount"
	// Answered by a stream.
	OpFreezeDrive Op = "freeze_drive"
	OpExportStage Op = "export_stage"
	// OpForwardAgent is answered with FrameDone. Then the guest sends requests to an SSH agent, each in a FrameData, and
	// gets each reply in one.
	OpForwardAgent Op = "forward_agent"
)

// Request is an operation and its arguments, which are those of the Client's method.
type Request struct {
	Op       Op       `json:"op"`
	Identity Identity `json:"identity,omitzero"`
	Root     string   `json:"root,omitempty"`

	Disks   Disks     `json:"disks,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Volumes []string  `json:"volumes,omitempty"`

	Process engine.ProcessID     `json:"process,omitempty"`
	Command engine.CreateCommand `json:"command,omitzero"`
	After   engine.Seq           `json:"after,omitempty"`
	Signal  engine.Signal        `json:"signal,omitempty"`
	Size    engine.TerminalSize  `json:"size,omitzero"`
	InputID string               `json:"input_id,omitempty"`
	Strict  bool                 `json:"strict,omitempty"`

	File      FileTarget `json:"file,omitzero"`
	Follow    bool       `json:"follow,omitempty"`
	Recursive bool       `json:"recursive,omitempty"`
	AfterName string     `json:"after_name,omitempty"`
	Limit     int        `json:"limit,omitempty"`
	To        string     `json:"to,omitempty"`
	Mode      uint32     `json:"mode,omitempty"`
	Preserve  bool       `json:"preserve,omitempty"`
	Exclusive bool       `json:"exclusive,omitempty"`

	Change     FileChange `json:"change,omitzero"`
	Attributes Attributes `json:"attributes,omitempty"`
	Depth      int        `json:"depth,omitempty"`
	Offset     int64      `json:"offset,omitempty"`

	Watch   WatchOptions `json:"watch,omitzero"`
	Watcher WatcherID    `json:"watcher,omitempty"`

	Port engine.Port `json:"port,omitempty"`

	Stage StageRequest `json:"stage,omitzero"`
}

// Attached opens a process's output.
type Attached struct {
	PID int `json:"pid"`
	// Next is the number of the first chunk to come.
	Next engine.Seq `json:"next"`
}

// Exited ends a process's output, unless OutputOpen is set. Then processes that outlive it hold its output open:
// their chunks follow, and at last the same exit without OutputOpen.
type Exited struct {
	engine.Exit
	OutputOpen bool `json:"output_open,omitempty"`
}
