package workertest

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

// Request is a request to the agent.
type Request = guestapi.Request

// DialGuest implements workerapi.Worker, with an agent whose files are all in one folder.
func (w *Worker) DialGuest(ctx context.Context, _ engine.SandboxID) (io.ReadWriteCloser, error) {
	near, far := net.Pipe()
	w.Do(func(s *State) {
		if s.AgentAway {
			_ = far.Close()
		}
	})
	go func() {
		defer far.Close()
		call := agentCall{ctx: ctx, worker: w, conn: far, frames: guestapi.NewReader(far, guestapi.MaxWorkerPayload)}
		if err := call.serve(); err != nil {
			_ = call.send(guestapi.EncodeFailure(err))
		}
	}()
	return near, nil
}

type agentCall struct {
	Request
	ctx    context.Context
	worker *Worker
	conn   net.Conn
	frames *guestapi.Reader
}

func (c *agentCall) send(frame []byte) error {
	_, err := c.conn.Write(frame)
	return err
}

func (c *agentCall) done() error { return c.send(guestapi.Encode(guestapi.FrameDone, nil)) }

func (c *agentCall) serve() error {
	frame, err := c.frames.Next()
	if err != nil {
		return err
	}
	if err := frame.Decode(&c.Request); err != nil {
		return err
	}
	switch c.Op {
	case guestapi.OpResize:
		c.worker.Do(func(s *State) { s.Sizes = append(s.Sizes, c.Size) })
		return c.done()
	case guestapi.OpInput:
		return c.takeInput()
	default:
		return c.serveFiles()
	}
}

func (c *agentCall) takeInput() (err error) {
	c.worker.Do(func(s *State) { err = s.InputError })
	for err == nil {
		var frame guestapi.Frame
		if err = c.done(); err == nil {
			frame, err = c.frames.Next()
		}
		if err == nil {
			err = c.worker.Await(c.ctx, func(s *State) bool { return !s.InputBlocked || s.Exit != nil })
		}
		if err == nil {
			c.worker.Do(func(s *State) { s.take(c.InputID, frame) })
		}
	}
	return err
}

func (s *State) take(writer string, frame guestapi.Frame) {
	seq, data, _ := frame.Numbered()
	switch {
	case s.Exit != nil:
	case frame.Type == guestapi.FrameCloseStdin:
		s.StdinClosed = true
		if s.Echo {
			s.End(0)
		}
	case writer != "" && seq <= s.lastInput[writer]:
	case s.Echo:
		s.lastInput[writer] = seq
		s.Print(engine.EventStdout, data)
	default:
		s.lastInput[writer] = seq
		s.Input = append(s.Input, data...)
	}
}

func (c *agentCall) serveFiles() error {
	var files map[string][]byte
	var cut bool
	c.worker.Do(func(s *State) {
		s.FileCalls = append(s.FileCalls, c.Request)
		files, cut = maps.Clone(s.Files), s.CutDownloads
	})
	contents, exists := files[c.File.Path]
	switch {
	case c.Op == guestapi.OpWriteFile || c.Op == guestapi.OpWriteArchive:
		return c.store()
	case c.Op == guestapi.OpList:
		return c.list(files)
	case c.Op == guestapi.OpMakeDir:
		return c.describe(c.File.Path, nil)
	case !exists:
		return engine.Errorf(engine.CodeNotFound, "%s does not exist", c.File.Path)
	case c.Op == guestapi.OpStat:
		return c.describe(c.File.Path, contents)
	case c.Op != guestapi.OpReadFile && c.Op != guestapi.OpReadArchive:
		return c.done()
	case cut:
		return c.send(guestapi.Encode(guestapi.FrameData, contents[:1]))
	default:
		return guestapi.SendStream(c.send, bytes.NewReader(contents))
	}
}

func (c *agentCall) store() error {
	contents, err := io.ReadAll(guestapi.NewStreamReader(c.frames.Next))
	if err != nil {
		return err
	}
	c.worker.Do(func(s *State) { s.Files[c.File.Path] = contents })
	if c.Op == guestapi.OpWriteArchive {
		return c.done()
	}
	return c.describe(c.File.Path, contents)
}

func (c *agentCall) list(files map[string][]byte) error {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool { return name <= c.AfterName })
	for _, name := range names[:min(c.Limit, len(names))] {
		if err := c.describe(name, files[name]); err != nil {
			return err
		}
	}
	return c.done()
}

func (c *agentCall) describe(name string, contents []byte) error {
	return c.send(guestapi.EncodeJSON(guestapi.FrameFileInfo, engine.FileInfo{Name: name, Type: engine.FileRegular, Size: int64(len(contents))}))
}
