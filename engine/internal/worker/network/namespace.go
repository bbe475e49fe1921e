// Package network gives each VM an isolated network namespace, with two tap devices and no route out.
package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

// Namespace is one VM's network. It has no name and no mount: it ends with its VMM and this handle.
type Namespace struct {
	file *os.File
}

const threadNamespace = "/proc/thread-self/ns/net"

// New creates an isolated namespace whose taps the given user may open.
func New(owner int) (*Namespace, error) {
	n := &Namespace{}
	unshare := func() error { return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNET)) }
	err := visit(unshare, func() (err error) {
		if n.file, err = os.Open(threadNamespace); err != nil {
			return err
		}
		if err := loadFirewall(); err != nil {
			return err
		}
		return addLinks(owner)
	})
	if err != nil {
		n.Close()
		return nil, fmt.Errorf("make the VM's network: %w", err)
	}
	return n, nil
}

// Of returns the namespace that a running VMM is in.
func Of(pid int) (*Namespace, error) {
	file, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return nil, err
	}
	return &Namespace{file: file}, nil
}

// Close drops this handle.
func (n *Namespace) Close() error { return n.file.Close() }

// Enter moves the calling thread, which must be locked, into the namespace.
func (n *Namespace) Enter() error {
	raw, err := n.file.SyscallConn()
	if err != nil {
		return err
	}
	// Control keeps the descriptor from being closed and reused for another VM's namespace meanwhile.
	closed := raw.Control(func(fd uintptr) { err = os.NewSyscallError("setns", unix.Setns(int(fd), unix.CLONE_NEWNET)) })
	return errors.Join(closed, err)
}

var agentAddress = net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(guestapi.AgentIP), guestapi.AgentPort))

// DialAgent connects to the guest's agent.
func (n *Namespace) DialAgent(ctx context.Context) (conn net.Conn, err error) {
	// Keep-alives would wake an idle guest, and the VMM's end is noticed through its process.
	dialer := net.Dialer{KeepAlive: -1}
	err = visit(n.Enter, func() (err error) {
		conn, err = dialer.DialContext(ctx, "tcp4", agentAddress.String())
		return err
	})
	return conn, err
}

// visit runs work in the namespace that enter moves the thread to. Sockets and taps stay in the namespace that they
// were opened in.
func visit(enter, work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	origin, err := os.Open(threadNamespace)
	if err != nil {
		return err
	}
	defer origin.Close()
	if err := enter(); err != nil {
		return err
	}
	defer func() {
		if err := (&Namespace{file: origin}).Enter(); err != nil {
			panic(fmt.Sprintf("a thread is stuck in a VM's network namespace: %v", err))
		}
	}()
	return work()
}
