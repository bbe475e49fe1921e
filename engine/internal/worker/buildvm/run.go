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

// Run describes a RUN instruction.
type Run struct {
	Command []string
	// Env overrides the variables that provisioning sets.
	Env map[string]string
	// User is root if it is empty. Cwd is made if it is missing.
	User, Cwd string
	Offline   bool
	Mounts    []Mount
}

// MountKind is the type of a Mount.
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

// Mount is a mount that lasts for one Run.
type Mount struct {
	Kind MountKind
	// Target is absolute.
	Target string
	// ReadOnly rejects writes. Writes to a writable bind mount are discarded.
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

// Run runs a command in the stage as Docker's RUN does, and then kills the processes that it left. A nonzero exit code
// is not an error, unless the command ran out of memory or disk space.
func (v *BuildVM) Run(ctx context.Context, run Run, output io.Writer) (engine.Exit, error) {
	run.Cwd = cmp.Or(run.Cwd, "/")
	closeGate, err := v.spec.OpenGate(v.machine, run.Offline)
	if err != nil {
		return engine.Exit{}, err
	}
	defer closeGate()

	watched := &diskFullDetector{Writer: output}
	exit, err := v.runStep(ctx, run, watched)
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	short, endErr := v.guest.EndStep(cleanup)
	if err := cmp.Or(err, v.explain(ctx, endErr)); err != nil || exit.Code == 0 {
		return exit, err
	}
	// Many tools delete their partial output, so the disk may have free space again by now.
	hasTmpfs := slices.ContainsFunc(run.Mounts, func(m Mount) bool { return m.Kind == MountTmpfs })
	short.Disk = short.Disk || watched.noSpace && !hasTmpfs && !short.Cache
	return exit, v.shortageError(exit, short)
}

func (v *BuildVM) runStep(ctx context.Context, run Run, output io.Writer) (engine.Exit, error) {
	stage := v.guest.In(guestapi.StageRoot)
	if err := v.guest.BeginStep(ctx, run.Cwd, run.User); err != nil {
		return engine.Exit{}, v.explain(ctx, err)
	}
	// This comes before the step's own mounts, which could hide the files that it writes.
	if v.provided == nil {
		provided := v.config.Provision()
		if err := provided.ApplyToStage(ctx, stage); err != nil {
			return engine.Exit{}, fmt.Errorf("make the image trust the gateway: %w", v.explain(ctx, err))
		}
		v.provided = &provided
	}
	// A folder's mount must come before those inside it.
	byDepth := func(a, b Mount) int { return len(a.Target) - len(b.Target) }
	for _, mount := range slices.SortedStableFunc(slices.Values(run.Mounts), byDepth) {
		if err := v.mount(ctx, mount); err != nil {
			return engine.Exit{}, fmt.Errorf("mount on %s: %w", mount.Target, err)
		}
	}
	env := v.provided.Env()
	maps.Copy(env, run.Env)
	exit, err := stage.RunTo(ctx, engine.CreateCommand{Command: run.Command, Env: env, User: run.User, Cwd: run.Cwd}, output)
	return exit, v.explain(ctx, err)
}

// asPattern escapes a name, so that as a glob it matches only itself.
var asPattern = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

func (v *BuildVM) mount(ctx context.Context, m Mount) (err error) {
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
		if wanted.Drive, err = v.spec.sourceDrive(m.Disk); err != nil {
			return err
		}
	case m.Kind == MountCache && v.spec.Cache != "":
		wanted.Drive = v.spec.cacheDrive()
	}
	err = v.send(ctx, pack, func(packed io.Reader) error { return v.guest.Mount(ctx, wanted, packed) })
	v.cacheUsed = v.cacheUsed || err == nil && wanted.Drive == v.spec.cacheDrive()
	return err
}

func (v *BuildVM) shortageError(exit engine.Exit, short guestapi.Shortages) error {
	var cause string
	switch size := v.spec.Resources; {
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

// diskFullDetector notes whether a command's output mentions a full disk.
type diskFullDetector struct {
	io.Writer
	noSpace bool
}

func (c *diskFullDetector) Write(data []byte) (int, error) {
	c.noSpace = c.noSpace || bytes.Contains(data, []byte("o space left on device"))
	return c.Writer.Write(data)
}
