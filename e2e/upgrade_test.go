//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/e2e/internal/mocknet"
	"example.com/space/engine"
)

func TestUpgradeFromAnEarlierBuild(t *testing.T) {
	earlier := os.Getenv("SPACE_E2E_EARLIER_BIN")
	if earlier == "" {
		t.Skip("needs an earlier commit's build: run `make test-upgrade`")
	}
	h.Direct(t)
	internet, own := mocknet.Start(t), suite.OwnEngine(t, "upgraded")
	t.Setenv("SSL_CERT_FILE", internet.CAFile)
	vault := internet.Site("vault")
	old := own.WithPrograms(earlier)
	old.Up(t)
	oldStatus := old.Status(t)
	old.Pipe(t, "FROM base\nRUN echo built > ~/built\n", "template", "build", "-", "-t", "app").OK()
	old.Pipe(t, "value", "secret", "set", "KEY", "--host", vault.Name).OK()
	old.Must(t, "volume", "create", "data")
	old.Must(t, "run", "-v", "data:/data", "--", "sh", "-c", "echo stored > /data/file")
	const project = `git init -q; echo one >a; echo two >b; git add .
		git -c user.name=test -c user.email=test@example.com commit -qm First`
	runningProject, suspendedProject := newWorkspaceDir(t, project), newWorkspaceDir(t, project)
	running := old.Create(t, "app", "--idle", "never", "--secret", "KEY", "--workspace", runningProject.dir)
	suspended := old.Create(t, "app", "--idle", "never", "--workspace", suspendedProject.dir)
	paused := old.Create(t, "app", "--idle", "never")
	placeholder := running.Sh("echo $KEY")
	for _, box := range []h.Sandbox{running, suspended, paused} {
		box.Count(1, 1)
		box.Spawn("echo step $((1)); until [ -e /tmp/upgraded ]; do sleep 2; done; echo step $((2))")
	}
	running.Sh("echo ONE >a")
	suspended.Sh("echo ONE >a")
	// Commit e0db166 passed the host's SVM or VMX on to Firecracker's guests. One of them turns it on, by loading KVM.
	if oldStatus.VMM == engine.VMMFirecracker {
		offered, enabled := nestingOf(t, old, running, false), nestingOf(t, old, suspended, true)
		t.Logf("the earlier build's guests have %q, and with KVM loaded %q", offered, enabled)
		if offered != "vmx" && (offered != "svm" || enabled != "svm EFER.SVME") {
			t.Fatal("there is no nested virtualization to take away: run `make test-upgrade-kvm`")
		}
	}
	snapshot := suspended.Do("snapshot create")
	old.Must(t, "snapshot", "template", snapshot, "-t", "warmed")
	suspended.Do("suspend")
	paused.Do("pause")

	own.Up(t)
	if own.Status(t).Version == oldStatus.Version {
		t.Fatalf("the engine is still %s", oldStatus.Version)
	}
	running, suspended, paused = own.Adopt(t, running.ID), own.Adopt(t, suspended.ID), own.Adopt(t, paused.ID)
	suspended.Is(engine.StateSuspended)
	running.Becomes(engine.StateRunning)
	carriesOn := func(name string, box h.Sandbox) {
		t.Log("checking", name)
		box.Count(1, 2)
		h.Equal(t, "the nested virtualization of "+name, nestingOf(t, own, box, true), "")
		box.Sh("touch /tmp/upgraded")
		h.Eventually(t, "the earlier command has gone on", func() bool { return strings.Contains(box.Do("logs"), "step 2") })
		h.Contains(t, box.Do("logs"), "step 1")
		assertKeptItsProcesses(t, box)
	}
	carriesOn("the running sandbox", running)
	carriesOn("the suspended sandbox", suspended)
	for name, start := range map[string]func() h.Sandbox{
		"the paused sandbox":      func() h.Sandbox { return paused },
		"the snapshot":            func() h.Sandbox { return own.Create(t, "--from-snapshot", snapshot) },
		"the snapshot's template": func() h.Sandbox { return own.Create(t, "warmed") },
	} {
		box := start()
		carriesOn(name, box)
		box.Do("rm", "--force", "--yes")
	}

	suspended.Do("suspend")
	suspended.Count(1, 3)
	h.Equal(t, "nested virtualization after a second wake", nestingOf(t, own, suspended, true), "")
	for box, project := range map[h.Sandbox]workspaceDir{running: runningProject, suspended: suspendedProject} {
		assertMovesData(t, own, box)
		assertWorkspaceGoesOn(t, box, project)
	}

	h.Equal(t, "the placeholder", running.Sh("echo $KEY"), placeholder)
	useSecret := `curl -fsS -o /dev/null -H "Authorization: Bearer $KEY" ` + vault.URL()
	running.Sh(useSecret)
	own.Run(t, "run", "app", "-v", "data:/data", "--secret", "KEY", "--", "sh", "-c", useSecret+" && cat ~/built /data/file").Is(0, "built\nstored\n", "")
	h.Equal(t, "requests", len(vault.Requests()), 2)
	for _, request := range vault.Requests() {
		h.Equal(t, "the header that the site got", request.Get("Authorization"), "Bearer value")
	}

	// The earlier build left a boot snapshot and a warm VM of base. A guest from those would keep the old CPU flags.
	fresh := own.Create(t)
	h.Equal(t, "a new sandbox's nested virtualization", nestingOf(t, own, fresh, true), "")
	h.Equal(t, "its flags and device", fresh.Sh("grep -owE 'svm|vmx' /proc/cpuinfo || ls /dev/kvm 2>/dev/null || true"), "")
}

