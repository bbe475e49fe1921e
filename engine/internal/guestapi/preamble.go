package guestapi

import (
	"encoding/binary"
	"errors"
	"io"
	"net"

	"example.com/space/engine"
)

// Version is the version of the protocol. A new operation or field needs no new one; a changed meaning does.
const Version = 1

// A connection opens with the magic, the version in two bytes and the token. That layout holds for every version.
const (
	magic         = "SPCG"
	preambleBytes = len(magic) + 2 + len(Token{})
)

// Authenticated returns conn, made to send the preamble together with the first Write.
func Authenticated(conn net.Conn, token Token) io.ReadWriteCloser {
	preamble := binary.BigEndian.AppendUint16([]byte(magic), Version)
	return &authenticated{ReadWriteCloser: conn, preamble: append(preamble, token[:]...)}
}

type authenticated struct {
	io.ReadWriteCloser
	preamble []byte
}

func (a *authenticated) Write(data []byte) (int, error) {
	if a.preamble == nil {
		return a.ReadWriteCloser.Write(data)
	}
	first := append(a.preamble, data...)
	a.preamble = nil
	n, err := a.ReadWriteCloser.Write(first)
	return max(n-preambleBytes, 0), err
}

// ReadPreamble returns the token that opens a connection.
func (r *Reader) ReadPreamble() (Token, error) {
	var preamble [preambleBytes]byte
	if _, err := io.ReadFull(r.source, preamble[:]); err != nil {
		return Token{}, err
	}
	if string(preamble[:len(magic)]) != magic {
		return Token{}, errors.New("the peer does not speak the agent's protocol")
	}
	if version := binary.BigEndian.Uint16(preamble[len(magic):]); version != Version {
		return Token{}, engine.Errorf(engine.CodeFailedPrecondition,
			"the sandbox's agent speaks protocol %d, not %d: run `space restart` on the sandbox", Version, version)
	}
	return Token(preamble[len(magic)+2:]), nil
}
