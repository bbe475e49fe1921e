// Package tty hands the user's terminal to a program in a sandbox, and restores it afterwards.
package tty

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"example.com/space/engine"
)

// Size returns the size of the first stream that is a terminal and knows it, or 80 by 24.
func Size(streams ...any) engine.TerminalSize {
	for _, stream := range streams {
		if file, isFile := stream.(*os.File); isFile {
			if cols, rows, err := term.GetSize(int(file.Fd())); err == nil && cols > 0 && rows > 0 {
				return engine.TerminalSize{Cols: uint16(cols), Rows: uint16(rows)}
			}
		}
	}
	return engine.TerminalSize{Cols: 80, Rows: 24}
}

// Env returns the variables that describe the user's terminal to a program.
func Env() map[string]string {
	env := map[string]string{"TERM": cmp.Or(os.Getenv("TERM"), "xterm")}
	if colours := os.Getenv("COLORTERM"); colours != "" {
		env["COLORTERM"] = colours
	}
	return env
}

// MakeRaw hands every key of a terminal to its reader. restore may be called more than once, from any goroutine.
func MakeRaw(keyboard io.Reader) (restore func(), err error) {
	file, isFile := keyboard.(*os.File)
	if !isFile {
		return nil, fmt.Errorf("stdin is not a terminal")
	}
	fd := int(file.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, fmt.Errorf("cannot put the terminal in raw mode: %w", err)
	}
	return sync.OnceFunc(func() { _ = term.Restore(fd, before) }), nil // fails only if the terminal is gone
}
