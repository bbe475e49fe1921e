package sudo

import (
	"bufio"
	"encoding/json"
	"io"
	"sync"

	"example.com/space/cluster/internal/step"
)

type kind string

const (
	kindStart  kind = "start"
	kindDetail kind = "detail"
	kindDone   kind = "done"
	kindNote   kind = "note"
	kindError  kind = "error"
	kindResult kind = "result"
)

// message is one line from root's process.
type message[Result any] struct {
	Kind   kind
	Text   string `json:",omitzero"`
	Result Result `json:",omitzero"`
}

// stream is a step.Reporter that writes messages. Progress that cannot be delivered does not fail the work.
type stream[Result any] struct {
	mu      sync.Mutex
	encoder *json.Encoder
}

func (s *stream[Result]) send(m message[Result]) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.encoder.Encode(m)
}

func (s *stream[Result]) say(kind kind, text string) {
	_ = s.send(message[Result]{Kind: kind, Text: text})
}

func (s *stream[Result]) Start(name string)  { s.say(kindStart, name) }
func (s *stream[Result]) Detail(text string) { s.say(kindDetail, text) }
func (s *stream[Result]) Done(result string) { s.say(kindDone, result) }
func (s *stream[Result]) Note(text string)   { s.say(kindNote, text) }

// replay passes progress on until r ends, and returns the outcome, if there was one.
func replay[Result any](r io.Reader, report step.Reporter) (outcome message[Result]) {
	lines := bufio.NewReader(r)
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return outcome
		}
		var m message[Result]
		if json.Unmarshal(line, &m) != nil {
			continue // a PAM module's greeting
		}
		switch m.Kind {
		case kindStart:
			report.Start(m.Text)
		case kindDetail:
			report.Detail(m.Text)
		case kindDone:
			report.Done(m.Text)
		case kindNote:
			report.Note(m.Text)
		case kindError, kindResult:
			outcome = m
		}
	}
}
