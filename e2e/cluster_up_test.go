//go:build e2e

package e2e

import (
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

// keepsDisks checks that each worker's sandbox, and the templates, are there after the cluster has been made again.
// It returns the sandboxes, whose counters were at 1.
func keepsDisks(t *testing.T, cluster h.Cluster, script string, remake func()) []h.Sandbox {
	t.Helper()
	boxes := onEachWorker(t, cluster)
	for _, box := range boxes {
		box.Count(1, 1)
		box.Sh("echo " + box.ID + " > file; " + script)
	}
	nodes, template := cluster.Inspect("{{.Id}}"), boxes[0].Inspect().TemplateDigest
	remake()
	h.Equal(t, "the nodes are the same", slices.Equal(cluster.Inspect("{{.Id}}"), nodes), false)
	for _, box := range boxes {
		h.Equal(t, "the file", box.Sh("cat file"), box.ID)
	}
	h.Equal(t, "a new sandbox's template", space.Create(t).Inspect().TemplateDigest, template)
	return boxes
}

func TestClusterOutlivesItsNodes(t *testing.T) {
	h.Long(t)
	cluster := space.Cluster(t)
	boxes := keepsDisks(t, cluster, "sync", func() {
		cluster.Docker(append([]string{"rm", "--force", "--volumes"}, cluster.Nodes...)...)
		space.Run(t, "ls").Fails(1, "space up")
		space.Up(t)
	})
	for _, box := range boxes {
		assertLostItsProcesses(t, box, "")
	}
}

// A reboot leaves the nodes there, and stopped.
func TestClusterComesUpAfterARebootAndInterruptions(t *testing.T) {
	h.Long(t)
	cluster := space.Cluster(t)
	keepsDisks(t, cluster, "sync", func() {
		cluster.Docker(append([]string{"kill"}, cluster.Nodes...)...)
		for _, at := range []struct {
			step   string
			signal syscall.Signal
		}{{"Create the cluster", syscall.SIGINT}, {"Deploy the engine", syscall.SIGKILL}} {
			up := h.Start(t, space.Command(h.UpArgs()...))
			up.ExpectNotice(at.step)
			up.Signal(at.signal)
			up.Wait()
		}
		space.Up(t)
	})
}

func TestClusterGoesDownAndUp(t *testing.T) {
	h.Long(t)
	cluster := space.Cluster(t)
	boxes := keepsDisks(t, cluster, "", func() {
		holdings := cluster.Holdings()
		space.Must(t, "down")
		h.AwaitNone(t, holdings)
		space.Run(t, "ls").Fails(1, "space up")
		space.Run(t, "up", "--yes", "--mode", "direct").Fails(1, "kind", "--purge")
		space.Up(t)
	})
	for _, box := range boxes {
		box.Count(1, 2)
	}
}

func TestClusterPurgeLeavesNothingAndUpAvoidsWhatIsTaken(t *testing.T) {
	h.Long(t)
	h.Rig(t)
	cluster := space.Cluster(t)
	onEachWorker(t, cluster)
	holdings := cluster.Holdings()
	h.Contains(t, filepath.Join(holdings()...), "process ", "/sys/fs/cgroup/")
	space.Must(t, "down", "--purge", "--yes")
	h.AwaitNone(t, holdings)
	left, err := os.ReadDir(filepath.Dir(space.Home))
	h.Check(t, err)
	h.Equal(t, "files in and beside the home", len(left), 0)

	for _, address := range []string{"127.0.0.1:7410", "127.0.0.1:7411", "127.0.0.1:7415"} {
		listener, err := net.Listen("tcp", address)
		h.Check(t, err)
		defer listener.Close()
	}
	h.Run(t, "ip", "tuntap", "add", "vpn0", "mode", "tun").OK()
	t.Cleanup(func() { h.Run(t, "ip", "link", "delete", "vpn0").OK() })
	h.Run(t, "ip", "link", "set", "vpn0", "up").OK()
	vpn := []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}
	for _, route := range vpn {
		h.Run(t, "ip", "route", "add", route, "dev", "vpn0").OK()
	}

	space.Up(t)
	h.Equal(t, "sandboxes", space.Must(t, "ls", "--json"), "[]")
	space.Run(t, "run", "--", "echo", "up").Is(0, "up\n", "")
	for _, address := range cluster.Inspect("{{range .NetworkSettings.Networks}}{{.IPAddress}} {{end}}") {
		for _, route := range vpn {
			h.Equal(t, address+" hides a host of the VPN's "+route, netip.MustParsePrefix(route).Contains(netip.MustParseAddr(address)), false)
		}
	}
	_, err = os.Stat(os.Getenv("KUBECONFIG"))
	h.Equal(t, "the user's kubeconfig is still absent", os.IsNotExist(err), true)
}

func TestClusterDoctorNamesLowInotifyLimits(t *testing.T) {
	h.Rig(t)
	low := filepath.Join(t.TempDir(), "low")
	h.Check(t, os.WriteFile(low, []byte("64\n"), 0o644))
	const showLow = `mount --bind "$0" /proc/sys/fs/inotify/max_user_instances; exec "$@"`
	doctor := suite.OwnEngine(t, "low").Command("doctor", "--json")
	cmd := exec.Command("unshare", append([]string{"--mount", "--propagation=private", "sh", "-ec", showLow, low}, doctor.Args...)...)
	cmd.Env = doctor.Env
	checks := h.Decode[struct{ Checks []object }](t, h.Start(t, cmd).Wait().Stdout).Checks
	at := slices.IndexFunc(checks, func(check object) bool { return check.text("name") == "inotify" })
	if at < 0 {
		t.Fatalf("no check of inotify in %s", checks)
	}
	h.Equal(t, "ok", checks[at].text("ok"), "false")
	h.Contains(t, checks[at].text("detail"), "fs.inotify.max_user_instances is 64")
	h.Contains(t, checks[at].text("fix"), "sysctl -w fs.inotify.max_user_instances=")
}

func TestClusterThatCannotStartGivesWayToDirectMode(t *testing.T) {
	h.Long(t)
	h.Rig(t)
	h.Run(t, "sh", "-ec", `docker create --name broken "$KINDRIG_NODE_IMAGE"
		docker commit --change 'ENTRYPOINT ["/bin/false"]' broken broken-node; docker rm --volumes broken`).OK()
	own := suite.OwnEngine(t, "fallback")

	unpulled := own.Run(t, "up", "--node-image", "localhost:1/missing")
	unpulled.Fails(1, "cannot be pulled", "can try Kind again")
	own.Run(t, "up", "--yes", "--mode", "kind", "--node-image", "broken-node").Fails(1, "the cluster does not start", "--mode direct")

	up := own.Run(t, "up", "--yes", "--node-image", "broken-node")
	up.OK()
	h.Contains(t, up.Stderr, "Kind mode does not work, because the cluster does not start", "The engine is up in direct mode")
	own.Run(t, "run", "--", "echo", "up").Is(0, "up\n", "")
}
