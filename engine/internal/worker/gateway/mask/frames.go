package mask

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
)

// frame is the header of one frame of a message.
type frame struct {
	// header goes to the client as it is. It includes the payload of a control frame.
	header []byte
	length uint64
	// last is set if the frame ends a message, and control if it belongs to none.
	last, control bool
}

// WebSocket copies a server's side of a WebSocket. Each message is masked across its frames, which keep their sizes.
func (c Copier) WebSocket(ctx context.Context, to io.Writer, from io.Reader) error {
	return c.copyMessages(ctx, to, bufio.NewReader(from), c.readWebSocketFrame)
}

func (c Copier) readWebSocketFrame(from *bufio.Reader) (frame, error) {
	const final, reserved, control, maskedByServer, longestControl = 0x80, 0x70, 0x08, 0x80, 125
	header, err := readMore(from, nil, 2)
	if err != nil {
		return frame{}, err
	}
	f := frame{length: uint64(header[1]), last: header[0]&final != 0, control: header[0]&control != 0}
	switch {
	case header[0]&reserved != 0 || header[1]&maskedByServer != 0 || f.control && f.length > longestControl:
		return frame{}, Unsafef("a WebSocket frame is compressed or malformed, and cannot be searched for secrets")
	case f.control:
		header, err = readMore(from, header, int(f.length))
		copy(header[2:], c.Set.Text(string(header[2:]), c.Report))
		f.length = 0
	case f.length == 126:
		header, err = readMore(from, header, 2)
		f.length = uint64(binary.BigEndian.Uint16(header[2:]))
	case f.length == 127:
		header, err = readMore(from, header, 8)
		f.length = binary.BigEndian.Uint64(header[2:])
	}
	f.header = header
	return f, err
}

// GRPC copies length-prefixed messages, as of gRPC and Connect, so that none waits for the next.
// A body that does not start like one is copied as Body does.
func (c Copier) GRPC(ctx context.Context, to io.Writer, from io.Reader) error {
	const knownFlags = 0x83 // compressed, Connect's end of stream, and gRPC-Web's trailers
	buffered := bufio.NewReader(from)
	if flags, err := buffered.Peek(1); err == nil && flags[0]&^knownFlags != 0 {
		return c.Body(ctx, to, buffered, Interactive)
	}
	return c.copyMessages(ctx, to, buffered, func(from *bufio.Reader) (frame, error) {
		header, err := readMore(from, nil, 5)
		if err == nil && header[0]&^knownFlags != 0 {
			err = Unsafef("a gRPC message is malformed, and cannot be searched for secrets")
		}
		return frame{header: header, length: uint64(binary.BigEndian.Uint32(header[1:])), last: true}, err
	})
}

// readMore appends count bytes. It returns io.EOF only if there are none at all.
func readMore(from io.Reader, read []byte, count int) ([]byte, error) {
	all := append(read, make([]byte, count)...)
	_, err := io.ReadFull(from, all[len(read):])
	if len(read) > 0 {
		err = unexpectedEOF(err)
	}
	return all, err
}

func unexpectedEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // readers do not wrap it
		return io.ErrUnexpectedEOF
	}
	return err
}

func (c Copier) copyMessages(ctx context.Context, to io.Writer, from *bufio.Reader, readFrame func(*bufio.Reader) (frame, error)) error {
	out := &frameWriter{to: to}
	masked, payload := c.Set.newStream(out, Complete, c.Report), bufio.NewReaderSize(nil, bufferSize)
	for {
		first, err := readFrame(from)
		if err == io.EOF { //nolint:errorlint // readers do not wrap it
			return nil
		} else if err != nil {
			return err
		}
		if err := out.add(first); err != nil {
			return err
		}
		if first.control {
			continue
		}
		payload.Reset(&messageReader{from: from, readFrame: readFrame, out: out, current: first})
		if err := c.copyContent(ctx, masked, payload); err != nil {
			return err
		}
	}
}

// messageReader reads the payload of one message, and hands the headers of its further frames to out.
type messageReader struct {
	from      *bufio.Reader
	readFrame func(*bufio.Reader) (frame, error)
	out       *frameWriter
	current   frame // its length is what is left of it
}

func (m *messageReader) Read(buffer []byte) (n int, err error) {
	for m.current.length == 0 {
		if m.current.last && !m.current.control {
			return 0, io.EOF
		}
		if m.current, err = m.readFrame(m.from); err != nil {
			return 0, unexpectedEOF(err)
		}
		if err := m.out.add(m.current); err != nil {
			return 0, err
		}
	}
	n, err = m.from.Read(buffer[:min(uint64(len(buffer)), m.current.length)])
	m.current.length -= uint64(n)
	return n, unexpectedEOF(err)
}

// frameWriter puts the headers back between the payloads that are written to it.
type frameWriter struct {
	to io.Writer
	// waiting has the frames that are not written in full, each cut down to what is left of it.
	waiting []frame
}

func (w *frameWriter) add(f frame) error {
	const maxWaiting = 1 << 16
	if len(w.waiting) == maxWaiting {
		return Unsafef("a message has too many empty frames to be searched for secrets")
	}
	w.waiting = append(w.waiting, f)
	_, err := w.Write(nil)
	return err
}

// Write sends a header together with the first of its payload.
func (w *frameWriter) Write(payload []byte) (int, error) {
	var out []byte
	for rest := payload; len(w.waiting) > 0 && (len(rest) > 0 || w.waiting[0].length == 0); {
		f := &w.waiting[0]
		size := min(uint64(len(rest)), f.length)
		out = append(append(out, f.header...), rest[:size]...)
		if rest, f.header, f.length = rest[size:], nil, f.length-size; f.length == 0 {
			w.waiting = w.waiting[1:]
		}
	}
	if len(out) == 0 {
		return 0, nil
	}
	_, err := w.to.Write(out)
	return len(payload), err
}
