package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const nodePool = "/var/lib/space/worker/pool"

// Cluster is what Docker and Kubernetes show of an engine in Kind mode. Its nodes keep their names when it is made
// again.
type Cluster struct {
	t testing.TB
	// Nodes has the control plane first. Each is also a worker's id and a container's name.
	Nodes []string
}

// Cluster skips the test unless engines run in Kind mode. If the test fails, it logs the components' state.
func (e *Engine) Cluster(t testing.TB) Cluster {
	t.Helper()
	if !InKind() {
		t.Skip("needs Kind mode: run `make test-cluster`")
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(e.logTail())
		}
	})
	c := Cluster{t: t}
	for _, node := range e.Status(t).Nodes {
		c.Nodes = append(c.Nodes, string(node.ID))
	}
	slices.Sort(c.Nodes)
	return c
}

// Rig skips the test unless it runs in the Kind rig, whose network and Docker it may change.
func Rig(t testing.TB) {
	t.Helper()
	if os.Getenv("KINDRIG_NODE_IMAGE") == "" {
		t.Skip("needs the Kind rig: run `make test-cluster`")
	}
}

// Run runs a program of the host to its end.
func Run(t testing.TB, program string, args ...string) Result {
	t.Helper()
	return Start(t, exec.Command(program, args...)).Wait()
}

// Docker runs a docker command that has to succeed, and returns its stdout, trimmed.
func (c Cluster) Docker(args ...string) string {
	c.t.Helper()
	return Run(c.t, "docker", args...).OK()
}

// Kubectl is Docker for the control plane's kubectl, in the engine's namespace.
func (c Cluster) Kubectl(args ...string) string {
	c.t.Helper()
	return c.Docker(append([]string{"exec", c.Nodes[0], "kubectl", "--namespace=space"}, args...)...)
}

// Inspect formats each node's container.
func (c Cluster) Inspect(format string) []string {
	c.t.Helper()
	return strings.Fields(c.Docker(append([]string{"container", "inspect", "--format", format}, c.Nodes...)...))
}

// Pod is the part of a pod that tests look at.
type Pod struct {
	Metadata struct{ Name, UID string }
	Spec     struct {
		NodeName                      string
		HostPID, HostNetwork, HostIPC bool
		SecurityContext               struct{ RunAsNonRoot bool }
		Containers, InitContainers    []struct {
			Image           string
			SecurityContext struct{ Privileged bool }
		}
	}
	Status struct {
		PodIP             string
		ContainerStatuses []struct{ Ready bool }
	}
}

// Selector picks the pods of a component, such as "api".
func Selector(component string) string { return "--selector=app.kubernetes.io/name=space-" + component }

// Pods lists the engine's pods. The flags are those of `kubectl get`.
func (c Cluster) Pods(flags ...string) []Pod {
	c.t.Helper()
	return Decode[struct{ Items []Pod }](c.t, c.Kubectl(append([]string{"get", "pods", "--output=json"}, flags...)...)).Items
}

// Replace deletes a component's pods, and waits until as many new ones are ready.
func (c Cluster) Replace(component string) {
	c.t.Helper()
	old := c.Pods(Selector(component))
	if len(old) == 0 {
		c.t.Fatalf("there is no pod of %s", component)
	}
	c.Kubectl("delete", "pods", Selector(component))
	Eventually(c.t, component+" is back", func() bool {
		return len(old) == len(slices.DeleteFunc(c.Pods(Selector(component)), func(pod Pod) bool {
			statuses := pod.Status.ContainerStatuses
			return len(statuses) == 0 || !statuses[0].Ready ||
				slices.ContainsFunc(old, func(before Pod) bool { return before.Metadata.UID == pod.Metadata.UID })
		}))
	})
}

// VMM is the pid of a sandbox's VMM, as the host sees it.
func (c Cluster) VMM(s Sandbox) int {
	c.t.Helper()
	record := c.Docker("exec", string(s.Inspect().Worker), "cat", filepath.Join(nodePool, "sandboxes", s.ID, "sandbox.json"))
	return vmmOf(c.t, record, "")
}

// Folders lists the ids of the sandboxes that a node's pool has.
func (c Cluster) Folders(node string) []string {
	c.t.Helper()
	return strings.Fields(c.Docker("exec", node, "ls", filepath.Join(nodePool, "sandboxes")))
}

// Holdings records the cluster's containers, volumes, networks, processes, cgroups and loop devices. It returns a
// function that lists those that still exist.
func (c Cluster) Holdings() func() []string {
	c.t.Helper()
	containers := c.Inspect("{{.Id}}")
	named := slices.Concat(containers, c.Inspect("{{range .Mounts}}{{.Name}} {{end}}"),
		c.Inspect("{{range .NetworkSettings.Networks}}{{.NetworkID}} {{end}}"))
	// A loop device gets a new sequence number whenever it is detached or used again.
	loops := map[string]string{}
	for _, node := range c.Nodes {
		source := Run(c.t, "docker", "exec", node, "findmnt", "--noheadings", "--output=SOURCE", nodePool).Stdout
		if device, isLoop := strings.CutPrefix(strings.TrimSpace(source), "/dev/loop"); isLoop {
			path := "/sys/block/loop" + device + "/diskseq"
			sequence, err := os.ReadFile(path)
			Check(c.t, err)
			loops[path] = string(sequence)
		}
	}
	return func() []string {
		present := c.Docker("ps", "--all", "--quiet", "--no-trunc") + c.Docker("volume", "ls", "--quiet") + c.Docker("network", "ls", "--quiet", "--no-trunc")
		held := slices.DeleteFunc(slices.Clone(named), func(name string) bool { return !strings.Contains(present, name) })
		for _, id := range containers {
			held = slices.Concat(held, glob("/sys/fs/cgroup/*/*"+id+"*"), glob("/sys/fs/cgroup/*/docker/"+id))
			for _, pid := range processesWith("cgroup", id) {
				held = append(held, fmt.Sprint("process ", pid))
			}
		}
		for path, sequence := range loops {
			if now, _ := os.ReadFile(path); string(now) == sequence {
				held = append(held, filepath.Dir(path))
			}
		}
		return held
	}
}

// AwaitNone waits until nothing is held. The kernel frees a loop device a moment after its last use.
func AwaitNone(t testing.TB, holdings func() []string) {
	t.Helper()
	if !poll(func() bool { return len(holdings()) == 0 }) {
		t.Fatalf("left behind: %q", holdings())
	}
}
