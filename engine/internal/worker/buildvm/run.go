package buildvm

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/tree"
	"example.com/space/engine/internal/tree/compressed"
)

// Run is one RUN.
type Run struct {
	Command []string
	// Env lies over the variables of the Provision.
	Env map[string]string
	// User is root if it is empty. Cwd is made if it is missing.
	User, Cwd string
	Offline   bool
	Mounts    []Mount
}

// MountKind is what a Mount shows.
type MountKind = guestapi.MountKind

// The kinds of Mount.
const (
	MountCache = guestapi.MountCache
	// MountDisk binds from one of Spec.Sources.
	MountDisk = guestapi.MountDrive
	// MountFiles binds from an fs.FS: a context, a script or a secret.
	MountFiles = guestapi.MountFiles
	MountTmpfs = guestapi.MountTmpfs
)

// Mount is there for one Run.
type Mount struct {
	Kind MountKind
	// Target is absolute.
	Target string
	// ReadOnly refuses writes. Those to a writable bind are thrown away.
	ReadOnly bool
	// ID names a cache.
	ID string
	// Source is a file or folder in Disk or Files. Empty means all of it.
	Disk   int
	Files  fs.FS
	Source string
	// UID, GID and Mode are those of a new cache's folder, or of a secret's file. Mode 0 keeps the default.
	UID, GID int
	Mode     uint32
	// SizeBytes limits a tmpfs.
	SizeBytes int64
}

// Run runs a command in the stage as Docker's RUN does, and then kills what it left running. A command that fails is
// no error, unless it failed for lack of memory or disk.
func (f *BuildVM) Run(ctx context.Context, run Run, output io.Writer) (engine.Exit, error) {
	run.Cwd = cmp.Or(run.Cwd, "/")
	if err := f.MakeDir(ctx, run.Cwd, run.User); err != nil {
		return engine.Exit{}, err
	}
	closeGate, err := f.spec.OpenGate(f.machine, run.Offline)
	if err != nil {
		return engine.Exit{}, err
	}
	defer closeGate()

	watched := &complaints{Writer: output}
	exit, err := f.runStep(ctx, run, watched)
	tidy, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	short, endErr := f.guest.EndStep(tidy)
	if err := cmp.Or(err, f.explain(ctx, endErr)); err != nil || exit.Code == 0 {
		return exit, err
	}
	// Many tools delete what they could not finish, and so leave a disk that has room again.
	hasTmpfs := slices.ContainsFunc(run.Mounts, func(m Mount) bool { return m.Kind == MountTmpfs })
	short.Disk = short.Disk || watched.noSpace && !hasTmpfs && !short.Cache
	return exit, f.blame(exit, short)
}

func (f *BuildVM) runStep(ctx context.Context, run Run, output io.Writer) (engine.Exit, error) {
	stage := f.guest.In(guestapi.StageRoot)
	if err := f.guest.BeginStep(ctx); err != nil {
		return engine.Exit{}, f.explain(ctx, err)
	}
	// This comes before the step's own mounts, which could hide the files that it writes.
	if f.provided == nil {
		provided := f.config.Provision()
		if err := provided.ApplyToStage(ctx, stage); err != nil {
			return engine.Exit{}, fmt.Errorf("make the image trust the gateway: %w", f.explain(ctx, err))
		}
		f.provided = &provided
	}
	// A folder's mount must come before those inside it.
	byDepth := func(a, b Mount) int { return len(a.Target) - len(b.Target) }
	for _, mount := range slices.SortedStableFunc(slices.Values(run.Mounts), byDepth) {
		if err := f.mount(ctx, mount); err != nil {
			return engine.Exit{}, fmt.Errorf("mount on %s: %w", mount.Target, err)
		}
	}
	env := f.provided.Env()
	maps.Copy(env, run.Env)
	exit, err := stage.RunTo(ctx, engine.CreateCommand{Command: run.Command, Env: env, User: run.User, Cwd: run.Cwd}, output)
	return exit, f.explain(ctx, err)
}

// asPattern makes a pattern that matches one name only.
var asPattern = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

func (f *BuildVM) mount(ctx context.Context, m Mount) (err error) {
	wanted := guestapi.Mount{
		Kind: m.Kind, Target: m.Target, ReadOnly: m.ReadOnly, Cache: m.ID, UID: m.UID, GID: m.GID, Mode: m.Mode, SizeBytes: m.SizeBytes,
	}
	pack := func(io.Writer) error { return nil }
	switch {
	case m.Kind == MountFiles:
		wanted.Copy = tree.Copy{Sources: []string{asPattern.Replace(cmp.Or(m.Source, "."))}, Dest: guestapi.MountedFiles}
		pack = func(w io.Writer) error { return tree.Pack(w, m.Files, wanted.Copy, compressed.Decompress) }
	case m.Kind == MountDisk:
		wanted.Source = m.Source
		if wanted.Drive, err = f.spec.sourceDrive(m.Disk); err != nil {
			return err
		}
	case m.Kind == MountCache && f.spec.Cache != "":
		wanted.Drive = f.spec.cacheDrive()
	}
	err = f.send(ctx, pack, func(packed io.Reader) error { return f.guest.Mount(ctx, wanted, packed) })
	f.cacheUsed = f.cacheUsed || err == nil && wanted.Drive == f.spec.cacheDrive()
	return err
}

func (f *BuildVM) blame(exit engine.Exit, short guestapi.Shortages) error {
	var cause string
	switch size := f.spec.Resources; {
	case short.Memory:
		cause = fmt.Sprintf("the build ran out of its %d MiB of memory: give more with --memory", size.MemoryMiB)
	case short.Disk:
		cause = fmt.Sprintf("the build's disk of %d MiB is full: give a larger one with --disk", size.DiskMiB)
	case short.Cache:
		cause = "the disk of the cache mounts is full: prune the build cache"
	default:
		return nil
	}
	return engine.Errorf(engine.CodeFailedPrecondition, "the command ended with code %d, and %s", exit.Code, cause)
}

// complaints notes what a command's output says of a full disk.
type complaints struct {
	io.Writer
	noSpace bool
}

func (c *complaints) Write(data []byte) (int, error) {
	c.noSpace = c.noSpace || bytes.Contains(data, []byte("o space left on device"))
	return c.Writer.Write(data)
}
