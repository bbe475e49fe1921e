package mocknet

import (
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

// LoopbackResolver is the only resolver, apart from /etc/hosts, of the programs that are started through it.
type LoopbackResolver struct {
	settings string

	mu        sync.Mutex
	questions []string
}

// ResolveLocalhost answers names under .localhost with 127.0.0.1, as systemd-resolved does. It skips the test as Start
// does.
func ResolveLocalhost(t *testing.T) *LoopbackResolver {
	t.Helper()
	return startResolver(t, "127.0.53.1", func(name string) netip.Addr {
		if strings.HasSuffix(name, ".localhost") {
			return netip.AddrFrom4([4]byte{127, 0, 0, 1})
		}
		return netip.Addr{}
	})
}

// ResolveNothing knows no name. It skips the test as Start does.
func ResolveNothing(t *testing.T) *LoopbackResolver {
	t.Helper()
	return startResolver(t, "127.0.53.2", func(string) netip.Addr { return netip.Addr{} })
}

func startResolver(t *testing.T, address string, find lookup) *LoopbackResolver {
	t.Helper()
	requireSealed(t)
	r := &LoopbackResolver{settings: t.TempDir()}
	h.Check(t, os.WriteFile(filepath.Join(r.settings, "resolv.conf"), []byte("nameserver "+address+"\nsearch .\n"), 0o644))
	h.Check(t, os.WriteFile(filepath.Join(r.settings, "nsswitch.conf"), []byte("hosts: files dns\n"), 0o644))
	serveDNS(t, address, func(name string) netip.Addr {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.questions = append(r.questions, name)
		return find(name)
	})
	return r
}

// Command prepares a program in a mount namespace of its own, whose settings name this resolver.
func (r *LoopbackResolver) Command(t *testing.T, args ...string) *exec.Cmd {
	// The file that e2e/sealed mounted has been deleted, and nothing can be mounted over a deleted file.
	const script = `[ -z "$SPACE_E2E_SEALED" ] || umount /etc/resolv.conf
		for file in resolv.conf nsswitch.conf; do mount --bind "$0/$file" /etc/$file; done
		exec "$@"`
	return exec.CommandContext(t.Context(), "unshare", append([]string{"--mount", "sh", "-ec", script, r.settings}, args...)...)
}

// Questions lists the names that were asked for, each once.
func (r *LoopbackResolver) Questions() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(r.questions)))
}
