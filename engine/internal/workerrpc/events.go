package workerrpc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/workerapi"
)

// eventHeader is one line of JSON. An event's data follows it raw, which spares bulk output a round of base64.
type eventHeader struct {
	engine.Event
	Size int `json:"size,omitempty"`
}

// eventEncoder reads a process's events as bytes.
type eventEncoder struct {
	workerapi.Output
	pending bytes.Buffer
}

func (e *eventEncoder) Read(buffer []byte) (int, error) {
	if err := e.fill(); err != nil {
		return 0, err
	}
	return e.pending.Read(buffer)
}

// WriteTo lets io.Copy send each event in one piece.
func (e *eventEncoder) WriteTo(w io.Writer) (total int64, err error) {
	for err == nil {
		if err = e.fill(); errors.Is(err, io.EOF) {
			return total, nil
		} else if err == nil {
			var n int64
			n, err = e.pending.WriteTo(w)
			total += n
		}
	}
	return total, err
}

func (e *eventEncoder) fill() error {
	if e.pending.Len() > 0 {
		return nil
	}
	event, err := e.Next()
	if err != nil {
		return err
	}
	header := eventHeader{Event: event, Size: len(event.Data)}
	header.Data = nil
	err = json.NewEncoder(&e.pending).Encode(header)
	e.pending.Write(event.Data)
	return err
}

// eventDecoder implements workerapi.Output.
type eventDecoder struct {
	io.Closer
	encoded *bufio.Reader
}

func (d eventDecoder) Next() (engine.Event, error) {
	var header eventHeader
	line, err := d.encoded.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &header)
	}
	if err != nil || header.Size == 0 {
		return header.Event, err
	}
	if header.Size < 0 || header.Size > guestapi.MaxChunkBytes {
		return engine.Event{}, fmt.Errorf("a worker sent a chunk of %d bytes", header.Size)
	}
	header.Data = make([]byte, header.Size)
	_, err = io.ReadFull(d.encoded, header.Data)
	return header.Event, err
}
