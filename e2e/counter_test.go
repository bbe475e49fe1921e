//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// numberStream is an attached command that prints numbers until it is told to stop.
type numberStream struct {
	*h.Process
	box h.Sandbox
}

func startNumberStream(box h.Sandbox) numberStream {
	stream := numberStream{box.Start(`i=0; until [ -e stop ]; do seq $((i+1)) $((i+50)); i=$((i+50)); sleep 0.5; done; echo $i >&2; exit 4`), box}
	stream.Expect("\n100\n")
	return stream
}

// finish checks that no line was lost or repeated.
func (s numberStream) finish(t *testing.T) {
	t.Helper()
	s.box.Sh("touch stop")
	result := s.Wait()
	if result.Code != 4 {
		t.Fatalf("the stream broke: %s", result)
	}
	last := regexp.MustCompile(`(?m)^space: sandbox .*\n`).ReplaceAllString(result.Stderr, "") // without the notices of its sleep
	result.Is(4, numbers(h.Decode[int](t, last)), result.Stderr)
}

func assertKeptItsProcesses(t *testing.T, box h.Sandbox) {
	t.Helper()
	h.Equal(t, "processes_lost", box.Inspect().ProcessesLost, nil)
}

func assertLostItsProcesses(t *testing.T, box h.Sandbox, reason string) {
	t.Helper()
	box.Count(0, 0)
	lost := box.Inspect().ProcessesLost
	if lost == nil {
		t.Fatalf("%s does not say that its processes were lost", box.ID)
	}
	h.Contains(t, lost.Reason, reason)
}

func TestCounterContinuesAfterSleepAndInEachFork(t *testing.T) {
	quick(t)
	parent := space.Create(t)
	parent.Count(1, 1)
	stream := startNumberStream(parent)

	parent.Do("pause")
	parent.Is(engine.StatePaused)
	parent.Do("wake")
	parent.Is(engine.StateRunning)
	parent.Count(1, 2)

	parent.Do("suspend")
	parent.Is(engine.StateSuspended)
	parent.Do("wake")
	parent.Is(engine.StateRunning)
	parent.Count(1, 3)
	stream.finish(t)
	assertKeptItsProcesses(t, parent)

	const identity = "hostname; cat /etc/machine-id; od -An -N8 -tx8 /dev/urandom"
	parent.Sh("echo parent > file")
	children := parent.Fork("--count", "8")
	h.Equal(t, "children", len(children), 8)
	seen := strings.Fields(parent.Sh(identity))
	parent.Count(1, 4)
	parent.Do("rm")
	for i, child := range children {
		h.Equal(t, "the parent", string(child.Inspect().Parent), parent.ID)
		child.Count(10*i, 3+10*i)
		for _, fact := range strings.Fields(child.Sh(identity + "; echo " + child.ID + " >> file")) {
			if slices.Contains(seen, fact) {
				t.Errorf("two of the family share %s", fact)
			}
			seen = append(seen, fact)
		}
	}
	h.Equal(t, "facts", len(seen), 3*9)
	for i, child := range children {
		child.Count(1, 4+10*i)
		h.Equal(t, "the file", child.Sh("cat file"), "parent\n"+child.ID)
	}
}

func TestCounterContinuesAfterDownAndUp(t *testing.T) {
	h.Long(t)
	direct(t)
	own := suite.OwnEngine(t, "counter")
	host := own.Host(t)
	own.Up(t)
	running, paused, suspended := own.Create(t), own.Create(t), own.Create(t)
	boxes := []h.Sandbox{running, paused, suspended}
	for i, box := range boxes {
		box.Count(i+1, i+1)
	}
	process := running.Spawn("echo before; read line; echo $line", "-i")
	snapshot := running.Snapshot()
	paused.Do("pause")
	suspended.Do("suspend")

	own.Must(t, "down")
	host.AwaitRelease()
	own.Up(t)
	running.Becomes(engine.StateRunning)
	paused.Becomes(engine.StateSuspended)
	suspended.Is(engine.StateSuspended)
	for i, box := range boxes {
		box.Count(10, i+11)
		assertKeptItsProcesses(t, box)
	}
	own.Pipe(t, "after\n", "attach", running.ID, process).Is(0, "before\nafter\n", "")
	running.Do("rollback", snapshot)
	running.Count(0, 1)

	// A killed engine forgets neither a pause nor an idle timer.
	paused.Do("pause")
	running.Do("update", "--idle", "3s")
	host.Kill(host.EnginePID())
	own.Up(t)
	running.Becomes(engine.StateSuspended)
	paused.Is(engine.StatePaused)
	paused.Count(1, 13)
	purge(t, own)
}

func TestCounterContinuesOnAnotherWorkerAfterADrain(t *testing.T) {
	cluster := space.Cluster(t)
	if len(cluster.Nodes) < 2 {
		t.Skip("needs --workers 2")
	}
	volume := newVolume(t)
	box := space.Create(t, "--volume", volume.Name+":/data")
	box.Count(1, 1)
	box.Sh("echo before > /data/file")
	snapshot, stream, drained := box.Snapshot(), startNumberStream(box), box.Inspect().Worker

	t.Cleanup(func() { space.Must(t, "node", "resume", string(drained)) })
	space.Must(t, "node", "drain", string(drained))
	box.Is(engine.StateRunning)
	box.Count(1, 2)
	box.Sh("echo after >> /data/file")
	stream.finish(t)
	assertKeptItsProcesses(t, box)

	restored := space.Create(t, "--from-snapshot", snapshot)
	restored.Count(0, 1)
	for _, placed := range []h.Sandbox{box, restored} {
		if placed.Inspect().Worker == drained {
			t.Errorf("%s is on the drained %s", placed.ID, drained)
		}
	}
	worker := string(box.Inspect().Worker)
	box.Do("rm")
	h.Equal(t, "the volume's file", cluster.Fsck(worker, volumeImage(volume), volumeFile), "before\nafter")
}

func TestCounterRollsBackOnAnotherWorkerAfterADrain(t *testing.T) {
	h.Long(t)
	if len(space.Cluster(t).Nodes) < 2 {
		t.Skip("needs --workers 2")
	}
	box := worked(t, space)
	restarted, snapshot, drained := box.Fork()[0], box.Snapshot(), box.Inspect().Worker
	box.Count(5, 6)
	space.Must(t, "suspend", box.ID, restarted.ID)
	t.Cleanup(func() { space.Must(t, "node", "resume", string(drained)) })
	space.Must(t, "node", "drain", string(drained))

	box.Do("rollback", snapshot)
	carriesOn(t, box)
	restarted.Do("restart")
	h.Equal(t, "the restarted one's file", restarted.Sh("cat file"), "kept")
	for _, moved := range []h.Sandbox{box, restarted} {
		if moved.Inspect().Worker == drained {
			t.Errorf("%s is on the drained %s", moved.ID, drained)
		}
	}
}
