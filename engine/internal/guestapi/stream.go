package guestapi

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
)

// SendStream writes source as data frames, and ends them with FrameDone only if it was read to its end.
func SendStream(send func(frame []byte) error, source io.Reader) error {
	buffer := make([]byte, HeaderBytes+16<<10)
	for {
		n, err := source.Read(buffer[HeaderBytes:])
		if n > 0 {
			if err := send(PutHeader(buffer[:HeaderBytes+n], FrameData)); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return send(Encode(FrameDone, nil))
		}
		if err != nil {
			return err
		}
		// Most files are small, and new memory is expensive in a guest.
		if HeaderBytes+n == len(buffer) && n < MaxChunkBytes {
			buffer = make([]byte, HeaderBytes+MaxChunkBytes)
		}
	}
}

// StreamReader reads what SendStream sent. It returns io.EOF only after FrameDone.
type StreamReader struct {
	next func() (Frame, error)
	rest []byte
	err  error
}

// NewStreamReader reads the frames that next returns.
func NewStreamReader(next func() (Frame, error)) *StreamReader { return &StreamReader{next: next} }

// fill waits for data, and returns an error only if there is none.
func (s *StreamReader) fill() error {
	for len(s.rest) == 0 && s.err == nil {
		frame, err := s.next()
		switch {
		case err != nil:
			s.err = err
		case frame.Type == FrameDone:
			s.err = io.EOF
		case frame.Type == FrameData:
			s.rest = frame.Payload
		default:
			s.err = frame.Unexpected()
		}
	}
	return s.err
}

func (s *StreamReader) Read(buffer []byte) (int, error) {
	if err := s.fill(); err != nil {
		return 0, err
	}
	n := copy(buffer, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}

// WriteTo spares io.Copy a copy, and writes each frame whole.
func (s *StreamReader) WriteTo(destination io.Writer) (total int64, err error) {
	for {
		if err := s.fill(); errors.Is(err, io.EOF) {
			return total, nil
		} else if err != nil {
			return total, err
		}
		n, err := destination.Write(s.rest)
		s.rest = s.rest[n:]
		total += int64(n)
		if err != nil {
			return total, err
		}
	}
}

// Stream reads what SendStream sent, as a StreamReader does, but straight into the caller's buffer.
func (r *Reader) Stream() io.Reader { return &directStream{frames: r} }

type directStream struct {
	frames *Reader
	left   int // of the present frame
	err    error
}

func (s *directStream) Read(buffer []byte) (int, error) {
	for s.left == 0 && s.err == nil {
		switch kind, size, err := s.frames.header(); {
		case err != nil:
			s.err = err
		case kind == FrameData:
			s.left = size
		case kind == FrameDone && size == 0:
			s.err = io.EOF
		default:
			s.err = Frame{Type: kind}.Unexpected()
		}
	}
	if s.err != nil {
		return 0, s.err
	}
	buffer = buffer[:min(len(buffer), s.left)]
	if s.err = s.frames.fill(buffer); s.err != nil {
		return 0, s.err
	}
	s.left -= len(buffer)
	return len(buffer), nil
}

// DataWriter sends what is written to it as data frames, without copying it.
type DataWriter struct {
	Conn io.Writer
}

func (w DataWriter) Write(data []byte) (int, error) {
	written := 0
	for piece := range slices.Chunk(data, MaxChunkBytes) {
		frame := net.Buffers{binary.BigEndian.AppendUint32([]byte{byte(FrameData)}, uint32(len(piece))), piece}
		if _, err := frame.WriteTo(w.Conn); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}
