//go:build e2e

package e2e

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// crashCase prepares an operation. It returns the command, and a function that checks the final result.
type crashCase func(*testing.T, *h.Engine) (command []string, check func())

// worked returns a sandbox with 1 in its counter, and a file that it has not synced.
func worked(t *testing.T, own *h.Engine, flags ...string) h.Sandbox {
	box := own.Create(t, flags...)
	box.Sh("echo kept > file; " + h.CountScript(1))
	return box
}

func carriesOn(t *testing.T, box h.Sandbox) {
	t.Helper()
	h.Equal(t, "the counter and the file", box.Sh(h.CountScript(1)+"; cat file"), "2\nkept")
	assertKeptItsProcesses(t, box)
}

// made returns the sandboxes that exist now, apart from the given ones.
func made(t *testing.T, own *h.Engine, want int, earlier ...string) (boxes []h.Sandbox) {
	t.Helper()
	for _, listed := range listSandboxes(t, own) {
		if !slices.Contains(earlier, string(listed.ID)) {
			boxes = append(boxes, own.Adopt(t, string(listed.ID)))
		}
	}
	if len(boxes) != want {
		t.Fatalf("it made %d sandboxes, want %d", len(boxes), want)
	}
	return boxes
}

func listSandboxes(t *testing.T, own *h.Engine) []engine.Sandbox {
	return h.Decode[[]engine.Sandbox](t, own.Must(t, "ls", "--json"))
}

func crashOfSleep(verb string, state engine.SandboxState) crashCase {
	return func(t *testing.T, own *h.Engine) ([]string, func()) {
		box := worked(t, own)
		return []string{verb, box.ID}, func() { box.Is(state); carriesOn(t, box) }
	}
}

func crashOfWake(verb string) crashCase {
	return func(t *testing.T, own *h.Engine) ([]string, func()) {
		box := worked(t, own)
		box.Do(verb)
		return []string{"wake", box.ID}, func() { box.Is(engine.StateRunning); carriesOn(t, box) }
	}
}

func crashOfCreate(t *testing.T, own *h.Engine) ([]string, func()) {
	return []string{"create"}, func() {
		box := made(t, own, 1)[0]
		box.Count(1, 1)
		assertKeptItsProcesses(t, box)
	}
}

func crashOfCreateWithVolume(t *testing.T, own *h.Engine) ([]string, func()) {
	volume := unique("data")
	own.Must(t, "volume", "create", volume, "--size", "64MiB")
	return []string{"create", "--volume", volume + ":/data"}, func() {
		box := made(t, own, 1)[0]
		box.Sh("mountpoint /data; touch /data/file")
		assertKeptItsProcesses(t, box)
	}
}

func crashOfFork(t *testing.T, own *h.Engine) ([]string, func()) {
	parent := worked(t, own)
	return []string{"fork", parent.ID, "--count", "2"}, func() {
		for _, box := range append(made(t, own, 2, parent.ID), parent) {
			carriesOn(t, box)
		}
	}
}

func crashOfSnapshot(t *testing.T, own *h.Engine) ([]string, func()) {
	box, name := worked(t, own), unique("saved")
	return []string{"snapshot", "create", box.ID, "--name", own.AdoptSnapshot(t, name)}, func() {
		carriesOn(t, box)
		carriesOn(t, own.Create(t, "--from-snapshot", name))
	}
}

func crashOfRollback(t *testing.T, own *h.Engine) ([]string, func()) {
	box := worked(t, own)
	snapshot := box.Snapshot()
	box.Sh("echo later > file; " + h.CountScript(5))
	return []string{"rollback", box.ID, snapshot}, func() { carriesOn(t, box) }
}

func crashOfRestart(t *testing.T, own *h.Engine) ([]string, func()) {
	box := worked(t, own)
	return []string{"restart", box.ID}, func() { h.Equal(t, "the counter and the file", box.Sh(h.CountScript(0)+"; cat file"), "0\nkept") }
}

func crashOfDelete(t *testing.T, own *h.Engine) ([]string, func()) {
	return []string{"rm", "--force", worked(t, own).ID}, func() { made(t, own, 0) }
}

