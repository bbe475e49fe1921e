package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/term"

	"example.com/space/cli/internal/tty"
)

// ReadSecret asks for a line without showing it, or reads In if that is no terminal. It drops a BOM and the last line ending.
// A result longer than limit has been cut short.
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
	var value string
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func readPiped(in io.Reader, limit int) (string, error) {
	const bom = "\uFEFF"
	data, err := io.ReadAll(io.LimitReader(in, int64(limit+len(bom+"\r\n")+1)))
	if err != nil {
		return "", fmt.Errorf("read stdin: %w", err)
	}
	text := string(data)
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return "", errors.New("stdin is UTF-16: save the value as UTF-8")
	}
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(text, bom), "\n"), "\r"), nil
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
