package guestapi

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"example.com/space/engine"
)

// FrameType is a frame's first byte. The payload's length follows in four bytes, big-endian, and then the payload.
type FrameType uint8

// The frames. A numbered payload is an engine.Seq in eight bytes, then raw data. The values are part of the protocol.
const (
	FrameRequest    FrameType = 1  // Request, the first frame of every connection
	FrameDone       FrameType = 2  // empty: success, or the end of a stream of data or entries
	FrameFailure    FrameType = 3  // Failure
	FrameData       FrameType = 4  // raw bytes of a file, an archive or a connection
	FrameFileInfo   FrameType = 5  // engine.FileInfo
	FrameAttached   FrameType = 6  // Attached
	FrameStdout     FrameType = 7  // numbered
	FrameStderr     FrameType = 8  // numbered
	FrameExit       FrameType = 9  // engine.Exit
	FrameAck        FrameType = 10 // numbered, without data
	FrameFinish     FrameType = 11 // empty
	FrameInput      FrameType = 12 // numbered
	FrameCloseStdin FrameType = 13 // empty
	FrameShortages  FrameType = 14 // Shortages
	FrameFileEvent  FrameType = 15 // WatchEvent
)

// The sizes of frames.
const (
	HeaderBytes         = 5
	NumberedHeaderBytes = HeaderBytes + seqBytes
	// MaxWorkerPayload is large enough for the longest command line and environment that Linux takes.
	MaxWorkerPayload = 8 << 20
	// MaxAgentPayload bounds what a guest can make the worker hold.
	MaxAgentPayload = seqBytes + MaxChunkBytes

	seqBytes = 8
)

// Frame is one message.
type Frame struct {
	Type    FrameType
	Payload []byte
}

// Decode reads a JSON payload into the value that message points to.
func (f Frame) Decode(message any) error {
	if err := json.Unmarshal(f.Payload, message); err != nil {
		return fmt.Errorf("frame of type %d is malformed: %w", f.Type, err)
	}
	return nil
}

// Numbered splits a numbered payload.
func (f Frame) Numbered() (engine.Seq, []byte, error) {
	if len(f.Payload) < seqBytes {
		return 0, nil, fmt.Errorf("frame of type %d has no number", f.Type)
	}
	return engine.Seq(binary.BigEndian.Uint64(f.Payload)), f.Payload[seqBytes:], nil
}

// Unexpected is the error for a frame that the protocol does not allow at this point.
func (f Frame) Unexpected() error { return fmt.Errorf("unexpected frame of type %d", f.Type) }

// PutHeader writes the header into the first HeaderBytes of a buffer that already holds the payload after them.
func PutHeader(frame []byte, kind FrameType) []byte {
	frame[0] = byte(kind)
	PutLength(frame, len(frame))
	return frame
}

// PutLength sets the length in a header, for a frame of frameBytes in all.
func PutLength(header []byte, frameBytes int) {
	binary.BigEndian.PutUint32(header[1:], uint32(frameBytes-HeaderBytes))
}

// PutNumberedHeader writes the header and seq into the first NumberedHeaderBytes of a buffer that holds data after them.
func PutNumberedHeader(frame []byte, kind FrameType, seq engine.Seq) []byte {
	binary.BigEndian.PutUint64(frame[HeaderBytes:], uint64(seq))
	return PutHeader(frame, kind)
}

// Encode returns a frame's bytes.
func Encode(kind FrameType, payload []byte) []byte {
	return PutHeader(append(make([]byte, HeaderBytes, HeaderBytes+len(payload)), payload...), kind)
}

// EncodeNumbered returns the bytes of a frame with a numbered payload.
func EncodeNumbered(kind FrameType, seq engine.Seq, data []byte) []byte {
	return PutNumberedHeader(append(make([]byte, NumberedHeaderBytes, NumberedHeaderBytes+len(data)), data...), kind, seq)
}

// EncodeJSON returns the bytes of a frame with a JSON payload, or of a failure if the message has no JSON form.
func EncodeJSON(kind FrameType, message any) []byte {
	payload, err := json.Marshal(message)
	if err != nil {
		return EncodeFailure(err)
	}
	return Encode(kind, payload)
}

var errOversized = errors.New("a frame is too large")

// Reader reads frames of a bounded size.
type Reader struct {
	source     *bufio.Reader
	maxPayload int
	payload    []byte
}

// NewReader returns a Reader that refuses payloads above maxPayload.
func NewReader(source io.Reader, maxPayload int) *Reader {
	return &Reader{source: bufio.NewReader(source), maxPayload: maxPayload}
}

// Next returns a frame whose payload is valid until the next call. Every exchange ends with a frame that says so,
// and so the end of the stream is io.ErrUnexpectedEOF wherever it comes.
func (r *Reader) Next() (Frame, error) {
	kind, size, err := r.header()
	if err != nil {
		return Frame{}, err
	}
	return r.frame(kind, size)
}

// Begin is like Next, but leaves the end of a payload above large bytes unread. The caller reads the rest from the source.
// The frame has enough of its payload for Numbered.
func (r *Reader) Begin(large int) (frame Frame, unread int, err error) {
	kind, size, err := r.header()
	if err != nil {
		return Frame{}, 0, err
	}
	if size > max(large, r.source.Size()) {
		_, _ = r.source.Peek(seqBytes) // a failure comes again with the next read
		unread = size - max(seqBytes, r.source.Buffered())
	}
	frame, err = r.frame(kind, size-unread)
	return frame, unread, err
}

// Buffered reports whether a part of the next frame has been read from the source already.
func (r *Reader) Buffered() bool { return r.source.Buffered() > 0 }

func (r *Reader) header() (kind FrameType, size int, err error) {
	var header [HeaderBytes]byte
	if err := r.fill(header[:]); err != nil {
		return 0, 0, err
	}
	length := int64(binary.BigEndian.Uint32(header[1:]))
	if length > int64(r.maxPayload) {
		return 0, 0, fmt.Errorf("%w: %d bytes, where the limit is %d", errOversized, length, r.maxPayload)
	}
	return FrameType(header[0]), int(length), nil
}

func (r *Reader) frame(kind FrameType, size int) (Frame, error) {
	if size > cap(r.payload) {
		r.payload = make([]byte, size, min(2*size, r.maxPayload))
	}
	payload := r.payload[:size]
	if err := r.fill(payload); err != nil {
		return Frame{}, err
	}
	return Frame{Type: kind, Payload: payload}, nil
}

func (r *Reader) fill(buffer []byte) error {
	_, err := io.ReadFull(r.source, buffer)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
