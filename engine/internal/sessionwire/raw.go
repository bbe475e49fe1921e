package sessionwire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"example.com/space/engine"
)

// A client that asks for the raw form is spared base64. That form is a run of records: a kind (1 byte),
// a seq (8), the payload's length (4) and the payload. Numbers are big-endian.
const (
	// RawType is the media type of a stream of records.
	RawType = "application/vnd.space.records"
	// RawProtocol is the subprotocol of a WebSocket whose binary messages are one record each.
	RawProtocol = "space.records"
)

type recordKind uint8

const (
	kindJSON   recordKind = 0 // any other event; with no payload, it keeps the connection alive
	kindStdout recordKind = 1
	kindStderr recordKind = 2
	kindInput  recordKind = 3

	recordHeaderBytes = 13
)

// ErrMalformed matches a record that is wrong, as opposed to one that did not arrive whole.
var ErrMalformed = errors.New("malformed record")

// RawKeepAlive returns the record that a reader passes over.
func RawKeepAlive() []byte { return appendRecord(nil, kindJSON, 0, nil) }

// AppendRawEvent appends the event as one record.
func AppendRawEvent(buffer []byte, event engine.Event) ([]byte, error) {
	switch event.Type {
	case engine.EventStdout:
		return appendRecord(buffer, kindStdout, event.Seq, event.Data), nil
	case engine.EventStderr:
		return appendRecord(buffer, kindStderr, event.Seq, event.Data), nil
	default:
		text, err := json.Marshal(event)
		return appendRecord(buffer, kindJSON, 0, text), err
	}
}

// AppendRawInput appends an input frame as one record.
func AppendRawInput(buffer []byte, frame engine.Frame) []byte {
	return appendRecord(buffer, kindInput, frame.Seq, frame.Data)
}

// ReadRawEvent reads the next event, whose Data the caller may Recycle.
func ReadRawEvent(source io.Reader) (event engine.Event, err error) {
	for {
		kind, seq, payload, err := readRecord(source)
		switch {
		case err != nil:
			return event, err
		case kind == kindStdout:
			return engine.Event{Type: engine.EventStdout, Seq: seq, Data: payload}, nil
		case kind == kindStderr:
			return engine.Event{Type: engine.EventStderr, Seq: seq, Data: payload}, nil
		case kind != kindJSON:
			return event, fmt.Errorf("%w: kind %d is no event", ErrMalformed, kind)
		case len(payload) > 0:
			if err := json.Unmarshal(payload, &event); err != nil {
				return engine.Event{}, fmt.Errorf("%w: %w", ErrMalformed, err)
			}
			return event, nil
		}
	}
}

// ReadRawInput reads an input frame, whose Data the caller may Recycle.
func ReadRawInput(source io.Reader) (engine.Frame, error) {
	kind, seq, payload, err := readRecord(source)
	if err == nil && kind != kindInput {
		err = fmt.Errorf("%w: kind %d is not input", ErrMalformed, kind)
	}
	return engine.Frame{Type: engine.FrameInput, Seq: seq, Data: payload}, err
}

// ReadMessage reads the record that is all of a message.
func ReadMessage[T engine.Event | engine.Frame](message io.Reader, read func(io.Reader) (T, error)) (T, error) {
	var none T
	record, err := read(message)
	if err != nil {
		return none, err
	}
	switch _, err := io.ReadFull(message, make([]byte, 1)); {
	case err == nil:
		return none, fmt.Errorf("%w: its message is longer than it says", ErrMalformed)
	case !errors.Is(err, io.EOF):
		return none, err
	}
	return record, nil
}

func appendRecord(buffer []byte, kind recordKind, seq engine.Seq, payload []byte) []byte {
	buffer = binary.BigEndian.AppendUint64(append(buffer, byte(kind)), uint64(seq))
	return append(binary.BigEndian.AppendUint32(buffer, uint32(len(payload))), payload...)
}

func readRecord(source io.Reader) (recordKind, engine.Seq, []byte, error) {
	var header [recordHeaderBytes]byte
	if _, err := io.ReadFull(source, header[:]); err != nil {
		return 0, 0, nil, err
	}
	size := binary.BigEndian.Uint32(header[9:])
	if size > MaxMessageBytes {
		return 0, 0, nil, fmt.Errorf("%w: %d bytes are above the limit of %d", ErrMalformed, size, MaxMessageBytes)
	}
	payload := Buffer(int(size))
	_, err := io.ReadFull(source, payload)
	return recordKind(header[0]), engine.Seq(binary.BigEndian.Uint64(header[1:])), payload, err
}
