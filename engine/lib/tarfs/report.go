package tarfs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"example.com/space/engine"
)

// Reporter is told of whatever a copy does not keep. It may be nil.
type Reporter func(engine.CopyNotice)

func (r Reporter) notef(path, format string, args ...any) {
	if r != nil {
		r(engine.CopyNotice{Path: path, Message: fmt.Sprintf(format, args...)})
	}
}

// WriteReport writes a report behind the end of an archive, where tar tools do not look.
func WriteReport(w io.Writer, report engine.CopyReport) error {
	return json.NewEncoder(w).Encode(report)
}

// ReadReport reads what follows the end of an archive. It returns nil if nothing does.
func ReadReport(r io.Reader) (*engine.CopyReport, error) {
	const maxBytes = 1 << 20
	var report engine.CopyReport
	if err := json.NewDecoder(io.LimitReader(r, maxBytes)).Decode(&report); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the list of what was left out: %w", err)
	}
	return &report, nil
}
