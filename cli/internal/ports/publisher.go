package ports

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
)

// Subcommand runs a publisher. Its arguments are its record's folder, the sandbox, and the sandbox's port for each socket
// that it inherits.
const Subcommand = "publish-ports"

// firstSocket follows the standard streams and the record's lock.
const firstSocket = 4

func (r record) startPublisher(lock *os.File, listeners Listeners) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	publisher := exec.Command(self, Subcommand, r.dir, string(r.Sandbox))
	publisher.ExtraFiles, publisher.SysProcAttr = []*os.File{lock}, &syscall.SysProcAttr{Setsid: true}
	for _, listener := range listeners {
		for _, socket := range listener.sockets {
			file, err := socket.File()
			if err != nil {
				return err
			}
			defer file.Close()
			publisher.ExtraFiles, publisher.Args = append(publisher.ExtraFiles, file), append(publisher.Args, strconv.Itoa(int(listener.Remote)))
		}
	}
	if err := publisher.Start(); err != nil {
		return err
	}
	go func() { _ = publisher.Wait() }() // so that it leaves no zombie in a dashboard
	r.PID, r.Mappings = publisher.Process.Pid, listeners.Mappings()
	if err := r.save(); err != nil {
		return errors.Join(err, publisher.Process.Kill())
	}
	return nil
}

// publisher serves a sandbox's ports through restarts of the engine, which may come back at another address.
type publisher struct {
	dir     string
	sandbox engine.SandboxID
	connect func() (*client.Client, error)
	api     atomic.Pointer[client.Client]
}

// ServePublished is the main function of Subcommand. Its record stays if ctx ends, as when the host shuts down.
func ServePublished(ctx context.Context, args []string, connect func() (*client.Client, error)) error {
	p := &publisher{dir: args[0], sandbox: engine.SandboxID(args[1]), connect: connect}
	var listeners Listeners
	for i, text := range args[2:] {
		file := os.NewFile(uintptr(firstSocket+i), "socket")
		socket, err := net.FileListener(file)
		port, portErr := engine.ParsePort(text)
		if err := errors.Join(err, portErr, file.Close()); err != nil {
			return err
		}
		listeners = append(listeners, Listener{Mapping{Remote: port}, []*net.TCPListener{socket.(*net.TCPListener)}})
	}
	if err := errors.Join(p.reconnect(), os.Chdir("/")); err != nil {
		return err
	}
	group, serving := errgroup.WithContext(ctx)
	group.Go(func() error { return Forwarder{Dial: p.dial}.Serve(serving, listeners) })
	group.Go(func() error { return p.awaitDeletion(serving) })
	if err := group.Wait(); engine.CodeOf(err) != engine.CodeNotFound {
		return err
	}
	return os.RemoveAll(p.dir)
}

func (p *publisher) reconnect() error {
	api, err := p.connect()
	if err == nil {
		p.api.Store(api)
	}
	return err
}

func (p *publisher) dial(ctx context.Context, port engine.Port) (net.Conn, error) {
	conn, err := p.api.Load().DialPort(ctx, p.sandbox, port)
	if errors.Is(err, client.ErrUnreachable) && p.reconnect() == nil {
		return p.api.Load().DialPort(ctx, p.sandbox, port)
	}
	return conn, err
}

// awaitDeletion returns CodeNotFound once the sandbox or the record is gone.
func (p *publisher) awaitDeletion(ctx context.Context) error {
	gone := engine.Errorf(engine.CodeNotFound, "the sandbox is gone")
	for {
		api := p.api.Load()
		for change, err := range api.Watch(ctx, client.WatchOptions{}) {
			if change.Type == engine.ChangeSynced {
				var sandbox engine.Sandbox
				sandbox, err = api.Sandbox(ctx, p.sandbox)
				change.Sandbox = &sandbox
			}
			if isGone(err) {
				return err
			} else if s := change.Sandbox; s != nil && s.ID == p.sandbox && (change.Removed || isDeleted(*s)) {
				return gone
			}
		}
		if !retry.Sleep(ctx, 2*time.Second) {
			return ctx.Err()
		} else if _, err := os.Stat(p.dir); err != nil {
			return gone
		}
		_ = p.reconnect() // the engine may be down for long
	}
}
