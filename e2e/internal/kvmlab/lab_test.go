package kvmlab_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/space/e2e/internal/hosttool"
	"example.com/space/e2e/internal/kvmlab"
)

func TestValidateNamesTheBadShare(t *testing.T) {
	dir := t.TempDir()
	for want, shares := range map[string][]kvmlab.Share{
		"a name is letters": {{Name: "../etc", Dir: dir}},
		"given twice":       {{Name: "a", Dir: dir}, {Name: "a", Dir: dir}},
		"no such file":      {{Name: "a", Dir: filepath.Join(dir, "absent")}},
		"is not a folder":   {{Name: "a", Dir: os.DevNull}},
	} {
		if err := (kvmlab.Config{Shares: shares}).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want an error with %q", shares, err, want)
		}
	}
}

func TestLab(t *testing.T) {
	if os.Getenv("SPACE_TEST_KVM_LAB") == "" {
		t.Skip("boots the KVM lab twice: set SPACE_TEST_KVM_LAB=1")
	}
	share, payload := t.TempDir(), make([]byte, 1<<20)
	_, _ = rand.Read(payload)
	must(t, os.WriteFile(filepath.Join(share, "payload"), payload, 0o600))
	cache, err := hosttool.DefaultCache()
	must(t, err)
	image, err := kvmlab.Build(t.Context(), cache, nil, t.Output())
	must(t, err)
	lab, err := kvmlab.New(t.Context(), image, kvmlab.Config{Shares: []kvmlab.Share{{Name: "in", Dir: share}}})
	must(t, err)
	t.Cleanup(func() { must(t, lab.Close()) })

	machine := boot(t, lab)
	expect(t, machine, "cat /mnt/in/payload; exit 7", 7, string(payload))
	expect(t, machine, "sleep 1000 & kill -9 $$", 137, "")
	expect(t, machine, "ls /dev/kvm /sys/class/net; stat -fc %T /sys/fs/cgroup", 0, "/dev/kvm\n\n/sys/class/net:\nlo\ncgroup2fs\n")
	expect(t, machine, "sudo -iu user sh -c 'whoami; sudo whoami'", 0, "user\nroot\n")
	expect(t, machine, "echo kept >synced; sync", 0, "")

	_, err = machine.Run(t.Context(), kvmlab.Command{Args: shell("echo; sleep 1000"), Stdout: onWrite(machine.Kill)})
	if !errors.Is(err, kvmlab.ErrPoweredOff) {
		t.Fatalf("a command under a power cut returned %v", err)
	}

	machine = boot(t, lab)
	expect(t, machine, "cat synced", 0, "kept\n")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = machine.Run(ctx, kvmlab.Command{Args: shell("echo >&2; sleep 1000"), Stderr: onWrite(cancel)})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("a cancelled command returned %v", err)
	}
}

// onWrite acts once a command shows that it has started.
type onWrite func()

func (act onWrite) Write(p []byte) (int, error) {
	act()
	return len(p), nil
}

func shell(script string) []string { return []string{"sh", "-c", script} }

func boot(t *testing.T, lab *kvmlab.Lab) *kvmlab.Machine {
	t.Helper()
	machine, err := lab.Boot(t.Context())
	must(t, err)
	t.Cleanup(machine.Kill)
	return machine
}

func expect(t *testing.T, machine *kvmlab.Machine, script string, wantCode int, wantOutput string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	code, err := machine.Run(t.Context(), kvmlab.Command{Args: shell(script), Stdout: &stdout, Stderr: &stderr})
	must(t, err)
	if code != wantCode || stdout.String() != wantOutput {
		t.Errorf("%s: code %d, output %.200q, errors %q; want %d and %.200q", script, code, &stdout, &stderr, wantCode, wantOutput)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
