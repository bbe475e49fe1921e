package kvmlab

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/sync/errgroup"
)

// Command is a program to run in the lab, as root and with no input. For the ordinary user,
// start Args with: sudo -iu user.
type Command struct {
	Args   []string
	Env    []string  // KEY=VALUE, added to PATH, HOME, USER and LANG
	Dir    string    // empty means /root
	Stdout io.Writer // nil discards
	Stderr io.Writer // nil discards; written at the same time as Stdout
}

// Run streams the command's output and returns its exit code, which is 128 plus the signal if one ended it.
// What it leaves in the background keeps running. Commands run one at a time.
// An error, the end of the context included, leaves the machine powered off.
func (m *Machine) Run(ctx context.Context, cmd Command) (int, error) {
	return m.runScript(ctx, cmd.script(), cmp.Or(cmd.Stdout, io.Discard), cmp.Or(cmd.Stderr, io.Discard))
}

func (c Command) script() string {
	// The inner shell keeps env from taking a program with = in its name for a variable.
	words := slices.Concat([]string{"env", "--chdir", cmp.Or(c.Dir, "/root"), "--"}, c.Env,
		[]string{"/bin/sh", "-c", `exec "$@"`, "lab"}, c.Args)
	return "exec " + shellescape.QuoteCommand(words)
}

// runScript speaks the protocol that init.sh describes.
func (m *Machine) runScript(ctx context.Context, script string, stdout, stderr io.Writer) (int, error) {
	m.running.Lock()
	defer m.running.Unlock()
	defer context.AfterFunc(ctx, m.Kill)()

	// The first byte is rare in text, so that output is seldom held back as a possible start of the marker.
	marker := "\x1e" + rand.Text()
	var code int
	var group errgroup.Group
	step := func(do func() error) {
		group.Go(func() error {
			err := do()
			if err != nil {
				m.Kill() // ends the other steps
			}
			return err
		})
	}
	step(func() error { return copyUntil(stdout, m.stdout.Reader, marker) })
	step(func() error { return copyUntil(stderr, m.stderr.Reader, marker) })
	step(func() error {
		if _, err := fmt.Fprintln(m.control, marker, base64.StdEncoding.EncodeToString([]byte(script))); err != nil {
			return err
		}
		_, err := fmt.Fscanln(m.control, &code)
		return err
	})
	if err := group.Wait(); err != nil {
		return 0, m.powerOffError(ctx)
	}
	return code, nil
}

// port is the host's end of one of the lab's serial ports.
type port struct {
	*bufio.Reader
	io.Writer
}

func newPort(socket io.ReadWriter) *port {
	return &port{bufio.NewReaderSize(socket, 64<<10), socket}
}

// copyUntil copies src to dst as it arrives, up to the marker, which it consumes.
func copyUntil(dst io.Writer, src *bufio.Reader, marker string) error {
	held := 0 // buffered bytes that may be the start of the marker
	for {
		if _, err := src.Peek(held + 1); err != nil {
			return err
		}
		data, _ := src.Peek(src.Buffered())
		text, _, found := bytes.Cut(data, []byte(marker))
		consumed := len(text) + len(marker)
		if !found {
			held = min(len(data), len(marker)-1)
			for !strings.HasPrefix(marker, string(data[len(data)-held:])) {
				held--
			}
			text = data[:len(data)-held]
			consumed = len(text)
		}
		_, err := dst.Write(text)
		_, discardErr := src.Discard(consumed)
		if err := errors.Join(err, discardErr); err != nil || found {
			return err
		}
	}
}
