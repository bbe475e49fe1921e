package ports

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/space/cli/internal/peeruid"
	"example.com/space/engine"
)

// Forwarder carries local connections to one sandbox.
type Forwarder struct {
	Dial func(context.Context, engine.Port) (net.Conn, error)
	// AnyUser admits more than this user and root.
	AnyUser bool
	// Report gets the failures of single connections. It is optional.
	Report func(Mapping, error)
}

// Serve forwards connections until ctx ends, or until one fails in a way that later ones would too.
func (f Forwarder) Serve(ctx context.Context, listeners Listeners) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, listener := range listeners {
		for _, socket := range listener.sockets {
			group.Go(func() error { return f.accept(ctx, group, socket, listener.Mapping) })
		}
	}
	return group.Wait()
}

func (f Forwarder) accept(ctx context.Context, group *errgroup.Group, socket *net.TCPListener, mapping Mapping) error {
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	for {
		local, err := socket.AcceptTCP()
		switch {
		case err == nil:
			group.Go(func() error { return f.carry(ctx, local, mapping) })
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, net.ErrClosed):
			return nil
		default: // out of file descriptors, which is temporary
			f.report(mapping, err)
			time.Sleep(time.Second)
		}
	}
}

// admit refuses a connection that is neither this user's nor root's.
func (f Forwarder) admit(local *net.TCPConn) error {
	if f.AnyUser {
		return nil
	}
	uid, err := peeruid.Of(local)
	switch {
	case err != nil:
		return fmt.Errorf("refused a connection from an unknown user (%w): --any-user admits every user", err)
	case uid != 0 && int(uid) != os.Geteuid():
		return fmt.Errorf("refused a connection from uid %d: --any-user admits every user", uid)
	default:
		return nil
	}
}

// carry forwards one connection. It returns an error only if later connections would fail too.
func (f Forwarder) carry(ctx context.Context, local *net.TCPConn, mapping Mapping) error {
	defer local.Close()
	var remote net.Conn
	err := f.admit(local)
	if err == nil {
		remote, err = f.Dial(ctx, mapping.Remote)
	}
	if err == nil {
		if join(ctx, local, remote.(halfCloser)) == nil {
			return nil
		}
		go remote.Close()
	}
	_ = local.SetLinger(0) // A reset tells the local program that it has not read all.
	if isGone(err) {
		return err
	}
	if err != nil && ctx.Err() == nil {
		f.report(mapping, err)
	}
	return nil
}

func isGone(err error) bool {
	code := engine.CodeOf(err)
	return code == engine.CodeNotFound || code == engine.CodeUnauthorized
}

func (f Forwarder) report(mapping Mapping, err error) {
	if f.Report != nil {
		f.Report(mapping, err)
	}
}

type halfCloser interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// join copies in both directions, and closes remote once both have ended without an error.
func join(ctx context.Context, local, remote halfCloser) error {
	ended := make(chan error, 2)
	copyAndCloseWrite := func(to, from halfCloser) {
		_, err := io.Copy(to, from)
		if err == nil {
			err = to.CloseWrite()
		}
		ended <- err
	}
	go copyAndCloseWrite(local, remote)
	go copyAndCloseWrite(remote, local)
	for range 2 {
		select {
		case err := <-ended:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return remote.Close()
}
