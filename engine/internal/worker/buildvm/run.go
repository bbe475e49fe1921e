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
	"example.com/space/engine/internal/worker/machine"
)

// Run describes a RUN instruction.
type Run struct {
	Command []string
	// Env overrides the variables that provisioning sets.
	Env map[string]string
	// User is root if it is empty. Cwd is made if it is missing.
	User, Cwd string
	// Insecure gives the command the VM's devices.
	Insecure bool
	Mounts   []Mount
	// OpenGate gives the VM its network for the command. Without it, every connection is refused.
	OpenGate func(*machine.Machine) (closeGate func(), err error)
}

// MountKind is the type of a Mount.
type MountKind = guestapi.MountKind

// The kinds of Mount.
const (
	MountCache = guestapi.MountCache
	// MountDisk binds from one of Spec.Sources.
	MountDisk = guestapi.MountDrive
	// MountFiles binds from an fs.FS.
	MountFiles = guestapi.MountFiles
	MountTmpfs = guestapi.MountTmpfs
	// MountMemory shows Content as a file, which never reaches a disk.
	MountMemory = guestapi.MountMemory
	// MountAgent shows the socket of an SSH agent.
	MountAgent MountKind = "agent"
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
	// Seeded makes a new cache start as a copy of Source.
	Seeded  bool
	Content []byte
	// Agent answers one request to an SSH agent.
	Agent func(ctx context.Context, request []byte) (reply []byte, err error)
	// Source is a file or folder in Disk or Files. Empty means all of it.
	Disk   int
	Files  fs.FS
	Source string
	// UID, GID and Mode are those of a new cache's folder, or of a file or socket. Mode 0 keeps the default.
	UID, GID int
	Mode     uint32
	// SizeBytes limits a tmpfs.
	SizeBytes int64
}

// Run runs a command in the stage as Docker's RUN does, and then kills the processes that it left. A nonzero exit code
// is not an error, unless the command ran out of memory or disk space.
func (v *BuildVM) Run(ctx context.Context, run Run, output io.Writer) (engine.Exit, error) {
	var exit engine.Exit
	watched := &diskFullDetector{Writer: output}
	short, err := v.Step(ctx, run, func(stage *guestapi.Client, command engine.CreateCommand) (err error) {
		exit, err = stage.RunTo(ctx, command, watched)
		return err
	})
	if err != nil || exit.Code == 0 {
		return exit, err
	}
	// Many tools delete their partial output, so the disk may have free space again by now.
	hasTmpfs := slices.ContainsFunc(run.Mounts, func(m Mount) bool { return m.Kind == MountTmpfs })
	short.Disk = short.Disk || watched.noSpace && !hasTmpfs && !short.Cache
	return exit, v.shortageError(exit, short)
}

// Step sets the stage up for a command, and calls use to run it. It then kills all processes, and undoes the set-up.
func (v *BuildVM) Step(
	ctx context.Context, run Run, use func(stage *guestapi.Client, command engine.CreateCommand) error,
) (guestapi.Shortages, error) {
	if run.OpenGate != nil {
		closeGate, err := run.OpenGate(v.machine)
		if err != nil {
			return guestapi.Shortages{}, err
		}
		defer closeGate()
	}
	during, end := context.WithCancel(ctx)
	defer end()
	run.Cwd = cmp.Or(run.Cwd, "/")
	stage := v.guest.In(guestapi.StageRoot)
	err := v.beginStep(during, stage, run)
	if err == nil {
		env := v.provided.Env()
		maps.Copy(env, run.Env)
		err = v.explain(ctx, use(stage, engine.CreateCommand{Command: run.Command, Env: env, User: run.User, Cwd: run.Cwd}))
	}
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	short, endErr := v.guest.EndStep(cleanup)
	return short, cmp.Or(err, v.explain(ctx, endErr))
}

func (v *BuildVM) beginStep(ctx context.Context, stage *guestapi.Client, run Run) error {
	if err := v.guest.BeginStep(ctx, run.Cwd, run.User, run.Insecure); err != nil {
		return v.explain(ctx, err)
	}
	// This comes before the step's own mounts, which could hide the files that it writes.
	if v.provided == nil {
		provided := v.config.Provision()
		if err := provided.ApplyToStage(ctx, stage); err != nil {
			return fmt.Errorf("make the image trust the gateway: %w", v.explain(ctx, err))
		}
		v.provided = &provided
	}
	// A folder's mount must come before those inside it.
	byDepth := func(a, b Mount) int { return len(a.Target) - len(b.Target) }
	for _, mount := range slices.SortedStableFunc(slices.Values(run.Mounts), byDepth) {
		if err := v.mount(ctx, mount); err != nil {
			return fmt.Errorf("mount on %s: %w", mount.Target, err)
		}
	}
	return nil
}

// asPattern escapes a name, so that as a glob it matches only itself.
var asPattern = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

func (v *BuildVM) mount(ctx context.Context, m Mount) (err error) {
	wanted := guestapi.Mount{
		Kind: m.Kind, Target: m.Target, ReadOnly: m.ReadOnly, Cache: m.ID, Source: m.Source,
		UID: m.UID, GID: m.GID, Mode: m.Mode, SizeBytes: m.SizeBytes,
	}
	pack := func(io.Writer) error { return nil }
	switch {
	case m.Kind == MountFiles:
		wanted.Copy = tree.Copy{Sources: []string{asPattern.Replace(cmp.Or(m.Source, "."))}, Dest: guestapi.MountedFiles}
		pack = func(w io.Writer) error { return tree.Pack(w, m.Files, wanted.Copy, compressed.Decompress) }
	case m.Kind == MountMemory:
		pack = func(w io.Writer) error { _, err := w.Write(m.Content); return err }
	case m.Kind == MountAgent:
		return v.explain(ctx, v.guest.ForwardAgent(ctx, wanted, m.Agent))
	case m.Kind == MountDisk:
		if wanted.Drive, err = v.spec.sourceDrive(m.Disk); err != nil {
			return err
		}
	case m.Kind == MountCache && v.spec.Cache != "":
		wanted.Drive = v.spec.cacheDrive()
	}
	if m.Seeded {
		if wanted.Seed, err = v.spec.sourceDrive(m.Disk); err != nil {
			return err
		}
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
