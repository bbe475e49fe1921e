package sshd

import (
	"io"
	"net"
)

// Over returns a connection that reads from in and writes to out. Closing it ends a read, which closing stdin would not.
func Over(in io.Reader, out io.Writer) net.Conn {
	ours, theirs := net.Pipe()
	go func() {
		defer theirs.Close()
		_, _ = io.Copy(theirs, in)
	}()
	go func() {
		defer theirs.Close()
		_, _ = io.Copy(out, theirs)
	}()
	return ours
}
