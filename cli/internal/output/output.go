// Package output prints logs: as they were written or as JSON, whole or only their last lines.
package output

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"example.com/space/cli/internal/console"
	"example.com/space/cli/internal/tty"
	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

// Stream names where a log comes from.
type Stream string

// The streams.
const (
	Stdout  Stream = "stdout"
	Stderr  Stream = "stderr"
	Console Stream = "console"
	Engine  Stream = "engine"
)

// Source is one stream, of one process if it has any.
type Source struct {
	Process engine.ProcessID `json:"process_id,omitempty"`
	Stream  Stream           `json:"stream"`
}

type record struct {
	Source
	Text string `json:"text"`
	// Data is set when Text cannot hold the bytes.
	Data []byte `json:"data_base64,omitempty"`
}

type piece struct {
	source Source
	data   []byte
}

// Printer prints chunks from several sources, and never splits a character. It is safe for concurrent use.
type Printer struct {
	console *console.Console
	json    bool
	screen  *tty.Screen // nil unless stdout is a terminal

	mu sync.Mutex
	// tail is how many lines of history to print. It is negative for all, and once the history is over.
	tail       int
	history    []piece
	lines      int
	unfinished map[Source][]byte
	labels     map[engine.ProcessID]string
	// inLine is the process whose labelled line has not ended yet, if any.
	inLine engine.ProcessID
}

// NewPrinter returns a Printer that shows only the last tail lines of what comes before EndHistory, or all if tail is negative.
func NewPrinter(to *console.Console, json bool, tail int) *Printer {
	p := &Printer{console: to, json: json, tail: tail, unfinished: map[Source][]byte{}, labels: map[engine.ProcessID]string{}}
	if to.OutIsTerminal() {
		p.screen = tty.NewScreen(to.Out)
	}
	return p
}

// Label starts each line of a process with that text, on a terminal.
func (p *Printer) Label(process engine.ProcessID, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.screen != nil && !p.json && p.console.ErrIsTerminal() {
		p.labels[process] = p.console.ErrPalette().Dim(termtext.Line(text)+" |") + " "
	}
}

// Notice says something about a process on stderr. On a terminal it keeps its place in the output.
func (p *Printer) Notice(process engine.ProcessID, text string) error {
	if text = "space: " + termtext.Line(text); p.screen == nil || p.json {
		p.console.Noticef("%s", text)
		return nil
	}
	return p.Print(Source{Process: process, Stream: Stderr}, []byte(text+"\n"))
}

// withLabels also ends the line that another process left open.
func (p *Printer) withLabels(process engine.ProcessID, data []byte) (labelled []byte) {
	if p.labels[process] == "" {
		return data
	}
	for line := range bytes.Lines(data) {
		if p.inLine != process && p.inLine != "" {
			labelled = append(labelled, '\n')
		}
		if p.inLine != process {
			labelled = append(labelled, p.labels[process]...)
		}
		if labelled, p.inLine = append(labelled, line...), process; line[len(line)-1] == '\n' {
			p.inLine = ""
		}
	}
	return labelled
}

// Print adds data to a source.
func (p *Printer) Print(source Source, data []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tail < 0 {
		return p.printWhole(source, data)
	}
	for line := range bytes.Lines(data) {
		if len(p.history) == 0 || endsLine(p.history[len(p.history)-1]) || p.history[len(p.history)-1].source.Process != source.Process {
			p.lines++
		}
		p.history = append(p.history, piece{source, bytes.Clone(line)})
		for p.lines > p.tail {
			oldest := p.history[0]
			p.history = p.history[1:]
			if len(p.history) == 0 || endsLine(oldest) || oldest.source.Process != p.history[0].source.Process {
				p.lines--
			}
		}
	}
	return nil
}

func endsLine(p piece) bool { return p.data[len(p.data)-1] == '\n' }

// EndHistory prints the tail. What follows is printed as it comes.
func (p *Printer) EndHistory() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	history := p.history
	p.history, p.tail = nil, -1
	for _, piece := range history {
		if err := p.printWhole(piece.source, piece.data); err != nil {
			return err
		}
	}
	return nil
}

// Close prints what was kept back, and undoes what the logs did to the terminal.
func (p *Printer) Close() error {
	if p.screen != nil {
		defer p.screen.Reset()
	}
	if err := p.EndHistory(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for source, data := range p.unfinished {
		if err := p.emit(source, data); err != nil {
			return err
		}
	}
	return nil
}

// printWhole keeps back a last character that is not all there yet.
func (p *Printer) printWhole(source Source, data []byte) error {
	data = slices.Concat(p.unfinished[source], data)
	delete(p.unfinished, source)
	if whole := termtext.WholeCharacters(data); whole < len(data) {
		data, p.unfinished[source] = data[:whole], data[whole:]
	}
	return p.emit(source, data)
}

func (p *Printer) emit(source Source, data []byte) (err error) {
	switch data = p.withLabels(source.Process, data); {
	case len(data) == 0:
	case p.json && utf8.Valid(data):
		err = p.console.JSONLine(record{Source: source, Text: string(data)})
	case p.json:
		err = p.console.JSONLine(record{Source: source, Text: string(data), Data: data})
	case source.Stream == Stderr:
		_, err = p.console.Err.Write(data)
	case p.screen != nil:
		_, err = p.screen.Write(tty.WithoutQueries(data))
	default:
		_, err = p.console.Out.Write(data)
	}
	return err
}

// Writer returns a writer that prints to one source.
func (p *Printer) Writer(source Source) io.Writer { return writer{p, source} }

type writer struct {
	printer *Printer
	source  Source
}

func (w writer) Write(data []byte) (int, error) { return len(data), w.printer.Print(w.source, data) }
