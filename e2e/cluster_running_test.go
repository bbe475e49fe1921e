//go:build e2e

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// The cluster's tests disturb the shared engine and leave it up again, so they are not parallel.

var components = []string{"api", "controller", "dataplane", "postgres", "worker"}

// onEachWorker returns one sandbox for each node, in the nodes' order. It relies on placement to spread them.
func onEachWorker(t *testing.T, cluster h.Cluster) []h.Sandbox {
	t.Helper()
	if len(cluster.Nodes) < 2 {
		t.Skip("needs --workers 2")
	}
	boxes := make([]h.Sandbox, len(cluster.Nodes))
	for range (engine.DefaultPoolSize + 1) * len(cluster.Nodes) {
		box := space.Create(t)
		boxes[slices.Index(cluster.Nodes, string(box.Inspect().Worker))] = box
		if !slices.ContainsFunc(boxes, func(box h.Sandbox) bool { return box.ID == "" }) {
			return boxes
		}
	}
	t.Fatalf("a worker got no sandbox: %s", space.Must(t, "node", "ls"))
	return nil
}

// streamThrough checks that a command on each worker streams through the disturbance, with no line lost or repeated, in
// the same VMM.
func streamThrough(t *testing.T, cluster h.Cluster, disturb func(awaitService func())) {
	t.Helper()
	boxes := onEachWorker(t, cluster)
	var vmms []int
	var streams []numberStream
	for _, box := range boxes {
		vmms, streams = append(vmms, cluster.VMM(box)), append(streams, startNumberStream(box))
	}
	disturb(func() {
		for _, box := range boxes {
			h.Eventually(t, "commands run again", func() bool { return space.Run(t, "exec", box.ID, "--", "true").Code == 0 })
		}
	})
	for i, box := range boxes {
		h.Equal(t, "the VMM's pid", cluster.VMM(box), vmms[i])
		streams[i].finish(t)
	}
}

func TestClusterRunsSandboxesOnEveryWorker(t *testing.T) {
	cluster := space.Cluster(t)
	for _, box := range onEachWorker(t, cluster) {
		h.Equal(t, "the output", box.Sh("echo here"), "here")
	}
	h.Contains(t, space.Must(t, "node", "ls"), cluster.Nodes...)
}

func TestClusterLosesNothingWithItsPods(t *testing.T) {
	cluster := space.Cluster(t)
	streamThrough(t, cluster, func(awaitService func()) {
		for _, component := range components {
			t.Log("deleting", component)
			cluster.Replace(component)
			awaitService()
		}
	})
	space.Run(t, "run", "--", "echo", "new").Is(0, "new\n", "")
}

func TestClusterPrivileges(t *testing.T) {
	cluster := space.Cluster(t)
	h.Eventually(t, "each node has a drainer", func() bool {
		return len(cluster.Pods(h.Selector("drainer"), "--field-selector=status.phase=Running")) == len(cluster.Nodes)
	})
	pods := cluster.Pods()
	h.Equal(t, "pods", len(pods), len(components)-1+2*len(cluster.Nodes))
	for _, pod := range pods {
		name, spec := pod.Metadata.Name, pod.Spec
		worker := strings.HasPrefix(name, "space-worker-")
		for _, container := range append(spec.Containers, spec.InitContainers...) {
			h.Equal(t, name+" is privileged", container.SecurityContext.Privileged, worker)
		}
		h.Equal(t, name+" may be root", !spec.SecurityContext.RunAsNonRoot, worker)
		h.Equal(t, name+" has the node's pids, network and IPC", []bool{spec.HostPID, spec.HostNetwork, spec.HostIPC}, []bool{worker, false, false})
		if worker {
			refusal := h.Run(t, "docker", "exec", spec.NodeName, "curl", "-sS", "--insecure", "--http1.1", "https://"+pod.Status.PodIP+":7413/")
			refusal.Fails(56, "certificate required")
		}
	}
	for _, address := range cluster.Inspect("{{range .NetworkSettings.Ports}}{{range .}}{{.HostIp}} {{end}}{{end}}") {
		h.Equal(t, "a host port's address", address, "127.0.0.1")
	}
}

func TestClusterStatusAndLogs(t *testing.T) {
	cluster := space.Cluster(t)
	h.Equal(t, "the mode", space.Status(t).Mode, engine.ModeKind)
	h.Contains(t, strings.ToLower(space.Must(t, "status")), slices.Concat(components, cluster.Nodes)...)
	logs := space.Must(t, "logs", "--engine")
	for _, component := range components {
		h.Contains(t, logs, "["+component)
	}
	for _, node := range cluster.Nodes {
		h.Contains(t, logs, "[worker@"+node+"]")
	}

	following := h.Start(t, space.Command("logs", "--engine", "-f"))
	following.Expect("[controller")
	cluster.Replace("controller")
	following.Expect(strings.TrimPrefix(cluster.Pods(h.Selector("controller"))[0].Metadata.Name, "space-"))
	following.Signal(os.Interrupt)
	following.Wait()
}

func TestClusterWorkerStaysAway(t *testing.T) {
	h.Long(t)
	cluster := space.Cluster(t)
	box, node := onEachWorker(t, cluster)[1], cluster.Nodes[1]
	vmm := cluster.VMM(box)
	away := func() bool {
		return slices.ContainsFunc(box.Inspect().Conditions, func(c engine.Condition) bool {
			return c.Type == engine.ConditionReady && c.Status == engine.ConditionUnknown && c.Reason == engine.ReasonWorkerAway
		})
	}

	cluster.Docker("pause", node)
	t.Cleanup(func() { h.Run(t, "docker", "unpause", node) }) // if the test ends early
	h.Eventually(t, "the sandbox's worker is reported away", away)
	for _, listed := range space.Status(t).Nodes {
		h.Equal(t, string(listed.ID)+" is ready", listed.Ready, string(listed.ID) != node)
	}
	for range engine.DefaultPoolSize + 1 {
		if placed := space.Create(t).Inspect().Worker; string(placed) == node {
			t.Errorf("%s got a new sandbox", node)
		}
	}

	cluster.Docker("unpause", node)
	h.Eventually(t, "the worker is back", func() bool { return !away() })
	h.Equal(t, "the output", box.Sh("echo back"), "back")
	h.Equal(t, "the VMM's pid", cluster.VMM(box), vmm)
}

func TestClusterUpgradesInPlace(t *testing.T) {
	h.Long(t)
	cluster := space.Cluster(t)
	nodes, before := cluster.Inspect("{{.Id}}"), cluster.Pods(h.Selector("api"))[0]
	space.Up(t)
	h.Equal(t, "the API's pod after an up with the same build", cluster.Pods(h.Selector("api"))[0].Metadata, before.Metadata)

	streamThrough(t, cluster, func(func()) { space.Upgraded(t).Up(t) })
	h.Equal(t, "the nodes", cluster.Inspect("{{.Id}}"), nodes)
	h.Eventually(t, "no pod has the old image", func() bool {
		return !slices.ContainsFunc(cluster.Pods(), func(pod h.Pod) bool { return pod.Spec.Containers[0].Image == before.Spec.Containers[0].Image })
	})
}