// workedOnAWorkspace returns a sandbox that can be recovered, with a file that it has not synced.
func workedOnAWorkspace(t *testing.T, own *h.Engine) h.Sandbox {
	return worked(t, own, "--workspace", newWorkspaceDir(t, "touch a").dir)
}

func crashOfSoftDelete(t *testing.T, own *h.Engine) ([]string, func()) {
	box := workedOnAWorkspace(t, own)
	return []string{"rm", "--force", box.ID}, func() {
		made(t, own, 0)
		own.Must(t, "recover", box.ID)
		h.Equal(t, "the file", made(t, own, 1)[0].Sh("cat file"), "kept")
	}
}

func crashOfRecover(t *testing.T, own *h.Engine) ([]string, func()) {
	box := workedOnAWorkspace(t, own)
	box.Do("rm", "--force")
	return []string{"recover", box.ID}, func() { h.Equal(t, "the file", made(t, own, 1)[0].Sh("cat file"), "kept") }
}

// A build does not survive a crash of the engine. It must report that, and leave no tag and nothing that a prune cannot
// free.
func crashOfBuild(t *testing.T, own *h.Engine) ([]string, func()) {
	host, name := own.Host(t), unique("built")
	before := host.Blobs()
	dir := newProject(t, projectFiles{"Dockerfile": "FROM base\nCOPY name /\n", "name": name}).dir
	return []string{"template", "build", dir, "-t", name, "--ready", "true"}, func() {
		ctx, sdk := own.SDK(t)
		var build engine.Build
		h.Eventually(t, "the build has ended", func() bool {
			builds, err := sdk.Builds(ctx)
			h.Check(t, err)
			build = builds[slices.IndexFunc(builds, func(b engine.Build) bool { return strings.HasPrefix(b.Template, name) })]
			return build.State.Done()
		})
		if build.State == engine.BuildSucceeded {
			own.Must(t, "template", "rm", name)
		} else {
			h.Contains(t, build.Failure.Message, "build again")
			own.Run(t, "template", "inspect", name).Fails(1, "does not exist")
		}
		own.Must(t, "prune")
		h.Equal(t, "the shared store", host.Blobs(), before)
	}
}

// Nor does a backup survive one. It must leave no part of a file, and the sandbox as it was.
func crashOfBackup(t *testing.T, own *h.Engine) ([]string, func()) {
	box, dir := worked(t, own), t.TempDir()
	create := []string{"backup", "create", filepath.Join(dir, "space.backup")}
	return create, func() {
		carriesOn(t, box)
		own.Pipe(t, passphrase, create...).OK()
		h.Equal(t, "the files", h.Run(t, "ls", "-A", dir).OK(), "space.backup")
		h.Equal(t, "the snapshots", own.Must(t, "snapshot", "ls", "-q"), "")
	}
}

// A restore happens whole or not at all, and can then be tried again. It needs an engine that has nothing else yet.
func crashOfRestore(t *testing.T, own *h.Engine) ([]string, func()) {
	source := freshEngine(t)
	source.Must(t, "pool", "set", "base", "0")
	id := worked(t, source).ID
	restore := []string{"backup", "restore", backUp(t, source)}
	return restore, func() {
		if len(listSandboxes(t, own)) == 0 {
			own.Pipe(t, passphrase, restore...).OK()
		}
		box := own.Adopt(t, id)
		carriesOn(t, box)
		box.Do("rm", "--force")
		own.Pipe(t, passphrase, restore...).Fails(1, "deleted from this engine", "nothing was restored")
	}
}

// The removal of an organization goes on when it is repeated.
func crashOfOrgRemoval(t *testing.T, own *h.Engine) ([]string, func()) {
	org := unique("acme")
	member := holder(t, own, own.Must(t, "token", "create", "--org", org))
	member("volume", "create", "data", "--size", "64MiB").OK()
	member("snapshot", "create", member("create", "--volume", "data:/data").OK()).OK()
	remove := []string{"org", "rm", org, "--force"}
	return remove, func() {
		member("ls").Fails(1, "token")
		if strings.Contains(own.Must(t, "org", "ls"), org) {
			own.Must(t, remove...)
		}
		h.Equal(t, "it is listed", strings.Contains(own.Must(t, "org", "ls"), org), false)
	}
}

