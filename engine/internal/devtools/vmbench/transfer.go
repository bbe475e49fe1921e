package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

// timeTransfer runs from the dial until the receiver has the last byte. The host's end is always a buffer in memory.
func (g *guest) timeTransfer(ctx context.Context, asked verb, mib int) (time.Duration, error) {
	if !g.hasPeer {
		if err := g.startPeer(ctx); err != nil {
			return 0, fmt.Errorf("start this program, which must be built without cgo, in the guest: %w", err)
		}
		g.hasPeer = true
	}
	buffer := random(mebibyte)
	start := time.Now()
	conn, err := g.dialPeer(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := fmt.Fprintln(conn, asked, mib); err != nil {
		return 0, err
	}
	if asked == fromMemory || asked == fromFile {
		err = receive(io.Discard, conn, buffer, mib)
	} else if err = send(conn, buffer, mib); err == nil {
		_, err = io.ReadFull(conn, buffer[:1])
	}
	return time.Since(start), err
}

func (g *guest) startPeer(ctx context.Context) error {
	const path = "/usr/local/bin/floor"
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	if _, err := g.agent.WriteFile(ctx, guestapi.FileTarget{Path: path, User: "root"}, 0o755, self); err != nil {
		return err
	}
	// Otherwise the guest would write the program to its disk in the middle of a sample.
	if err := g.agent.Run(ctx, engine.CreateCommand{Command: []string{"sync"}}); err != nil {
		return err
	}
	command := engine.CreateCommand{Command: []string{path, "--peer"}, User: "root"}
	output, err := g.agent.Start(ctx, guestapi.ProcessSpec{ID: engine.NewProcessID(), CreateCommand: command})
	if err != nil {
		return err
	}
	defer output.Close()
	chunk, exit, err := output.Next()
	if err == nil && (exit != nil || chunk.Stream != guestapi.Stdout) {
		err = fmt.Errorf("it printed %q and ended with %+v", chunk.Data, exit)
	}
	return err
}

func (g *guest) dialPeer(ctx context.Context) (conn net.Conn, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good, so that the thread ends here and not in other work
		if err = g.namespace.Enter(); err == nil {
			conn, err = new(net.Dialer).DialContext(ctx, "tcp4", peerAddress)
		}
	}()
	<-done
	return conn, err
}
