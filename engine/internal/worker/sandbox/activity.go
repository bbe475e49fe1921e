package sandbox

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"example.com/space/engine/internal/workerapi"
)

// activity is when a client last used a sandbox, or its own processes last did any work. It is kept as the
// modification time of a file, which is set with each report rather than with each request.
type activity struct {
	file string

	mu          sync.Mutex
	users       int
	last, saved time.Time
}

// wallClock has no monotonic reading, so that the host's sleep counts. Every store can keep its precision.
func wallClock() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

func newActivity(file string) *activity { return &activity{file: file, last: wallClock()} }

func (a *activity) load() {
	if info, err := os.Stat(a.file); err == nil {
		a.last = info.ModTime().UTC()
		a.saved = a.last
	}
}

func (a *activity) touch() { a.add(0) }

// begin counts the sandbox as in use until end is first called.
func (a *activity) begin() (end func()) {
	a.add(1)
	return sync.OnceFunc(func() { a.add(-1) })
}

func (a *activity) add(users int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.users, a.last = a.users+users, wallClock()
}

func (a *activity) latest() time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.users > 0 {
		a.last = wallClock()
	}
	return a.last
}

func (a *activity) usedAfter(moment time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.users > 0 || a.last.After(moment)
}

// save ignores a failure, which the next call retries: at worst the idle timer is off after a restart.
func (a *activity) save() {
	latest := a.latest()
	a.mu.Lock()
	unchanged := latest.Equal(a.saved)
	a.mu.Unlock()
	if unchanged {
		return
	}
	err := os.Chtimes(a.file, latest, latest)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(os.WriteFile(a.file, nil, 0o600), os.Chtimes(a.file, latest, latest))
	}
	if err == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.saved = latest
	}
}

// LastActive is when the sandbox was last used. While a client is using it, that is now.
func (s *Sandbox) LastActive() time.Time { return s.activity.latest() }

// activeOutput and activeConn keep their sandbox in use until they are closed.
type (
	activeOutput struct {
		workerapi.Output
		end func()
	}
	activeConn struct {
		io.ReadWriteCloser
		end func()
	}
)

func (o activeOutput) Close() error {
	o.end()
	return o.Output.Close()
}

func (c activeConn) Close() error {
	c.end()
	return c.ReadWriteCloser.Close()
}
