package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

const (
	peerPort = guestapi.AgentPort + 1
	mebibyte = 1 << 20
)

var peerAddress = net.JoinHostPort(guestapi.AgentIP, strconv.Itoa(peerPort))

// servePeer runs in the guest, as the far end of raw TCP. A connection starts with a line that holds a verb and a number
// of MiB. The rest is those bytes alone, with no framing, and then one byte back if the guest was the receiver.
//
// It listens on the agent's link, which output and files travel on. The other link has smaller packets, and would lower
// the baseline.
func servePeer() error {
	runtime.LockOSThread()
	if err := enterAgentNetwork(); err != nil {
		return fmt.Errorf("enter the agent's network: %w", err)
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp4", peerAddress)
	if err != nil {
		return err
	}
	runtime.UnlockOSThread() // a locked thread would cost a switch at every wait
	fmt.Println("listening")
	buffer := make([]byte, mebibyte)
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		if err := errors.Join(answer(conn, buffer), conn.Close()); err != nil {
			return err
		}
	}
}

func answer(conn net.Conn, buffer []byte) error {
	var asked verb
	var mib int
	if _, err := fmt.Fscanln(conn, &asked, &mib); err != nil {
		return err
	}
	switch asked {
	case fromMemory:
		return send(conn, buffer, mib)
	case fromFile:
		return sendFile(conn, buffer, mib)
	case toMemory:
		return acknowledge(conn, receive(io.Discard, conn, buffer, mib))
	case toFile:
		file, err := os.Create("received")
		if err != nil {
			return err
		}
		return errors.Join(acknowledge(conn, receive(file, conn, buffer, mib)), file.Close(), os.Remove(file.Name()))
	}
	return fmt.Errorf("%q is no transfer", asked)
}

func acknowledge(conn net.Conn, err error) error {
	if err == nil {
		_, err = conn.Write([]byte{0})
	}
	return err
}

// sendFile creates its file on the first call, so that call's time must be discarded.
func sendFile(conn net.Conn, buffer []byte, mib int) error {
	name := fmt.Sprintf("sent-%d", mib)
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		if file, err = os.Create(name); err != nil {
			return err
		}
		if err := errors.Join(send(file, buffer, mib), file.Sync(), file.Close()); err != nil {
			return err
		}
		file, err = os.Open(name)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(conn, file)
	return err
}

func send(to io.Writer, buffer []byte, mib int) error {
	for range mib {
		if _, err := to.Write(buffer); err != nil {
			return err
		}
	}
	return nil
}

// receive is not io.Copy, which reads 8 KiB at a time for io.Discard.
func receive(to io.Writer, from io.Reader, buffer []byte, mib int) error {
	for range mib {
		if _, err := io.ReadFull(from, buffer); err != nil {
			return err
		}
		if _, err := to.Write(buffer); err != nil {
			return err
		}
	}
	return nil
}

// enterAgentNetwork finds the namespace through the agent's listener, which is all that holds it.
func enterAgentNetwork() error {
	const maxDescriptors = 256
	agent, err := unix.PidfdOpen(1, 0)
	if err != nil {
		return err
	}
	defer unix.Close(agent)
	for number := range maxDescriptors {
		socket, err := unix.PidfdGetfd(agent, number, 0)
		if err != nil {
			continue
		}
		address, _ := unix.Getsockname(socket) // nil for what is no socket
		if inet, ok := address.(*unix.SockaddrInet4); !ok || inet.Port != guestapi.AgentPort {
			unix.Close(socket)
			continue
		}
		namespace, err := unix.IoctlRetInt(socket, unix.SIOCGSKNS)
		unix.Close(socket)
		if err != nil {
			return err
		}
		return errors.Join(unix.Setns(namespace, unix.CLONE_NEWNET), unix.Close(namespace))
	}
	return errors.New("process 1 has no socket on the agent's port: --peer is for a guest's root")
}
