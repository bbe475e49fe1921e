// Package guest is the agent's side of guestapi. It needs no VM: what only init can do is behind Machine.
package guest

import (
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/account"
	"example.com/space/engine/internal/guest/process"
	"example.com/space/engine/internal/guest/stage"
	"example.com/space/engine/internal/guest/usage"
	"example.com/space/engine/internal/guestapi"
)

// Machine is the VM as a whole. The server calls one method at a time, SetClock and Reclaim aside.
type Machine interface {
	stage.Processes
	// Freeze stops the user's processes and deals with the disks. If it fails, they run.
	Freeze(guestapi.Disks) error
	// Thaw undoes Freeze.
	Thaw() error
	// Activate applies an identity and thaws.
	Activate(guestapi.Identity) error
	SetClock(time.Time) error
	// MountVolume mounts a drive on a folder, unless it is mounted. A new volume is given to owner.
	MountVolume(drive guestapi.Drive, dir string, owner account.Account) error
	// StartSystemd starts the image's systemd, if it has one that does not run yet.
	StartSystemd() error
	// ReleaseDisk unmounts the root disk, so that the next Activate mounts another.
	ReleaseDisk() error
	// Reclaim frees most of the page cache that no process has mapped.
	Reclaim() error
	// Shutdown ends the user's processes, and leaves the volumes clean. With root, it leaves the root disk clean too.
	Shutdown(root bool) error
}

// Server answers a worker.
type Server struct {
	machine   Machine
	accounts  account.Database
	processes *process.Table
	stage     *stage.Stage
	usage     usage.Recorder
	watches   watches

	lifecycle sync.Mutex
	frozen    bool
	thawed    *sync.Cond

	mu       sync.Mutex
	token    guestapi.Token
	defaults account.Defaults
	calls    map[*call]struct{}
}

// NewServer returns a Server that has the zero token.
func NewServer(machine Machine, config process.Config) *Server {
	s := &Server{
		machine: machine, accounts: config.Accounts, processes: process.NewTable(config),
		stage: stage.New(machine), calls: map[*call]struct{}{},
	}
	s.thawed = sync.NewCond(&s.lifecycle)
	return s
}

// Serve answers connections until the listener is closed.
func (s *Server) Serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors or memory, which passes
			continue
		}
		go s.serve(&call{conn: conn, frames: guestapi.NewReader(conn, guestapi.MaxWorkerPayload)})
	}
}

// call is one connection and what it asked for.
type call struct {
	guestapi.Request
	conn     net.Conn
	frames   *guestapi.Reader
	defaults account.Defaults
}

func (c *call) send(frame []byte) error {
	_, err := c.conn.Write(frame)
	return err
}

// done reports success unless there is an error to return.
func (c *call) done(err error) error {
	if err != nil {
		return err
	}
	return c.send(guestapi.Encode(guestapi.FrameDone, nil))
}

func (s *Server) track(c *call) (forget func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[c] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.calls, c)
	}
}

func (s *Server) serve(c *call) {
	growStack(0)
	defer s.track(c)()
	defer c.conn.Close()
	err := s.admit(c)
	if err == nil && c.Root != "" {
		err = inRoot(c.Root, func() error { return s.dispatch(c) })
	} else if err == nil {
		err = s.dispatch(c)
	}
	if err != nil && c.send(guestapi.EncodeFailure(err)) == nil {
		// Closing on unread data would reset the connection, and the report could be lost.
		_ = c.conn.SetReadDeadline(time.Now().Add(time.Minute))
		_, _ = io.Copy(io.Discard, c.conn)
	}
}

// growStack grows a new goroutine's stack in one step, while it is shallow and before its request has arrived.
// Otherwise the runtime copies the stack several times in the middle of the call.
//
//go:noinline
func growStack(index int) byte {
	var frame [12 << 10]byte
	return frame[index]
}

func (s *Server) admit(c *call) error {
	presented, err := c.frames.ReadPreamble()
	if err != nil {
		return err
	}
	frame, err := c.frames.Next()
	if err != nil {
		return err
	}
	if frame.Type != guestapi.FrameRequest {
		return frame.Unexpected()
	}
	if err := frame.Decode(&c.Request); err != nil {
		return err
	}
	s.mu.Lock()
	token := s.token
	c.defaults = s.defaults
	s.mu.Unlock()

	matches := func(other guestapi.Token) bool { return subtle.ConstantTimeCompare(token[:], other[:]) == 1 }
	// A worker that missed the answer to Activate repeats it over a connection with the old token.
	repeated := c.Op == guestapi.OpActivate && matches(c.Identity.Token)
	if !matches(presented) && !repeated {
		return engine.Errorf(engine.CodeForbidden, "the sandbox's agent refused the worker's token: run `space restart` on the sandbox")
	}
	if token == (guestapi.Token{}) && c.Op != guestapi.OpPing && c.Op != guestapi.OpFreeze && c.Op != guestapi.OpActivate {
		return engine.Errorf(engine.CodeForbidden, "the sandbox's agent has not been activated")
	}
	return nil
}

func (s *Server) dispatch(c *call) error {
	switch c.Op {
	case guestapi.OpPing:
		return c.done(nil)
	case guestapi.OpFreeze:
		return c.done(s.freeze(c.Disks))
	case guestapi.OpThaw:
		return c.done(s.thaw(c.Time))
	case guestapi.OpSetClock:
		return c.done(s.machine.SetClock(c.Time))
	case guestapi.OpMountVolumes:
		return c.done(s.mountVolumes(c.Volumes, c.defaults))
	case guestapi.OpStartSystemd:
		return c.done(s.startSystemd())
	case guestapi.OpActivate:
		return c.done(s.activate(c))
	case guestapi.OpShutdown:
		return c.done(s.shutdown(c.Disks != guestapi.DisksUntouched))
	case guestapi.OpReleaseDisk:
		return c.done(s.releaseDisk())
	case guestapi.OpReclaim:
		return c.done(s.machine.Reclaim())
	case guestapi.OpStart, guestapi.OpAttach:
		return s.attach(c)
	case guestapi.OpSignal, guestapi.OpResize, guestapi.OpInput:
		return s.control(c)
	case guestapi.OpStat, guestapi.OpList, guestapi.OpMakeDir, guestapi.OpRemove, guestapi.OpMove,
		guestapi.OpReadFile, guestapi.OpWriteFile, guestapi.OpReadArchive, guestapi.OpWriteArchive,
		guestapi.OpPutFile, guestapi.OpInspect, guestapi.OpChange, guestapi.OpWalk, guestapi.OpReadFrom, guestapi.OpSync,
		guestapi.OpScan, guestapi.OpGather, guestapi.OpPrune, guestapi.OpUpdate:
		return s.file(c)
	case guestapi.OpWatch, guestapi.OpAddWatcher, guestapi.OpPollWatcher, guestapi.OpRemoveWatcher:
		return s.watch(c)
	case guestapi.OpUsage:
		return s.reportUsage(c)
	case guestapi.OpConnect:
		return connect(c)
	case guestapi.OpOpenStage, guestapi.OpApplyLayer, guestapi.OpPlaceFiles, guestapi.OpCopyFromDrive, guestapi.OpMakeWorkdir,
		guestapi.OpBeginStep, guestapi.OpMount, guestapi.OpEndStep, guestapi.OpFreezeDrive, guestapi.OpExportStage, guestapi.OpForwardAgent:
		return stage.Explain(serveStage(c, s.stage))
	default:
		return engine.Errorf(engine.CodeFailedPrecondition,
			"the sandbox's agent is too old for %.40q: run `space restart` on the sandbox", c.Op)
	}
}
