package machine

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/lib/durable"
)

// Identity is the part of a guest's identity that the caller chooses.
type Identity struct {
	Hostname string
	// MachineID is 32 hex digits. Empty means random.
	MachineID     string
	User, Workdir string
	// Env, BaseEnv and StartSystemd are as in guestapi.Identity.
	Env, BaseEnv map[string]string
	StartSystemd bool
	// NoDisk keeps a guest that has not mounted a root disk in its initramfs, where it can only work on its drives.
	NoDisk bool
}

// activationTimeout allows for a cold boot, emulated, on a busy host.
const activationTimeout = 3 * time.Minute

// Guest returns a client of the machine's agent.
func (m *Machine) Guest() *guestapi.Client { return guestapi.NewClient(m.DialGuest) }

// DialGuest returns an authenticated connection to the agent.
func (m *Machine) DialGuest(ctx context.Context) (io.ReadWriteCloser, error) {
	return m.dialer(m.token())(ctx)
}

func (m *Machine) token() guestapi.Token {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.record.Token
}

func (m *Machine) dialer(token guestapi.Token) guestapi.Dial {
	return func(ctx context.Context) (io.ReadWriteCloser, error) {
		conn, err := m.connect(ctx)
		if err != nil {
			return nil, engine.Errorf(engine.CodeServiceUnavailable, "the sandbox's agent does not answer: %v", err)
		}
		return guestapi.Authenticated(conn, token), nil
	}
}

// Activate waits for the agent, and gives the guest the time, fresh entropy, its identity and a new token. The first
// activation mounts the root disk.
// After a restore it also aborts the connections that were saved with the guest, whose other ends are gone.
func (m *Machine) Activate(ctx context.Context, identity Identity) error {
	var token guestapi.Token
	rand.Read(token[:])
	if identity.MachineID == "" {
		identity.MachineID = hex.EncodeToString(random(16))
	}
	return m.activate(ctx, identity, token)
}

// Reidentify gives a running guest another identity, and makes it fill a disk that has grown.
func (m *Machine) Reidentify(ctx context.Context, identity Identity) error {
	return m.activate(ctx, identity, m.token())
}

// AwaitAgent returns once the agent answers. It is all that a blank machine needs before it is paused and saved.
func (m *Machine) AwaitAgent(ctx context.Context) error {
	return m.firstCall(ctx, func(ctx context.Context, agent *guestapi.Client) error { return agent.Ping(ctx) })
}

// Quiesce prepares an activated guest to be saved as a boot snapshot. Its clones accept only the zero token.
func (m *Machine) Quiesce(ctx context.Context, identity Identity) error {
	if err := m.activate(ctx, identity, guestapi.Token{}); err != nil {
		return err
	}
	if err := m.Guest().Freeze(ctx); err != nil {
		return err
	}
	return m.Pause(ctx)
}

func (m *Machine) activate(ctx context.Context, identity Identity, token guestapi.Token) error {
	m.mu.Lock()
	restored := m.restored
	m.mu.Unlock()
	disk, err := os.Stat(m.Disk())
	if err != nil {
		return err
	}
	err = m.firstCall(ctx, func(ctx context.Context, agent *guestapi.Client) error {
		return agent.Activate(ctx, guestapi.Identity{
			Token: token, Time: time.Now(), Entropy: random(64), Restored: restored, DiskBytes: disk.Size(), NoDisk: identity.NoDisk,
			Hostname: identity.Hostname, MachineID: identity.MachineID, User: identity.User, Workdir: identity.Workdir, Env: identity.Env,
			BaseEnv: identity.BaseEnv, StartSystemd: identity.StartSystemd,
		})
	})
	if err != nil {
		return err
	}
	return m.saveToken(token)
}

// connected returns a client for one call. Connecting first keeps a timestamp in the call from going stale meanwhile.
func (m *Machine) connected(ctx context.Context) (agent *guestapi.Client, closeConn func(), err error) {
	conn, err := m.DialGuest(ctx)
	if err != nil {
		return nil, nil, err
	}
	return guestapi.NewClient(func(context.Context) (io.ReadWriteCloser, error) { return conn, nil }), func() { conn.Close() }, nil
}

// firstCall makes one call as soon as the agent listens.
func (m *Machine) firstCall(ctx context.Context, call func(context.Context, *guestapi.Client) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, activationTimeout, fmt.Errorf("its agent did not answer within %s", activationTimeout))
	defer cancel()
	ctx, unwatch := m.WhileAnswering(ctx)
	defer unwatch()
	if m.booting.Swap(false) {
		m.awaitBoot(ctx)
	}
	for {
		agent, closeConn, err := m.connected(ctx)
		if err == nil {
			err = call(ctx, agent)
			closeConn()
			if err == nil {
				return nil
			}
		} else if m.sleep(ctx, 20*time.Millisecond) {
			continue
		}
		switch {
		case !m.Running():
			err = errors.New(m.Ending())
		case ctx.Err() != nil:
			err = context.Cause(ctx)
		}
		//nolint:errorlint // the agent's error code would make this retryable
		return fmt.Errorf("the VM did not come up: %v%s", err, m.startupOutput())
	}
}

// sleep reports whether the delay passed before ctx or the VMM ended.
func (m *Machine) sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
	case <-m.Process().Done():
	}
	return false
}

func (m *Machine) saveToken(token guestapi.Token) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.record.Token, m.record.NextToken, m.restored = token, nil, false
	return durable.WriteRecord(m.path(recordFile), recordFormat, m.record)
}

func random(size int) []byte {
	bytes := make([]byte, size)
	rand.Read(bytes)
	return bytes
}

// Rehearse runs a command and drops its output, so that the next one finds its pages mapped and its code translated.
func (m *Machine) Rehearse(ctx context.Context, command ...string) error {
	ctx, cancel := context.WithTimeout(ctx, activationTimeout)
	defer cancel()
	// Real commands have about this many variables, and the agent's code for a map differs with its size.
	env := map[string]string{}
	for i := range 10 {
		env[fmt.Sprint("SPACE_REHEARSAL_", i)] = "1"
	}
	return m.Guest().Run(ctx, engine.CreateCommand{Command: command, Env: env, Timeout: engine.Duration(30 * time.Second)})
}
