package guest

import (
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

// connectTimeout is reached only by a service whose backlog is full, or behind the guest's own firewall.
const connectTimeout = 10 * time.Second

func connect(c *call) error {
	service, err := dialOwn(c.Port)
	if err != nil {
		return err
	}
	defer service.Close()
	if err := c.done(nil); err != nil {
		return err
	}
	delivered, hungUp := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(hungUp)
		delivered <- deliver(service, guestapi.NewStreamReader(c.frames.Next))
		_, _ = io.Copy(io.Discard, c.conn)
		_ = service.Close()
	}()
	if err := guestapi.SendStream(c.send, service); err != nil {
		return err
	}
	if err := c.done(<-delivered); err != nil {
		return err
	}
	<-hungUp // A VMM may drop what a slow reader has not yet taken, if the guest closes first.
	return nil
}

// deliver makes input that was cut off end in a reset, so that the service does not take it for whole.
func deliver(service *net.TCPConn, input io.Reader) error {
	if _, err := io.Copy(service, input); err != nil {
		_ = service.SetLinger(0)
		return err
	}
	return service.CloseWrite()
}

// ownAddresses yields those that a service may be bound to. The guest's own counts only while it is held,
// as a connection to it would otherwise leave the machine.
func ownAddresses(yield func(string) bool) {
	if !yield("127.0.0.1") || !yield("::1") {
		return
	}
	held, _ := net.InterfaceAddrs()
	if slices.ContainsFunc(held, func(a net.Addr) bool { return strings.HasPrefix(a.String(), guestapi.GuestIP+"/") }) {
		yield(guestapi.GuestIP)
	}
}

// dialOwn reports the first address's failure, as a later one may only say that the guest has no IPv6.
func dialOwn(port engine.Port) (*net.TCPConn, error) {
	var first error
	for address := range ownAddresses {
		conn, err := net.DialTimeout("tcp", net.JoinHostPort(address, strconv.Itoa(int(port))), connectTimeout)
		if err == nil {
			return conn.(*net.TCPConn), nil
		}
		if first == nil {
			first = err
		}
	}
	if errno, ok := errors.AsType[syscall.Errno](first); ok {
		first = errno
	}
	return nil, engine.Errorf(engine.CodeNotFound, "%v", first)
}
