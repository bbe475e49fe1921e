package workerrpc

import (
	"bufio"
	"errors"
	"io"

	"example.com/space/engine"
	"example.com/space/engine/internal/sessionwire"
	"example.com/space/engine/internal/workerapi"
)

// writeEvents sends a process's events as sessionwire's raw records, each with one write.
func writeEvents(w io.Writer, output workerapi.Output) error {
	var record []byte
	for {
		event, err := output.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			record, err = sessionwire.AppendRawEvent(record[:0], event)
		}
		if err == nil {
			_, err = w.Write(record)
		}
		if err != nil {
			return err
		}
	}
}

// eventDecoder implements workerapi.Output.
type eventDecoder struct {
	io.Closer
	records *bufio.Reader
}

func (d eventDecoder) Next() (engine.Event, error) { return sessionwire.ReadRawEvent(d.records) }
