// Package kindrig runs a command beside a private Docker daemon that has a Kind node image and no route out.
// All of it is made from Debian's and conda-forge's packages, so it works where no image can be pulled.
package kindrig

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"example.com/space/e2e/internal/hosttool"
)

const (
	// Older Dockers refuse privileged containers on a machine without CAP_SYS_RESOURCE.
	suite      = "trixie"
	kubernetes = "1.34.3"
	kindModule = "sigs.k8s.io/kind@v0.33.0"

	// NodeImage is the node image that the rig's Docker has.
	NodeImage = "kindrig/node:v" + kubernetes
)

//go:embed scripts
var scripts embed.FS

// packages make one system, which serves both the rig's daemons and the nodes.
var packages = []string{
	"docker.io", "docker-cli", "docker-registry", "etcd-server", "catatonit", "containerd", "runc", "containernetworking-plugins",
	"systemd", "dbus", "iptables", "iproute2", "conntrack", "ethtool", "netbase", "procps", "kmod", "mount", "ca-certificates", "curl", "jq",
}

// customize selects the iptables backend that more kernels support, and a name server that refuses at once.
const customize = `set -e
update-alternatives --set iptables /usr/sbin/iptables-legacy
update-alternatives --set ip6tables /usr/sbin/ip6tables-legacy
echo 'nameserver 127.0.0.1' >/etc/resolv.conf
echo '127.0.0.1 localhost' >/etc/hosts
mkdir -p /etc/docker /usr/lib/modules
`

// Rig is the built parts in the cache. They are never written to.
type Rig struct {
	cache string
	// system is the Debian root, tools has conda-forge's programs and Kind's files, and store is Docker's image store,
	// which holds the node image.
	system, tools, store string
}

// DefaultCache is beside SPACE_CACHE, which gets copied into VMs and so must stay small.
func DefaultCache() (string, error) {
	cache, err := hosttool.DefaultCache()
	if err == nil {
		cache, err = filepath.Abs(cache)
	}
	return cache + "-kindrig", err
}

// Build returns the rig, from the cache as far as it is there. A line on progress says what has to be built.
func Build(ctx context.Context, cache string, progress io.Writer) (Rig, error) {
	if runtime.GOARCH != "amd64" {
		return Rig{}, errors.New("the rig's packages are for x86-64 only")
	}
	if os.Geteuid() != 0 {
		return Rig{}, errors.New("the rig needs root: run this with e2e/as-root")
	}
	r := Rig{cache: cache}
	r.system = r.entry("system", suite, fmt.Sprint(packages), customize)
	r.tools = r.entry("tools", kubernetes, kindModule, script("tools.sh"))
	r.store = r.entry("store", filepath.Base(r.system), filepath.Base(r.tools), NodeImage, registry,
		script("images.sh"), script("node.sh"), script("node-start.sh"))

	unlock, err := hosttool.LockFolder(ctx, cache)
	if err != nil {
		return Rig{}, err
	}
	defer unlock()
	downloads, downloadCtx := errgroup.WithContext(ctx)
	downloads.Go(func() error { return ensure(downloadCtx, r.system, progress, buildSystem) })
	downloads.Go(func() error { return ensure(downloadCtx, r.tools, progress, buildTools) })
	if err := downloads.Wait(); err != nil {
		return Rig{}, err
	}
	return r, ensure(ctx, r.store, progress, r.buildStore)
}

func script(name string) string {
	text, _ := scripts.ReadFile("scripts/" + name) // embedded
	return string(text)
}

// entry names a folder of the cache after its recipe.
func (r Rig) entry(name string, recipe ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", recipe))
	return filepath.Join(r.cache, fmt.Sprintf("%s-%x", name, sum[:6]))
}

func ensure(ctx context.Context, dir string, progress io.Writer, build func(ctx context.Context, stage string) error) (err error) {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	_, _ = fmt.Fprintf(progress, "kindrig: building %s, which takes a few minutes once\n", dir)
	stage := dir + ".partial"
	if err := errors.Join(os.RemoveAll(stage), os.Mkdir(stage, 0o755)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(stage)) }()
	if err := build(ctx, stage); err != nil {
		return fmt.Errorf("build %s: %w", filepath.Base(dir), err)
	}
	return os.Rename(stage, dir)
}

func buildSystem(ctx context.Context, stage string) error {
	return hosttool.Bootstrap(ctx, suite, stage, packages, customize)
}

func buildTools(ctx context.Context, stage string) error {
	if _, err := exec.LookPath("micromamba"); err != nil {
		return errors.New("micromamba is not on PATH: it is one static program, which the Mamba project's installation guide offers; put it in /usr/local/bin")
	}
	cmd := exec.CommandContext(ctx, "bash", "-c", script("tools.sh"), "tools.sh", stage)
	cmd.Env = append(os.Environ(), "KUBERNETES="+kubernetes, "KIND_MODULE="+kindModule)
	return hosttool.Run(cmd)
}

func (r Rig) buildStore(ctx context.Context, stage string) error {
	folder, _ := fs.Sub(scripts, "scripts") // embedded
	copied := filepath.Join(stage, "scripts")
	if err := os.CopyFS(copied, folder); err != nil {
		return err
	}
	r.store = ""
	var output bytes.Buffer
	code, err := r.Run(ctx, Command{
		Args:   []string{"env", "KUBERNETES=" + kubernetes, "REGISTRY=" + registry, "bash", filepath.Join(copied, "images.sh"), copied, stage},
		Stdout: &output, Stderr: &output,
	})
	if err == nil && code != 0 {
		err = fmt.Errorf("exit code %d:\n%s", code, hosttool.LastLines(output.String()))
	}
	return errors.Join(err, os.RemoveAll(copied))
}
