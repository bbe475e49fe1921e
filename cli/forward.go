package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"example.com/space/cli/internal/peeruid"
	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

// portMapping maps a local port to a sandbox's port. Local port 0 means any free port.
type portMapping struct{ local, remote engine.Port }

func parsePortMapping(text string) (mapping portMapping, err error) {
	local, remote, both := strings.Cut(text, ":")
	if !both {
		remote = local
	}
	if mapping.remote, err = engine.ParsePort(remote); err == nil && local != "0" {
		mapping.local, err = engine.ParsePort(local)
	}
	if err != nil {
		return mapping, usageErrorf("%.80q is not PORT or LOCAL:PORT: give numbers from 1 to 65535, or 0 as LOCAL for any free port", text)
	}
	return mapping, nil
}

func newForwardCommand(app *app) *cobra.Command {
	var anyUser bool
	cmd := &cobra.Command{
		Use:   "forward SANDBOX [LOCAL:]PORT...",
		Short: "Forward local TCP ports to a sandbox",
		Long: `Listen on 127.0.0.1 and forward each connection to a port in the sandbox, until interrupted.
The service may be bound to the sandbox's loopback address, and may start later. Only you and root can
connect. LOCAL defaults to PORT, and 0 picks a free port. Each mapping is printed once it is listening.`,
		Example: `  space forward dev 8000
  space forward dev 15432:5432 0:6379`,
		Args: takes("SANDBOX", "PORT..."),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			mappings := make([]portMapping, len(args)-1)
			for i, text := range args[1:] {
				if mappings[i], err = parsePortMapping(text); err != nil {
					return err
				}
			}
			return runForward(cmd.Context(), app, args[0], mappings, anyUser)
		},
	}
	cmd.Flags().BoolVar(&anyUser, "any-user", false, "allow every user of this machine to connect")
	return cmd
}

func runForward(ctx context.Context, app *app, ref string, mappings []portMapping, anyUser bool) error {
	in, err := app.findSandbox(ctx, ref)
	if err != nil {
		return err
	}
	// A sandbox that cannot be used fails the command, and not its first connection.
	if _, err := in.api.PortSession(ctx, in.id, mappings[0].remote); err != nil {
		return err
	}
	var forwarders []forwarder
	for _, mapping := range mappings {
		listener, err := mapping.listen()
		if err != nil {
			return err
		}
		defer listener.Close()
		forwarders = append(forwarders, forwarder{app: app, in: in, port: mapping.remote, listener: listener, anyUser: anyUser})
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, f := range forwarders {
		fmt.Fprintf(app.Out, "%s -> %s:%d\n", f.listener.Addr(), in.label, f.port)
		group.Go(func() error { return f.accept(ctx, group) })
	}
	return group.Wait()
}

func (m portMapping) listen() (*net.TCPListener, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(m.local)})
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("local port %d is taken: choose another as LOCAL:%d, or any free one as 0:%[2]d", m.local, m.remote)
	case err != nil:
		return nil, fmt.Errorf("%w: choose another local port as LOCAL:%d, or any free one as 0:%[2]d", err, m.remote)
	default:
		return listener, nil
	}
}

// forwarder serves one mapping.
type forwarder struct {
	app      *app
	in       sandbox
	port     engine.Port
	listener *net.TCPListener
	anyUser  bool
}

func (f forwarder) accept(ctx context.Context, group *errgroup.Group) error {
	context.AfterFunc(ctx, func() { _ = f.listener.Close() })
	for {
		local, err := f.listener.AcceptTCP()
		switch {
		case err == nil && f.admit(local):
			group.Go(func() error { return f.carry(ctx, local) })
		case err == nil:
			_ = local.SetLinger(0)
			_ = local.Close()
		case ctx.Err() != nil:
			return ctx.Err()
		default: // out of file descriptors, which is temporary
			f.report(err)
			time.Sleep(time.Second)
		}
	}
}

// admit reports whether a connection is this user's or root's, and prints why if it is not.
func (f forwarder) admit(local *net.TCPConn) bool {
	if f.anyUser {
		return true
	}
	uid, err := peeruid.Of(local)
	switch {
	case err != nil:
		f.report(fmt.Errorf("refused a connection from an unknown user (%w): --any-user admits every user", err))
	case uid != 0 && int(uid) != os.Geteuid():
		f.report(fmt.Errorf("refused a connection from uid %d: --any-user admits every user", uid))
	default:
		return true
	}
	return false
}

// carry forwards one connection. It returns an error only if later connections would fail too.
func (f forwarder) carry(ctx context.Context, local *net.TCPConn) error {
	defer local.Close()
	remote, err := f.in.api.DialPort(ctx, f.in.id, f.port)
	if err == nil {
		if join(ctx, local, remote.(halfCloser)) == nil {
			return nil
		}
		go remote.Close()
	}
	_ = local.SetLinger(0) // A reset tells the local program that it has not read all.
	if code := engine.CodeOf(err); code == engine.CodeNotFound || code == engine.CodeUnauthorized {
		return err
	}
	if err != nil && ctx.Err() == nil {
		f.report(err)
	}
	return nil
}

func (f forwarder) report(err error) {
	f.app.Noticef("space: %s: %s", f.listener.Addr(), termtext.Lines(err.Error()))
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
