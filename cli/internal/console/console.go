// Package console owns the standard streams: which are terminals, colour, questions, tables and JSON.
package console

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"example.com/space/engine/lib/termtext"
)

// Console is the three standard streams. Out carries results and nothing else.
type Console struct {
	In       io.Reader
	Out, Err io.Writer
}

// System returns this process's streams.
func System() *Console { return &Console{In: os.Stdin, Out: os.Stdout, Err: os.Stderr} }

// InIsTerminal reports whether the user can type on In.
func (c *Console) InIsTerminal() bool { return isTerminal(c.In) }

// OutIsTerminal reports whether Out is a terminal.
func (c *Console) OutIsTerminal() bool { return isTerminal(c.Out) }

// ErrIsTerminal reports whether Err is a terminal.
func (c *Console) ErrIsTerminal() bool { return isTerminal(c.Err) }

func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// Println writes a result to Out, on a line of its own. It escapes nothing.
func (c *Console) Println(result any) error {
	_, err := fmt.Fprintln(c.Out, result)
	return err
}

// Noticef writes a line to Err, escaping what a terminal would act on.
func (c *Console) Noticef(format string, args ...any) {
	fmt.Fprintln(c.Err, termtext.Lines(fmt.Sprintf(format, args...)))
}

// ErrDeclined means that the user answered no.
var ErrDeclined = errors.New("canceled: nothing was changed")

// Confirm asks a question that a --yes flag can answer, and returns nil for yes. Without a terminal it asks for the flag.
func (c *Console) Confirm(ctx context.Context, question string, yes bool) error {
	if yes {
		return nil
	}
	if !c.InIsTerminal() || !c.ErrIsTerminal() {
		return fmt.Errorf("%s\nThere is no terminal to ask on: run the command again with --yes", question)
	}
	fmt.Fprintf(c.Err, "%s [y/N] ", termtext.Lines(question))
	line, _ := Interruptible(ctx, func() (string, error) { return bufio.NewReader(c.In).ReadString('\n') })
	if ctx.Err() != nil {
		fmt.Fprintln(c.Err)
		return ctx.Err()
	}
	if answer := strings.ToLower(strings.TrimSpace(line)); answer != "y" && answer != "yes" {
		return ErrDeclined
	}
	return nil
}

// Interruptible waits for work that takes no context, such as a read of stdin. If ctx ends first, the work is left behind.
func Interruptible[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
