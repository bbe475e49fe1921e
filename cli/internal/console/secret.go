package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/term"

	"example.com/space/cli/internal/tty"
	"example.com/space/engine/lib/textfile"
)

// ReadSecret prompts for a line without echo. If In is not a terminal, it reads all of In, less the last line ending.
// The result may be longer than limit, so the caller must still validate it.
func (c *Console) ReadSecret(ctx context.Context, prompt string, limit int) (string, error) {
	read := func() (string, error) { return readPiped(c.In, limit) }
	if c.InIsTerminal() {
		restore, err := tty.MakeRaw(c.In)
		if err != nil {
			return "", err
		}
		defer fmt.Fprintln(c.Err)
		defer restore()
		fmt.Fprintf(c.Err, "%s (not shown): ", prompt)
		read = func() (string, error) { return readTyped(c.In) }
	}
	return Interruptible(ctx, read)
}

func readPiped(in io.Reader, limit int) (string, error) {
	maxBytes := 2 * (limit + 3) // in UTF-16, with its mark and a CRLF
	data, err := io.ReadAll(io.LimitReader(in, int64(maxBytes)+1))
	if len(data) > maxBytes {
		return "", fmt.Errorf("the value is too long: the limit is %d bytes", limit)
	}
	var text string
	if err == nil {
		text, err = textfile.Decode(data)
	}
	if err != nil {
		return "", fmt.Errorf("cannot read stdin: %w", err)
	}
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r"), nil
}

func readTyped(keyboard io.Reader) (string, error) {
	const mostTyped = 4096 // the line editor drops what follows
	line, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keyboard, io.Discard}, "").ReadPassword("")
	switch {
	case errors.Is(err, io.EOF): // Ctrl-C or Ctrl-D
		return "", ErrDeclined
	case len(line) >= mostTyped:
		return "", errors.New("the value is too long for a prompt: redirect it from a file")
	}
	return line, err
}