var crashCases = []struct {
	name    string
	prepare crashCase
	long    bool
}{
	{"restore", crashOfRestore, true},
	{"create", crashOfCreate, false},
	{"suspend", crashOfSleep("suspend", engine.StateSuspended), false},
	{"wake", crashOfWake("suspend"), false},
	{"delete", crashOfDelete, false},
	{"fork", crashOfFork, true},
	{"pause", crashOfSleep("pause", engine.StatePaused), true},
	{"resume", crashOfWake("pause"), true},
	{"snapshot", crashOfSnapshot, true},
	{"rollback", crashOfRollback, true},
	{"restart", crashOfRestart, true},
	{"create with a volume", crashOfCreateWithVolume, true},
	{"delete with a workspace", crashOfSoftDelete, true},
	{"recover", crashOfRecover, true},
	{"build", crashOfBuild, true},
	{"backup", crashOfBackup, true},
	{"remove an organization", crashOfOrgRemoval, true},
}

// Each round kills the engine one step further into an operation, until the operation has no step left to die at.
// Every step comes after the commit that accepts the operation, so the operation must complete in every round.
func TestCrashAtEveryStep(t *testing.T) {
	direct(t)
	own := suite.OwnEngine(t, "crash").CrashBuild(t)
	own.Host(t)
	own.Up(t)
	own.Must(t, "pool", "set", "base", "0")
	reached, ran := map[string]bool{}, 0
	for _, each := range crashCases {
		t.Run(each.name, func(t *testing.T) {
			if each.long {
				h.Long(t)
			}
			var survived []string
			for step := crashOnce(t, own, each.prepare, nil); step != ""; step = crashOnce(t, own, each.prepare, survived) {
				survived, reached[step] = append(survived, step), true
			}
			if len(survived) == 0 {
				t.Error("the engine never died")
			}
			t.Logf("died at %d steps: %q", len(survived), survived)
			ran++
		})
	}
	if ran == len(crashCases) {
		allStepsAreAmong(t, slices.Collect(maps.Keys(reached)))
	}
}

// crashOnce returns the step at which the engine died, if it did.
func crashOnce(t *testing.T, own *h.Engine, prepare crashCase, survived []string) (step string) {
	t.Run("", func(t *testing.T) {
		host := own.Host(t)
		awaitTidy(t, own)
		args, check := prepare(t, own)
		var command *h.Process
		cmd := own.Command(args...)
		if args[0] == "backup" {
			cmd.Stdin = strings.NewReader(passphrase)
		}
		if command, step = host.DieAtNewStep(survived, func() *h.Process { return h.Start(t, cmd) }); step != "" {
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("the engine had died at %q", step)
				}
			})
			own.Up(t)
		}
		// The command must survive the restart. Only a build, a backup, a restore or a removal may fail.
		if result := command.Wait(); !slices.Contains([]string{"template", "backup", "org"}, args[0]) {
			result.OK()
		}
		check()
		awaitTidy(t, own)
	})
	return step
}

// awaitTidy waits until each sandbox has one folder and at most one VM, and the worker has nothing else.
func awaitTidy(t *testing.T, own *h.Engine) {
	t.Helper()
	h.AwaitNone(t, func() []string {
		var ids []string
		vms := 0
		for _, listed := range listSandboxes(t, own) {
			ids = append(ids, string(listed.ID))
			switch listed.State {
			case engine.StateRunning, engine.StatePaused:
				vms++
			case engine.StateSuspended:
			default:
				return []string{string(listed.ID) + " is " + string(listed.State)}
			}
		}
		return own.Host(t).Surplus(ids, vms)
	})
}

func allStepsAreAmong(t *testing.T, reached []string) {
	source := h.Run(t, "grep", "-r", "--no-filename", "--include=*.go", "crashpoint.At(", h.Checkout(t)+"/engine").OK()
	for _, label := range regexp.MustCompile(`At\("([^"]+)"`).FindAllStringSubmatch(source, -1) {
		if !slices.ContainsFunc(reached, func(step string) bool { return strings.HasPrefix(step, label[1]) }) {
			t.Errorf("no case reaches the step %q", label[1])
		}
	}
}
