// Package harness drives the built programs as their users do: by command line, terminal, HTTP and SDK.
//
// It reads SPACE_E2E_BIN, the programs' folder (default ../bin), and SPACE_E2E_UP_FLAGS, the flags for `space up`
// (default --mode direct), in which variables are expanded.
// Its functions fail the test rather than return errors, and each wait ends after Patience.
package harness

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Patience bounds every wait. It allows for a VM inside an emulated VM on a busy host.
var Patience = func() time.Duration {
	given, _ := time.ParseDuration(os.Getenv("SPACE_E2E_PATIENCE"))
	return cmp.Or(given, 4*time.Minute)
}()

// janitorScript purges the homes once its stdin ends, which is also when the tests panic, time out or are killed.
const janitorScript = `cat >/dev/null
for home in "$2"/*/*; do
	[ ! -e "$home" ] || SPACE_HOME=$home "$1" down --purge --yes || failed=1
done >"$2.log" 2>&1
[ -z "$failed" ] || { cat "$2.log"; exit 1; }
rm -rf "$2" "$2.log"`

// Suite is one run of the tests. It owns their homes.
type Suite struct {
	space, dir string
	janitor    *exec.Cmd
	lifeline   io.Closer
	complaints bytes.Buffer
}

// Open finds the programs, and starts the process that cleans up.
func Open() (*Suite, error) {
	space, err := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("SPACE_E2E_BIN"), "../bin"), "space"))
	if err == nil {
		_, err = os.Stat(space)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: run `make build`, or set SPACE_E2E_BIN", err)
	}
	s := &Suite{space: space}
	if s.dir, err = os.MkdirTemp("", "space-e2e-"); err != nil {
		return nil, err
	}
	if s.dir, err = filepath.EvalSymlinks(s.dir); err != nil {
		return nil, err
	}
	s.janitor = exec.Command("sh", "-c", janitorScript, "janitor", space, s.dir)
	s.janitor.Stdout, s.janitor.SysProcAttr = &s.complaints, &syscall.SysProcAttr{Setsid: true}
	if s.lifeline, err = s.janitor.StdinPipe(); err != nil {
		return nil, err
	}
	return s, s.janitor.Start()
}

// Close purges every home.
func (s *Suite) Close() error {
	if err := errors.Join(s.lifeline.Close(), s.janitor.Wait()); err != nil {
		return fmt.Errorf("purge the homes in %s: %w\n%s", s.dir, err, &s.complaints)
	}
	return nil
}

// SharedEngine brings up an engine that lasts until Close.
func (s *Suite) SharedEngine() (*Engine, error) {
	e, err := s.newEngine("shared")
	if err != nil {
		return nil, err
	}
	if out, err := e.Command(UpArgs()...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("space up: %w\n%s%s", err, out, e.logTail())
	}
	return e, nil
}

// OwnEngine returns an engine that is not up yet, in a home with that name. It is purged when the test ends.
func (s *Suite) OwnEngine(t testing.TB, name string) *Engine {
	t.Helper()
	e, err := s.newEngine(name)
	Check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(e.logTail())
		}
		e.Must(t, "down", "--purge", "--yes")
	})
	return e
}

func (s *Suite) newEngine(name string) (*Engine, error) {
	parent, err := os.MkdirTemp(s.dir, "")
	return &Engine{Home: filepath.Join(parent, name), space: s.space}, err
}

// UpArgs are the arguments with which this run brings an engine up. A later --mode overrides the first.
func UpArgs() []string {
	return append([]string{"up", "--yes", "--mode", "direct"}, strings.Fields(os.ExpandEnv(os.Getenv("SPACE_E2E_UP_FLAGS")))...)
}

// InKind reports whether engines run in Kind mode.
func InKind() bool { return strings.Contains(strings.Join(UpArgs(), "="), "--mode=kind") }

// Checkout returns the repository's root, or skips the test where the suite runs without it.
func Checkout(t testing.TB) string {
	t.Helper()
	for _, dir := range []string{".", ".."} {
		if _, err := os.Stat(filepath.Join(dir, "docs", "architecture.md")); err == nil {
			return dir
		}
	}
	t.Skip("needs the repository's files")
	return ""
}
