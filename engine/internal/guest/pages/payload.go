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

// Receive waits for size bytes. The result has no Head.
func Receive(conn net.Conn, size int) (Payload, error) {
	var p Payload
	if raw := rawOf(conn); raw != nil && size > 0 {
		p.Body = fromSocket(raw, size)
	}
	p.Tail = make([]byte, size-p.Body.Len())
	if _, err := io.ReadFull(conn, p.Tail); err != nil {
		p.Body.Close()
		return Payload{}, err
	}
	return p, nil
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

// SendCopies writes payloads without taking ownership. It fails if the owner closes one meanwhile.
func SendCopies(conn net.Conn, payloads []Payload) error {
	var plain net.Buffers
	var before []byte // the Tail of the payload before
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
