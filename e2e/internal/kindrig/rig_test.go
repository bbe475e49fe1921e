package kindrig

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	ServeJanitor()
	os.Exit(m.Run())
}

func TestNodeIsOfTheKindThatTheProductLinks(t *testing.T) {
	linked, err := exec.Command("go", "list", "-m", "-f", "{{.Path}}@{{.Version}}", "sigs.k8s.io/kind").Output()
	if err != nil || strings.TrimSpace(string(linked)) != kindModule {
		t.Errorf("go.mod has %s (%v), and the rig %s", linked, err, kindModule)
	}
}

func TestUnifiedCgroupIsASibling(t *testing.T) {
	for own, want := range map[string]string{"/": "/sys/fs/cgroup/rig", "/user.slice/a.scope": "/sys/fs/cgroup/user.slice/rig"} {
		if got := cgroupsFor("0::"+own+"\n", "rig"); !slices.Equal(got, []string{want}) {
			t.Errorf("from %s: got %v, want %s", own, got, want)
		}
	}
}

func TestAChangedSysctlIsNamed(t *testing.T) {
	before := sysctls{"kernel/panic": "0", "vm/swappiness": "60"}
	err := before.changed(sysctls{"kernel/panic": "10", "vm/swappiness": "60"})
	if err == nil || err.Error() != `kernel/panic changed from "0" to "10" while the rig ran` || before.changed(before) != nil {
		t.Errorf("got %v", err)
	}
}

func TestAnInterruptedRigLeavesNothing(t *testing.T) {
	if os.Getenv("SPACE_TEST_KIND_RIG") == "" {
		t.Skip("needs SPACE_TEST_KIND_RIG=1 and root, since it builds the rig: run `make test-cluster`")
	}
	cache, err := DefaultCache()
	if err != nil {
		t.Fatal(err)
	}
	rig, err := Build(t.Context(), cache, os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	const script = `[ -z "$(ip route show default)" ]
		findmnt --noheadings --output VFS-OPTIONS /proc/sys/vm | grep -q '^ro'
		docker pause "$(docker run --detach --entrypoint sleep "$KINDRIG_NODE_IMAGE" 600)" >/dev/null
		truncate --size 1M "$TMPDIR/disk"
		echo "$TMPDIR" "$RIG_STATE" "$(losetup --find --show "$TMPDIR/disk")"
		exec sleep 600`
	said, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer said.Close()
	ctx, interrupt := context.WithTimeout(t.Context(), 5*time.Minute)
	defer interrupt()
	ended := make(chan error)
	go func() {
		_, err := rig.Run(ctx, Command{Args: []string{"sh", "-ec", script}, Stdout: stdout, Stderr: os.Stderr})
		_ = stdout.Close()
		ended <- err
	}()
	line, _ := bufio.NewReader(said).ReadString('\n')
	interrupt()
	err, made := <-ended, strings.Fields(line)
	if len(made) != 3 || err == nil || err.Error() != context.Canceled.Error() {
		t.Fatalf("it said %q, and ended with %v", line, err)
	}
	name := filepath.Base(made[0])
	s := session{State: made[1], Temp: made[0]}
	membership, _ := os.ReadFile("/proc/self/cgroup")
	for _, path := range append(cgroupsFor(string(membership), name), s.State, s.Temp) {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s is left", path)
		}
	}
	if file, _ := os.ReadFile("/sys/block/" + filepath.Base(made[2]) + "/loop/backing_file"); strings.Contains(string(file), name) {
		t.Errorf("%s is left", made[2])
	}
}