// nestingScript prints what any of the guest's CPUs has: the flags in CPUID, and the bit of EFER that lets SVM's
// instructions run. A process cannot read VMX's bit in CR4, but KVM never lets that be set without the flag.
const nestingScript = `load() { "$(cat /proc/sys/kernel/modprobe)" -q -- "$1"; }
word() { dd if="$1" bs=16 count=1 iflag=skip_bytes skip=$(($2)) status=none | od -An -tu4 -j$3 -N4; }
load cpuid; load msr
if [ "$1" ]; then load kvm-amd || load kvm-intel || true; fi 2>/dev/null
for cpu in /dev/cpu/[0-9]*; do
	vmx=$(($(word $cpu/cpuid 1 8) >> 5 & 1)) svm=$(($(word $cpu/cpuid 0x80000001 8) >> 2 & 1))
	svme=$(($(word $cpu/msr 0xc0000080 0) >> 12 & 1))
	[ $vmx = 0 ] || found_vmx=vmx
	[ $svm = 0 ] || found_svm=svm
	[ $svme = 0 ] || found_svme=EFER.SVME
done
echo $found_vmx $found_svm $found_svme`

// nestingOf returns what the sandbox has of nested virtualization. With loadKVM it first tries to turn that on.
func nestingOf(t *testing.T, e *h.Engine, box h.Sandbox, loadKVM bool) string {
	t.Helper()
	args := []string{"exec", box.ID, "--user", "root", "--", "sh", "-ec", nestingScript, "sh"}
	if loadKVM {
		args = append(args, "load")
	}
	return e.Must(t, args...)
}

// assertMovesData sends data both ways through the sandbox's agent, as a command's streams and as files.
func assertMovesData(t *testing.T, e *h.Engine, box h.Sandbox) {
	t.Helper()
	h.Equal(t, "bulk data", e.Pipe(t, numbers(200_000), "exec", "-i", box.ID, "--", "cat").Stdout == numbers(200_000), true)
	e.Run(t, "exec", box.ID, "--", "sh", "-c", "echo out; echo err >&2; exit 3").Is(3, "out\n", "err\n")

	const describe = `cat tree/sub/numbers | cksum; stat -c '%a %Y' tree/run; readlink tree/link; ls -d tree/empty`
	source := newWorkspaceDir(t, `mkdir -p tree/sub tree/empty; seq 50000 >tree/sub/numbers; ln -s sub/numbers tree/link
		echo true >tree/run; chmod 750 tree/run; touch -d 2020-02-02 tree/run`)
	back := newWorkspaceDir(t, "true")
	e.Must(t, "cp", filepath.Join(source.dir, "tree"), box.ID+":/tmp")
	h.Equal(t, "the copy in the sandbox", box.Sh("cd /tmp; "+describe), source.sh(describe))
	e.Must(t, "cp", box.ID+":/tmp/tree", back.dir)
	h.Equal(t, "the copy from the sandbox", back.sh(describe), source.sh(describe))
}

// assertWorkspaceGoesOn checks a workspace in which the sandbox changed the file "a" before the upgrade.
func assertWorkspaceGoesOn(t *testing.T, box h.Sandbox, host workspaceDir) {
	t.Helper()
	h.Contains(t, box.Do("diff"), "-one", "+ONE")
	host.sh("echo TWO >b; echo three >c")
	box.Do("sync")
	h.Equal(t, "after the sync", box.Sh("cat a b c; echo four >d"), "ONE\nTWO\nthree")
	box.Do("apply", "--yes")
	h.Equal(t, "after the apply", host.sh("cat a b c d"), "ONE\nTWO\nthree\nfour")
	h.Equal(t, "the diff after the apply", box.Do("diff"), "")
}
