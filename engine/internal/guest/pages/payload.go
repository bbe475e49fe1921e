package pages

import (
	"io"
	"net"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Payload is the bytes of Head, Body and Tail, any of which may be empty. Its owner closes Body.
type Payload struct {
	Head []byte
	Body *Run
	Tail []byte
}

// Len is the number of its bytes.
func (p Payload) Len() int { return len(p.Head) + p.Body.Len() + len(p.Tail) }

// Receive returns a copy of head, followed by size bytes that it waits for.
func Receive(conn net.Conn, head []byte, size int) (Payload, error) {
	var p Payload
	total := len(head) + size
	if raw := rawOf(conn); raw != nil && size > 0 {
		p.Body = fromSocket(raw, head, size)
	}
	if p.Body == nil {
		p.Head = slices.Clone(head)
	}
	p.Tail = make([]byte, total-p.Len())
	if _, err := io.ReadFull(conn, p.Tail); err != nil {
		p.Body.Close()
		return Payload{}, err
	}
	return p, nil
}

// Readable reports whether bytes are known to wait in a connection.
func Readable(conn net.Conn) (readable bool) {
	if raw := rawOf(conn); raw != nil {
		_ = raw.Control(func(fd uintptr) {
			waiting, _ := unix.IoctlGetUint32(int(fd), unix.TIOCINQ)
			readable = waiting > 0
		})
	}
	return readable
}

// Absorb moves as much as it cheaply can from the start of next to the end of p, so that one splice writes both.
func (p Payload) Absorb(next Payload) {
	if p.Body != nil && len(p.Tail) == 0 && len(next.Head) == 0 && next.Body != nil {
		p.Body.absorb(next.Body)
	}
}

// MoveTo writes the payload, and closes its Body.
func (p Payload) MoveTo(destination io.Writer) error {
	defer p.Body.Close()
	if err := write(destination, p.Head); err != nil {
		return err
	}
	if err := p.Body.moveTo(destination); err != nil {
		return err
	}
	return write(destination, p.Tail)
}

func write(destination io.Writer, data []byte) (err error) {
	if len(data) > 0 {
		_, err = destination.Write(data)
	}
	return err
}

// Send writes a header and a Run in as few packets as it can, and closes the Run.
func Send(conn net.Conn, header []byte, body *Run) error {
	defer body.Close()
	raw := rawOf(conn)
	if raw == nil {
		return Payload{Head: header, Body: body}.MoveTo(conn)
	}
	err := writeAll(raw, func(fd int) (done bool, err error) {
		n, err := unix.SendmsgN(fd, header, nil, nil, unix.MSG_MORE)
		header = header[max(n, 0):]
		return len(header) == 0, os.NewSyscallError("sendmsg", err)
	})
	if err != nil {
		return err
	}
	return body.moveTo(conn)
}

// setCork makes a TCP connection send only full packets, or ends that.
func setCork(conn net.Conn, corked int) {
	if raw := rawOf(conn); raw != nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_CORK, corked) })
	}
}

// SendCopies writes payloads without taking ownership. It fails if the owner closes one meanwhile.
func SendCopies(conn net.Conn, payloads []Payload) error {
	var plain net.Buffers
	var before []byte // the Tail of the payload before
	if slices.ContainsFunc(payloads, func(p Payload) bool { return p.Body != nil }) {
		setCork(conn, 1)
		defer setCork(conn, 0)
	}
	for _, p := range payloads {
		if p.Body == nil {
			plain, before = append(plain, before, p.Head), p.Tail
			continue
		}
		if _, err := plain.WriteTo(conn); err != nil {
			return err
		}
		body, err := p.Body.clone()
		if err != nil {
			return err
		}
		if err := Send(conn, slices.Concat(before, p.Head), body); err != nil {
			return err
		}
		before = p.Tail
	}
	plain = append(plain, before)
	_, err := plain.WriteTo(conn)
	return err
}
