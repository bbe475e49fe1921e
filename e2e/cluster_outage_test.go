//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// workedOn returns sandboxes on one worker, each with 1 in its counter.
func workedOn(t *testing.T, cluster h.Cluster, node string, count int) (boxes []h.Sandbox) {
	t.Helper()
	parent := onEachWorker(t, cluster)[slices.Index(cluster.Nodes, node)]
	parent.Sh("echo kept > file; " + h.CountScript(1))
	for boxes = append(boxes, parent); len(boxes) < count; {
		boxes = append(boxes, parent.Fork()...)
	}
	return boxes
}

// The worker and its VMs keep running during the partition, so a sandbox could end up running twice.
func TestClusterWorkerIsCutOffAndReturns(t *testing.T) {
	h.Long(t)
	cluster := space.Cluster(t)
	node := cluster.Nodes[len(cluster.Nodes)-1]
	boxes := workedOn(t, cluster, node, 4)
	runner, sleeper, doomed, suspending := boxes[0], boxes[1], boxes[2], boxes[3]
	sleeper.Do("suspend")
	vmm := cluster.VMM(runner)

	heal := cluster.CutOff(node)
	suspend := h.Start(t, space.Command("suspend", suspending.ID))
	space.Must(t, "rm", "--force", doomed.ID)
	suspend.Wait().Fails(1, node)
	space.Run(t, "exec", runner.ID, "--", "true").Fails(125, node)
	carriesOn(t, sleeper)
	if moved := sleeper.Inspect().Worker; string(moved) == node {
		t.Fatalf("the sleeper is still on %s", node)
	}
	h.Contains(t, strings.Join(cluster.Folders(node), " "), doomed.ID, sleeper.ID)

	heal()
	h.AwaitNone(t, func() []string {
		return slices.DeleteFunc(cluster.Folders(node), func(id string) bool { return id != doomed.ID && id != sleeper.ID })
	})
	carriesOn(t, runner)
	h.Equal(t, "the VMM's pid", cluster.VMM(runner), vmm)
	carriesOn(t, suspending)
	sleeper.Count(1, 3)
}

func TestClusterOutlastsItsDatabase(t *testing.T) {
	h.Long(t)
	cluster := space.Cluster(t)
	boxes := workedOn(t, cluster, cluster.Nodes[0], 3)
	parent, sleeper, doomed := boxes[0], boxes[1], boxes[2]
	scale := func(replicas string) {
		cluster.Kubectl("scale", "statefulset", "space-postgres", "--replicas="+replicas)
	}
	t.Cleanup(func() { scale("1") }) // if the test ends early
	var children []h.Sandbox
	streamThrough(t, cluster, func(awaitService func()) {
		for _, child := range h.Decode[[]engine.OperationRef](t, space.Must(t, "fork", parent.ID, "--count", "2", "--no-wait", "--json")) {
			children = append(children, space.Adopt(t, string(child.SandboxID)))
		}
		space.Must(t, "suspend", sleeper.ID, "--no-wait")
		space.Must(t, "rm", "--force", doomed.ID, "--no-wait")
		scale("0")
		h.Eventually(t, "PostgreSQL is gone", func() bool { return len(cluster.Pods(h.Selector("postgres"))) == 0 })
		// The outage lasts longer than it takes to mark a worker as away.
		for until := time.Now().Add(45 * time.Second); time.Now().Before(until); time.Sleep(5 * time.Second) {
			if refused := space.Run(t, "create"); refused.Code == 0 {
				t.Fatalf("a create was accepted without a database: %s", refused)
			}
		}
		scale("1")
		awaitService()
	})
	h.Equal(t, "the children", len(children), 2)
	sleeper.Becomes(engine.StateSuspended)
	for _, box := range append(children, parent, sleeper) {
		carriesOn(t, box)
	}
	h.Eventually(t, "the deleted sandbox is gone", func() bool { return !slices.Contains(cluster.Folders(cluster.Nodes[0]), doomed.ID) })
}

func TestClusterKeepsVolumesWhenADrainedWorkerGoes(t *testing.T) {
	h.Long(t)
	cluster := space.Cluster(t)
	if len(cluster.Nodes) < 2 {
		t.Skip("needs --workers 2")
	}
	// The control plane cannot be cut off, so the sandboxes must be on the other node.
	node := cluster.Nodes[1]
	space.Must(t, "node", "drain", cluster.Nodes[0])
	held, loose := newVolume(t), newVolume(t)
	sleeper := space.Create(t, "--volume", held.Name+":/data")
	space.Must(t, "run", "--volume", loose.Name+":/data", "--", "sh", "-c", "echo loose > /data/file")
	space.Must(t, "node", "resume", cluster.Nodes[0])
	sleeper.Sh("echo held > /data/file")
	sleeper.Do("suspend")

	t.Cleanup(func() {
		h.Eventually(t, node+" is back", func() bool { return !strings.Contains(space.Must(t, "node", "ls"), "away") })
		space.Must(t, "node", "resume", node)
	})
	space.Must(t, "node", "drain", node)
	cluster.CutOff(node)
	sleeper.Do("rm")
	space.Run(t, "run", "--volume", held.Name+":/held", "--volume", loose.Name+":/loose", "--", "cat", "/held/file", "/loose/file").
		Is(0, "held\nloose\n", "")
}

func TestClusterGoesDownWithoutItsDatabaseAndKeepsProcesses(t *testing.T) {
	h.Long(t)
	cluster := space.Cluster(t)
	box := worked(t, space)
	cluster.Kubectl("scale", "statefulset", "space-postgres", "--replicas=0")
	h.Eventually(t, "PostgreSQL is gone", func() bool { return len(cluster.Pods(h.Selector("postgres"))) == 0 })
	space.Must(t, "down")
	space.Up(t)
	carriesOn(t, box)
}
