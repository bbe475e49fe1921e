// Package storetest gives tests a real PostgreSQL, so that one suite runs on both of the store's databases.
package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// nobody runs the server when the tests run as root, which PostgreSQL refuses.
const nobody = 65534

var errNotInstalled = errors.New("PostgreSQL's initdb is neither on PATH nor in /usr/lib/postgresql: install the package postgresql")

// Postgres is a server of a test's own. It listens only on a socket in its folder.
type Postgres struct {
	programs, dir string
	server        *exec.Cmd
	exited        chan struct{}
}

// StartPostgres starts a server that ends with the test, or skips the test if none is installed.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	p, err := newPostgres()
	require(t, err)
	t.Cleanup(p.remove)
	return p
}

func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, errNotInstalled) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func newPostgres() (*Postgres, error) {
	programs, err := findPrograms()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "postgres")
	if err != nil {
		return nil, err
	}
	p := &Postgres{programs: programs, dir: dir}
	if err := p.create(); err != nil {
		p.remove()
		return nil, err
	}
	return p, nil
}

func findPrograms() (string, error) {
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb), nil
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		return "", errNotInstalled
	}
	return filepath.Dir(found[len(found)-1]), nil
}

func (p *Postgres) create() error {
	if os.Geteuid() == 0 {
		if err := os.Chown(p.dir, nobody, nobody); err != nil {
			return err
		}
	}
	output, err := p.command("initdb", "--username=space", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w: %s", err, output)
	}
	return p.Start()
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(p.programs, program), append([]string{"-D", filepath.Join(p.dir, "data")}, args...)...)
	command.Dir, command.SysProcAttr = p.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return command
}

// Start starts a server that was stopped, and returns once it answers.
func (p *Postgres) Start() error {
	var log strings.Builder
	server, exited := p.command("postgres", "-k", p.dir, "-h", "", "-F", "-c", "shared_buffers=16MB"), make(chan struct{})
	server.Stderr = &log
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // Pdeathsig follows the thread.
		defer close(exited)
		started <- server.Start()
		_ = server.Wait() // It is only ever stopped by a signal.
	}()
	if err := <-started; err != nil {
		return err
	}
	p.server, p.exited = server, exited
	for p.exec(`SELECT 1`) != nil {
		select {
		case <-exited:
			return fmt.Errorf("postgres exited: %s", &log)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// Stop ends the server as a crash would: the next start recovers from its log.
func (p *Postgres) Stop() {
	if p.server != nil {
		_ = p.server.Process.Signal(syscall.SIGQUIT) // It may have been stopped already.
		<-p.exited
	}
}

func (p *Postgres) remove() {
	p.Stop()
	_ = os.RemoveAll(p.dir) // It is in the temporary folder.
}

// Socket is the path at which the server listens.
func (p *Postgres) Socket() string { return filepath.Join(p.dir, ".s.PGSQL.5432") }

func (p *Postgres) url(database string) string {
	return "postgres://space@/" + database + "?port=5432&sslmode=disable&host=" + url.QueryEscape(p.dir)
}

func (p *Postgres) exec(statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, p.url("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

// NewDatabase returns the URL of an empty database.
func (p *Postgres) NewDatabase(t testing.TB) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	require(t, p.exec(`CREATE DATABASE `+name))
	return p.url(name)
}
