package tty

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"time"
)

// ErrDetached means that the user typed Ctrl-P Ctrl-Q.
var ErrDetached = errors.New("detached")

// ErrAllow means that the user typed Ctrl-P Ctrl-A, to allow a host that was refused.
var ErrAllow = errors.New("asked to allow a host")

// holdTime is how long a Ctrl-P is kept back in case Ctrl-Q follows.
// A later Ctrl-Q still detaches, but by then the program has seen the Ctrl-P.
const holdTime = 200 * time.Millisecond

// Programs can switch a terminal to kitty's or xterm's extended encoding of keys. Kitty's also reports releases.
var (
	ctrlP = []string{"\x10", "\x1b[112;5u", "\x1b[112;5:3u", "\x1b[27;5;112~"}
	ctrlA = []string{"\x01", "\x1b[97;5u", "\x1b[27;5;97~"}
	ctrlQ = []string{"\x11", "\x1b[113;5u", "\x1b[27;5;113~"}
)

// DetachFilter passes keys on until it meets Ctrl-P Ctrl-Q.
type DetachFilter struct {
	// Allows makes it stop at Ctrl-P Ctrl-A too, with ErrAllow.
	Allows bool

	mu         sync.Mutex
	to         io.Writer
	afterCtrlP bool
	held       []byte
	release    *time.Timer
}

// NewDetachFilter returns a filter that writes to to.
func NewDetachFilter(to io.Writer) *DetachFilter { return &DetachFilter{to: to} }

// Write returns ErrDetached at the detach keys, having passed on all that came before them.
func (f *DetachFilter) Write(keys []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.release != nil {
		f.release.Stop()
	}
	pass, stop := f.scan(keys)
	if len(f.held) > 0 {
		f.release = time.AfterFunc(holdTime, f.Flush)
	}
	if len(pass) > 0 {
		if _, err := f.to.Write(pass); err != nil && stop == nil {
			return 0, err
		}
	}
	return len(keys), stop
}

// Flush passes on a Ctrl-P that is being kept back.
func (f *DetachFilter) Flush() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.held) > 0 {
		_, _ = f.to.Write(f.held) // the next Write meets the same failure
		f.held = nil
	}
}

func (f *DetachFilter) scan(keys []byte) (pass []byte, stop error) {
	for len(keys) > 0 {
		if f.afterCtrlP && leadingKey(keys, ctrlQ) > 0 {
			f.held = nil
			return pass, ErrDetached
		} else if f.afterCtrlP && f.Allows && leadingKey(keys, ctrlA) > 0 {
			f.held = nil
			return pass, ErrAllow
		}
		pass, f.held = append(pass, f.held...), nil
		size := leadingKey(keys, ctrlP)
		if f.afterCtrlP = size > 0; f.afterCtrlP {
			f.held, keys = bytes.Clone(keys[:size]), keys[size:]
		} else {
			pass, keys = append(pass, keys[0]), keys[1:]
		}
	}
	return pass, nil
}

// leadingKey returns the length of the encoding that keys starts with, or 0.
func leadingKey(keys []byte, encodings []string) int {
	for _, encoding := range encodings {
		if len(keys) >= len(encoding) && string(keys[:len(encoding)]) == encoding {
			return len(encoding)
		}
	}
	return 0
}
