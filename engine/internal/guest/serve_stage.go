package guest

import (
	"encoding/binary"
	"io"
	"net"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guest/stage"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/tree"
)

func serveStage(c *call, s *stage.Stage) error {
	if err := s.Thaw(); err != nil {
		return err
	}
	switch args := c.Stage; c.Op {
	case guestapi.OpOpenStage:
		return c.done(s.Open())
	case guestapi.OpApplyLayer:
		return c.consume(func(layer io.Reader) error { return tree.ApplyLayer(guestapi.StageRoot, layer) })
	case guestapi.OpPlaceFiles:
		return c.consume(func(packed io.Reader) error { return tree.Place(guestapi.StageRoot, args.Copy, packed) })
	case guestapi.OpCopyFromDrive:
		return c.done(s.CopyFromDrive(args.Drive, args.Copy))
	case guestapi.OpMakeWorkdir:
		return c.done(tree.MakeDir(guestapi.StageRoot, args.Path, args.Owner))
	case guestapi.OpBeginStep:
		return c.done(s.BeginStep(args.Path, args.Owner, args.Insecure))
	case guestapi.OpMount:
		return c.consume(func(packed io.Reader) error { return s.Mount(args.Mount, packed) })
	case guestapi.OpForwardAgent:
		socket, err := s.Listen(args.Mount)
		if err := c.done(err); err != nil {
			return err
		}
		forwardAgent(c, socket)
		return nil
	case guestapi.OpEndStep:
		short, err := s.EndStep()
		if err != nil {
			return err
		}
		return c.send(guestapi.EncodeJSON(guestapi.FrameShortages, short))
	case guestapi.OpFreezeDrive:
		free, err := s.Freeze(args.Drive)
		if err != nil {
			return err
		}
		return c.produce(func(w io.Writer) error { return binary.Write(w, binary.BigEndian, free) })
	default:
		return c.produce(func(w io.Writer) error { return tree.Export(w, guestapi.StageRoot) })
	}
}

// forwardAgent lets the socket's clients take turns at the worker, until the socket is closed.
func forwardAgent(c *call, socket net.Listener) {
	var turn sync.Mutex
	ask := func(request []byte) ([]byte, error) {
		turn.Lock()
		defer turn.Unlock()
		if err := c.send(guestapi.Encode(guestapi.FrameData, request)); err != nil {
			return nil, err
		}
		reply, err := c.frames.Next()
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(reply.Payload))), reply.Payload...), err
	}
	for client, err := socket.Accept(); err == nil; client, err = socket.Accept() {
		go func(client net.Conn) {
			defer client.Close()
			for size := uint32(0); binary.Read(client, binary.BigEndian, &size) == nil && size <= guestapi.MaxAgentMessageBytes; {
				request := make([]byte, size)
				if _, err := io.ReadFull(client, request); err != nil {
					return
				}
				reply, err := ask(request)
				if err != nil {
					return
				}
				_, _ = client.Write(reply) // the next read finds that it has left
			}
		}(client)
	}
}

// consume succeeds only once the stream has ended, since its sender may find it corrupt at the very end.
func (c *call) consume(read func(io.Reader) error) error {
	stream := guestapi.NewStreamReader(c.frames.Next)
	if err := read(stream); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, stream)
	return c.done(err)
}

// inRoot runs serve on a thread that has a root of its own, which the processes that it starts inherit.
// The thread stays locked, so that it ends with its goroutine.
func inRoot(root string, serve func() error) error {
	served := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread never ends, and /proc/1 shows its root. Holding it makes the next try get another.
			defer runtime.UnlockOSThread()
			served <- inRoot(root, serve)
			return
		}
		if err := enter(root); err != nil {
			served <- err
			return
		}
		served <- serve()
	}()
	return <-served
}

func enter(root string) error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	if err := unix.Chdir(root); err != nil {
		return err
	}
	return unix.Chroot(".")
}
