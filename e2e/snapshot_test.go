//go:build e2e

package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

func snapshotsOf(t *testing.T, box h.Sandbox) (ids []string) {
	t.Helper()
	for _, snapshot := range h.Decode[[]engine.Snapshot](t, box.Do("snapshot ls", "--json")) {
		ids = append(ids, string(snapshot.ID))
	}
	slices.Sort(ids)
	return ids
}

func TestSnapshotsRollBackAndStartSandboxes(t *testing.T) {
	long(t)
	holds := func(box h.Sandbox, counter int, file string) {
		t.Helper()
		box.Count(0, counter)
		h.Equal(t, "the file", box.Sh("cat file"), file)
	}
	box, name := space.Create(t, "-e", "COLOUR=green"), unique("first")
	box.Count(1, 1)
	box.Sh("echo first > file")
	first := box.Snapshot("--name", name)
	matches(t, first, "snap_"+uuidV7)
	box.Count(1, 2)
	box.Sh("echo second > file")
	box.Do("suspend")
	second := box.Snapshot()
	box.Is(engine.StateSuspended)

	box.Do("rollback", name)
	holds(box, 1, "first")
	h.Equal(t, "snapshots", snapshotsOf(t, box), []string{first, second})
	box.Do("rollback", second)
	holds(box, 2, "second")

	space.Run(t, "snapshot", "create", box.ID, "--name", name).Fails(1, name)
	space.Run(t, "rollback", box.ID, "no-such-snapshot").Fails(1, "no-such-snapshot")
	space.Run(t, "create", "--from-snapshot", "no-such-snapshot").Fails(1, "no-such-snapshot")
	holds(box, 2, "second")

	box.Do("rm")
	restored := space.Create(t, "--from-snapshot", name)
	h.Equal(t, "the environment", restored.Sh("echo $COLOUR"), "green")
	space.Run(t, "rollback", restored.ID, second).Fails(1, "snapshot")
	space.Must(t, "snapshot", "rm", name)
	space.Run(t, "create", "--from-snapshot", name).Fails(1, name)
	restored.Do("suspend")
	holds(restored, 1, "first")

	template := unique("warm")
	space.Must(t, "snapshot", "template", second, "-t", template)
	t.Cleanup(func() { space.Run(t, "template", "rm", template) })
	one, other := space.Create(t, template), space.Create(t, template)
	one.Count(5, 7)
	holds(other, 2, "second")
}

// visitorBook is a server on the host's loopback that counts the requests for each path.
type visitorBook struct {
	address string // as a guest names it
	mu      sync.Mutex
	visits  map[string]int
}

func newVisitorBook(t *testing.T) *visitorBook {
	book := &visitorBook{visits: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		book.mu.Lock()
		defer book.mu.Unlock()
		book.visits[r.URL.Path]++
	}))
	t.Cleanup(server.Close)
	book.address = net.JoinHostPort(engine.HostName, strconv.Itoa(server.Listener.Addr().(*net.TCPAddr).Port))
	return book
}

func (b *visitorBook) count(visitor string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.visits["/"+visitor]
}

func (b *visitorBook) awaitMore(t *testing.T, visitor string) {
	t.Helper()
	target := b.count(visitor) + 3
	h.Eventually(t, visitor+" makes more requests", func() bool { return b.count(visitor) >= target })
}

func TestDirectForkInheritsItsNetworkAmidConnections(t *testing.T) {
	h.Long(t)
	direct(t)
	allowed, other := newVisitorBook(t), newVisitorBook(t)
	secret := strings.ToUpper(strings.ReplaceAll(unique("key"), "-", "_"))
	space.Pipe(t, secretValue, "secret", "set", secret, "--host", "vault.test").OK()
	t.Cleanup(func() { space.Run(t, "secret", "rm", secret) })
	parent := space.Create(t, "--allow", allowed.address, "--secret", secret)
	// With no timeout, a connection that the fork left hanging would stop the loop.
	parent.Spawn("while :; do curl -s http://" + allowed.address + "/$(hostname); done")
	allowed.awaitMore(t, parent.Sh("hostname"))

	name := unique("child")
	child := parent.Fork("--name", name)[0]
	h.Equal(t, "the name", child.Inspect().Label(), name)
	for _, box := range []h.Sandbox{child, parent} {
		allowed.awaitMore(t, box.Sh("hostname"))
	}
	h.Equal(t, "the policy", child.Do("net show", "--json"), parent.Do("net show", "--json"))
	h.Contains(t, child.Sh(curl+"http://"+other.address+"/refused"), "was refused by", "[403]")
	h.Equal(t, "refused requests that arrived", other.count("refused"), 0)
	placeholder := child.Sh("printenv " + secret)
	h.Equal(t, "the placeholder", placeholder, parent.Sh("printenv "+secret))
	h.Equal(t, "the guest has the value", strings.Contains(placeholder, secretValue), false)
}
