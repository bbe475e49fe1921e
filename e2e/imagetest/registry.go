package imagetest

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/crypto/bcrypt"
)

var listening = regexp.MustCompile(`listening on ([0-9.]+:[0-9]+)`)

// Registry is Debian's docker-registry, configured to require a login. It stops when its test ends.
type Registry struct {
	// Host is ADDRESS:PORT.
	Host, Username, Password string
	dir                      string
}

// StartRegistry listens on a free port of one of this host's addresses. It skips the test if the program is missing.
func StartRegistry(t testing.TB, address string) *Registry {
	t.Helper()
	program, err := exec.LookPath("docker-registry")
	if err != nil {
		t.Skip("needs docker-registry, from Debian's package of that name")
	}
	r := &Registry{Username: "tester", Password: rand.Text(), dir: t.TempDir()}
	hash, err := bcrypt.GenerateFromPassword([]byte(r.Password), bcrypt.MinCost)
	check(t, err)
	logins, config := filepath.Join(r.dir, "htpasswd"), filepath.Join(r.dir, "config.yml")
	check(t, os.WriteFile(logins, fmt.Appendf(nil, "%s:%s\n", r.Username, hash), 0o600))
	check(t, os.WriteFile(config, fmt.Appendf(nil,
		`{"version": "0.1", "storage": {"filesystem": {"rootdirectory": %q}}, "http": {"addr": %q}, "auth": {"htpasswd": {"realm": "test", "path": %q}}}`,
		r.dir, net.JoinHostPort(address, "0"), logins), 0o600))

	log, logEnd, err := os.Pipe()
	check(t, err)
	cmd := exec.CommandContext(t.Context(), program, "serve", config)
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = []string{}, logEnd, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(t, cmd.Start())
	logEnd.Close()
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has killed it
		log.Close()
	})
	check(t, log.SetReadDeadline(time.Now().Add(2*time.Minute)))
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); said.WriteString(lines.Text() + "\n") {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			r.Host = match[1]
			check(t, log.SetReadDeadline(time.Time{}))
			go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the registry
			return r
		}
	}
	t.Fatalf("docker-registry did not start:\n%s", &said)
	return nil
}

// Push stores an image or an index as REPOSITORY:TAG.
func (r *Registry) Push(t testing.TB, tag string, content remote.Taggable) {
	t.Helper()
	ref, err := name.ParseReference(r.Host+"/"+tag, name.Insecure)
	check(t, err)
	check(t, remote.Push(ref, content, remote.WithContext(t.Context()), remote.WithAuth(&authn.Basic{Username: r.Username, Password: r.Password})))
}

// Damage changes one byte of a layer in the registry's storage.
func (r *Registry) Damage(t testing.TB, layer v1.Layer) {
	t.Helper()
	digest, err := layer.Digest()
	check(t, err)
	path := filepath.Join(r.dir, "docker/registry/v2/blobs", digest.Algorithm, digest.Hex[:2], digest.Hex, "data")
	content, err := os.ReadFile(path)
	check(t, err)
	content[len(content)/2] ^= 1
	check(t, os.WriteFile(path, content, 0o600))
}
