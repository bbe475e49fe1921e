// Package debian makes Debian 13 roots from signed packages. The host's debootstrap makes one minimal stage; all
// further work is done by Debian's own tools, inside copies of it.
package debian

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"example.com/space/cluster/internal/assets/entry"
)

// The release and the architecture of every root.
const (
	Suite        = "trixie"
	Architecture = "amd64"
)

var (
	//go:embed stage.sh
	stageScript string
	//go:embed seal.sh
	sealScript string
)

// stagedWgetrc is where stage.sh gives wget the host's CAs. It exists only inside that script.
const stagedWgetrc = "/var/tmp/wgetrc"

// Recipe returns the inputs that every root is built from. They are part of the cache key of anything built in a root.
func Recipe() string { return Suite + Architecture + stageScript + sealScript }

// Builder makes roots. Its methods need root.
type Builder struct {
	store entry.Store

	mu      sync.Mutex // guards the rest
	tools   tools
	network network // zero until first needed
	updated bool    // the package lists were fetched by this process
}

// NewBuilder returns a builder that keeps its stage and downloads in the store.
func NewBuilder(store entry.Store) *Builder { return &Builder{store: store} }

// NewRoot returns a fresh minimal root under the build's scratch folder. Its scripts see the build's output as $OUT.
func (b *Builder) NewRoot(ctx context.Context, build entry.Build, progress func(string)) (*Root, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("bootstrapping Debian needs root: run `space up`, which asks for it")
	}
	found, net, err := b.inspectHost(ctx)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(b.aptDir("debs"), 0o755); err != nil {
		return nil, err
	}
	stage, err := b.store.Ensure(ctx, entry.Recipe{
		Key:     entry.NewKey("stage", Suite, Architecture, stageScript),
		Private: true,
		Waiting: func() { progress("waiting for another bootstrap of Debian") },
		Make:    func(stage entry.Build) error { return b.bootstrap(ctx, stage, found, net, progress) },
	})
	if err != nil {
		return nil, err
	}
	progress("copying the Debian base system")
	root := &Root{builder: b, build: build, network: net, progress: progress}
	if err := root.create(ctx, stage); err != nil {
		return nil, err
	}
	return root, nil
}

func (b *Builder) aptDir(elem ...string) string {
	return b.store.PrivatePath("apt", filepath.Join(elem...))
}

func (b *Builder) inspectHost(ctx context.Context) (tools, network, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.network.main != "" {
		return b.tools, b.network, nil
	}
	found, err := findTools()
	if err != nil {
		return tools{}, network{}, err
	}
	net, err := discoverNetwork(ctx, found.debootstrap)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return tools{}, network{}, err
	}
	b.tools, b.network = found, net
	return found, net, nil
}

func (b *Builder) bootstrap(ctx context.Context, stage entry.Build, found tools, net network, progress func(string)) error {
	progress("reading Debian's package list")
	keyring := filepath.Join(stage.Scratch, "keyring.gpg")
	if err := os.WriteFile(keyring, found.keyring, 0o644); err != nil {
		return err
	}
	env := append([]string{
		"DEBOOTSTRAP=" + found.debootstrap, "KEYRING=" + keyring, "MIRROR=" + net.main,
		"SUITE=" + Suite, "ARCHITECTURE=" + Architecture, "DEBS=" + b.aptDir("debs"),
		"TARGET=" + stage.Out, "CA_BUNDLE=" + CABundle(),
	}, net.proxy...)
	if CABundle() != "" {
		env = append(env, "WGET2RC="+stagedWgetrc) // Fedora's wget is Wget2, which ignores WGETRC.
	}
	return withHint(command{
		shown:    fmt.Sprintf("debootstrap --variant=minbase %s DIR %s", Suite, net.main),
		script:   stageScript,
		env:      env,
		progress: progress,
	}.run(ctx))
}

// withHint adds advice to the failure of debootstrap or apt. Their output is the only sign of the cause.
func withHint(err error) error {
	if failed, ok := errors.AsType[*CommandError](err); ok {
		return fmt.Errorf("%w\n%s", err, bootstrapHint(strings.Join(failed.Tail, "\n")))
	}
	return err
}

func bootstrapHint(output string) string {
	switch {
	case strings.Contains(output, "No space left"):
		return "Free some disk space, or set SPACE_CACHE to a folder on another disk."
	case strings.Contains(output, "unknown key"), strings.Contains(output, "Missing key"):
		return oldKeyringHint
	case strings.Contains(output, "Error executing gpgv"):
		return "Debian's signature could not be checked. Install the package gpgv (gnupg2 on Fedora, gnupg on Arch)."
	case strings.Contains(output, "No such script"):
		return "This debootstrap is older than Debian 13. Upgrade the package debootstrap."
	default:
		return "Check the network and the proxy variables, or set " + MirrorEnv + " to another mirror, and run `space up` again."
	}
}
