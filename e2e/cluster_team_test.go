//go:build e2e

package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

func awaitNode(t *testing.T, id, state string, holds func(engine.Node) bool) {
	t.Helper()
	h.Eventually(t, id+" is "+state, func() bool {
		return slices.ContainsFunc(space.Status(t).Nodes, func(n engine.Node) bool { return string(n.ID) == id && holds(n) })
	})
}

func takesWork(n engine.Node) bool { return n.Ready && !n.Draining }

func TestClusterMovesSandboxesOffANodeThatKubernetesDrains(t *testing.T) {
	h.Long(t)
	cluster := space.Cluster(t)
	node := cluster.Nodes[len(cluster.Nodes)-1]
	uncordon := func() {
		cluster.Kubectl("uncordon", node)
		awaitNode(t, node, "in use again", takesWork)
	}
	t.Cleanup(uncordon)

	box := workedOn(t, cluster, node, 1)[0]
	cluster.Kubectl("cordon", node)
	h.Eventually(t, "the sandbox runs elsewhere", func() bool {
		now := box.Inspect()
		return string(now.Worker) != node && now.State == engine.StateRunning
	})
	carriesOn(t, box)
	uncordon()

	boxes := workedOn(t, cluster, node, 2)
	h.Eventually(t, "the node has its drainer", func() bool {
		return len(cluster.Pods(h.Selector("drainer"), "--field-selector=status.phase=Running,spec.nodeName="+node)) == 1
	})
	cluster.Kubectl("drain", node, "--ignore-daemonsets", "--pod-selector=app.kubernetes.io/name=space-drainer")
	heal := cluster.CutOff(node) // as soon as kubectl returns
	for _, box := range boxes {
		carriesOn(t, box)
	}
	heal()
}

// The removed worker is only cut off, so its sandboxes could end up running twice.
func TestClusterRemovesADeadNode(t *testing.T) {
	h.Long(t)
	cluster := space.Cluster(t)
	node := cluster.Nodes[len(cluster.Nodes)-1]
	boxes := workedOn(t, cluster, node, 2)
	runner, sleeper := boxes[0], boxes[1]
	snapshot := runner.Snapshot()
	sleeper.Do("suspend")
	vmm := cluster.VMM(runner)
	space.Run(t, "node", "rm", node).Fails(1, node)

	heal := cluster.CutOff(node)
	h.Eventually(t, "the worker is away", func() bool { return strings.Contains(space.Run(t, "node", "rm", node).Stderr, "--force") })
	space.Must(t, "node", "rm", node, "--force")
	h.Equal(t, "the node is listed", strings.Contains(space.Must(t, "node", "ls"), node), false)
	carriesOn(t, sleeper)
	runner.Becomes(engine.StateFailed)
	runner.Do("rollback", snapshot)
	runner.Count(1, 2)

	heal()
	awaitNode(t, node, "back", takesWork)
	h.Eventually(t, "the old VM has ended", func() bool { return syscall.Kill(vmm, 0) != nil })
	runner.Count(1, 3)
}

func TestClusterKeepsItsDataThroughNewKeysAndABackup(t *testing.T) {
	h.Long(t)
	cluster := space.Cluster(t)
	key := func() string { return cluster.Kubectl("get", "secret", "space-vault", "--output=jsonpath={.data}") }
	boxes, secret := workedOn(t, cluster, cluster.Nodes[len(cluster.Nodes)-1], 2), strings.ToUpper(unique("key")[4:])
	space.Pipe(t, secretValue, "secret", "set", "KEY_"+secret, "--host", "api.example.com").OK()
	t.Cleanup(func() { space.Must(t, "secret", "rm", "KEY_"+secret) })
	boxes[1].Do("suspend")
	for range 2 {
		before := key()
		space.Must(t, append(h.UpArgs(), "--rotate-vault-key")...)
		h.Equal(t, "the key is the same", key() == before, false)
	}
	space.Create(t, "--secret", "KEY_"+secret).Sh("true")

	file, fresh := backUp(t, space), freshEngine(t)
	fresh.Pipe(t, passphrase, "backup", "restore", file).OK()
	for _, box := range boxes {
		carriesOn(t, fresh.Adopt(t, box.ID))
		carriesOn(t, box)
	}
}

func TestClusterWorksUnderItsNetworkPolicies(t *testing.T) {
	h.Long(t)
	cluster, controller := space.Cluster(t), os.Getenv("SPACE_E2E_POLICY_CONTROLLER")
	if controller == "" {
		t.Skip("needs kube-network-policies: run `make test-cluster` without SHORT")
	}
	ports := map[string]string{"api": "7410", "dataplane": "7411", "controller": "7412", "worker": "7413", "postgres": "7414"}
	reached := func(from h.Pod) (names []string) {
		for _, component := range components {
			pods := cluster.Pods(h.Selector(component))
			if to := pods[len(pods)-1]; to.Metadata != from.Metadata && cluster.Connects(from, to.Status.PodIP, ports[component]) {
				names = append(names, component)
			}
		}
		return names
	}
	stranger := cluster.Pods("--namespace=kube-system", "--selector=k8s-app=kube-dns")[0]
	h.Equal(t, "what another pod reaches with no enforcement", reached(stranger), components)

	cluster.EnforceNetworkPolicies(controller)
	for _, component := range append([]string{"drainer"}, components...) { // so that every connection is new
		cluster.Replace(component)
	}
	for _, node := range cluster.Nodes {
		awaitNode(t, node, "ready", takesWork)
	}
	for _, box := range onEachWorker(t, cluster) {
		box.Sh("echo kept > file; " + h.CountScript(1))
		box.Do("suspend")
		carriesOn(t, box)
	}
	cluster.Kubectl("cordon", cluster.Nodes[1])
	t.Cleanup(func() {
		cluster.Kubectl("uncordon", cluster.Nodes[1])
		awaitNode(t, cluster.Nodes[1], "in use again", takesWork)
	})
	awaitNode(t, cluster.Nodes[1], "draining", func(n engine.Node) bool { return n.Draining })

	h.Equal(t, "what another pod reaches", reached(stranger), []string{"api", "dataplane"})
	for from, want := range map[string][]string{
		"worker": {"api", "controller", "dataplane"}, "drainer": {"controller"}, "dataplane": {"postgres", "worker"}, "postgres": nil,
	} {
		h.Equal(t, "what "+from+" reaches", reached(cluster.Pods(h.Selector(from))[0]), want)
	}
}
