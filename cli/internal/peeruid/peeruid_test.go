package peeruid

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T, port int) *net.TCPListener {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func accept(t *testing.T, listener *net.TCPListener) *net.TCPConn {
	conn, err := listener.AcceptTCP()
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func connect(t *testing.T) (client, server *net.TCPConn) {
	listener := listen(t, 0)
	client, err := net.DialTCP("tcp4", nil, listener.Addr().(*net.TCPAddr))
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client, accept(t, listener)
}

func expectOwn(t *testing.T, server *net.TCPConn) {
	t.Helper()
	if uid, err := Of(server); err != nil || int(uid) != os.Geteuid() {
		t.Fatalf("got uid %d, %v", uid, err)
	}
}

func TestAnOpenOrHalfClosedSocketHasItsOwner(t *testing.T) {
	client, server := connect(t)
	expectOwn(t, server)
	check(t, client.CloseWrite())
	_, err := io.ReadAll(server)
	check(t, err)
	expectOwn(t, server)
}

// Java's clients connect in this way.
func TestAnIPv6SocketWithAMappedAddressHasItsOwner(t *testing.T) {
	listener := listen(t, 0)
	client, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Skip("this host has no IPv6:", err)
	}
	defer unix.Close(client)
	address := listener.Addr().(*net.TCPAddr)
	check(t, unix.Connect(client, &unix.SockaddrInet6{Addr: [16]byte(address.IP.To16()), Port: address.Port}))
	expectOwn(t, accept(t, listener))
}

func TestAClosedSocketIsNotTakenForRoots(t *testing.T) {
	client, server := connect(t)
	check(t, client.Close())
	if uid, err := Of(server); !errors.Is(err, ErrClosed) {
		t.Fatalf("got uid %d, %v", uid, err)
	}
}

func TestAListenerOnTheClientsFormerPortIsNotTakenForIt(t *testing.T) {
	client, server := connect(t)
	check(t, client.SetLinger(0))
	check(t, client.Close())
	listen(t, client.LocalAddr().(*net.TCPAddr).Port)
	if uid, err := Of(server); !errors.Is(err, ErrClosed) {
		t.Fatalf("got uid %d, %v", uid, err)
	}
}
