package guest

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/account"
	"example.com/space/engine/internal/guest/process"
	"example.com/space/engine/internal/guestapi"
)

var (
	reaper    = process.StartReaper()
	testToken = guestapi.Token{1, 2, 3}
)

// hostMachine stands in for init, whose work must not be done to the host.
type hostMachine struct{}

func (hostMachine) Freeze(guestapi.Disks) error      { return nil }
func (hostMachine) Activate(guestapi.Identity) error { return nil }
func (hostMachine) Thaw() error                      { return nil }
func (hostMachine) SetClock(time.Time) error         { return nil }
func (hostMachine) KillAll() error                   { return nil }
func (hostMachine) MemoryKills() int                 { return 0 }
func (hostMachine) ReleaseDisk() error               { return nil }
func (hostMachine) StartSystemd() error              { return nil }
func (hostMachine) Reclaim() error                   { return nil }
func (hostMachine) Shutdown(bool) error              { return nil }

func (hostMachine) MountVolume(guestapi.Drive, string, account.Account) error { return nil }

// agent is a server on loopback. Its default user is "user": another one than the test's, if the test is root.
type agent struct {
	*guestapi.Client
	t        testing.TB
	address  string
	workdir  string
	uid, gid int
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t testing.TB, err error, code engine.Code) {
	t.Helper()
	if engine.CodeOf(err) != code {
		t.Fatalf("got %v (%s), want %s", err, engine.CodeOf(err), code)
	}
}

func bootAgent(t testing.TB) *agent {
	base := t.TempDir()
	a := &agent{t: t, workdir: filepath.Join(base, "work"), uid: os.Getuid(), gid: os.Getgid()}
	if a.uid == 0 {
		a.uid, a.gid = 54321, 54322
	}
	check(t, os.Chmod(filepath.Dir(base), 0o755))
	check(t, os.Mkdir(a.workdir, 0o755))
	check(t, os.Chown(a.workdir, a.uid, a.gid))
	check(t, os.WriteFile(base+"/passwd", fmt.Appendf(nil, "user:x:%d:%d::%s:/bin/sh\n", a.uid, a.gid, base), 0o644))
	check(t, os.WriteFile(base+"/group", fmt.Appendf(nil, "staff:x:%d:\nextra:x:54323:user\n", a.gid), 0o644))

	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go NewServer(hostMachine{}, process.Config{Reaper: reaper, Accounts: account.Database(base)}).Serve(listener)
	a.address = listener.Addr().String()
	a.Client = a.clientWith(testToken)
	return a
}

func newAgent(t testing.TB) *agent {
	a := bootAgent(t)
	check(t, a.clientWith(guestapi.Token{}).Activate(t.Context(), a.identity()))
	return a
}

func (a *agent) identity() guestapi.Identity {
	return guestapi.Identity{Token: testToken, User: "user", Workdir: a.workdir}
}

func (a *agent) clientWith(token guestapi.Token) *guestapi.Client {
	return guestapi.NewClient(func(ctx context.Context) (io.ReadWriteCloser, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", a.address)
		if err != nil {
			return nil, err
		}
		return guestapi.Authenticated(conn, token), nil
	})
}

func shell(script string) engine.CreateCommand {
	return engine.CreateCommand{Command: []string{"sh", "-c", script}}
}

// running is a process and what has been read of it.
type running struct {
	*guestapi.Output
	t              testing.TB
	id             engine.ProcessID
	stdout, stderr strings.Builder
	last           engine.Seq
	exit           *engine.Exit
}

func (a *agent) start(command engine.CreateCommand) *running {
	a.t.Helper()
	id := engine.NewProcessID()
	output := must(a.Start(a.t.Context(), guestapi.ProcessSpec{ID: id, CreateCommand: command}))(a.t)
	a.t.Cleanup(func() { _ = a.Signal(context.Background(), id, engine.SignalKill) })
	return &running{Output: output, t: a.t, id: id}
}

func (a *agent) run(command engine.CreateCommand) *running { return a.start(command).wait() }

func (a *agent) input(r *running, name string) *guestapi.Input {
	return must(a.OpenInput(a.t.Context(), r.id, name))(a.t)
}

func (r *running) step() {
	r.t.Helper()
	chunk, exit, err := r.Next()
	check(r.t, err)
	if r.exit = exit; exit != nil {
		return
	}
	if chunk.Stream == guestapi.Stdout {
		r.stdout.Write(chunk.Data)
	} else {
		r.stderr.Write(chunk.Data)
	}
	r.last = chunk.Seq
	check(r.t, r.Ack(chunk.Seq))
}

func (r *running) await(text string) {
	r.t.Helper()
	for !strings.Contains(r.stdout.String(), text) {
		if r.step(); r.exit != nil {
			r.t.Fatalf("ended with %+v before %q: %q %q", r.exit, text, r.stdout.String(), r.stderr.String())
		}
	}
}

func (r *running) wait() *running {
	r.t.Helper()
	for r.exit == nil {
		r.step()
	}
	return r
}

func (r *running) want(code int, status engine.ExitStatus, stdout string) {
	r.t.Helper()
	if r.wait(); r.exit.Code != code || r.exit.Status != status || r.stdout.String() != stdout {
		r.t.Fatalf("got %+v, stdout %.300q, stderr %.300q; want %d %s %.300q", r.exit, r.stdout.String(), r.stderr.String(), code, status, stdout)
	}
}
