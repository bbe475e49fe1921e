//go:build e2e

package e2e

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// The Kind rig has neither KVM nor cgroup v2, and most laptops have both. This runs the worker's image in the KVM lab,
// confined as its pod is.
func TestImageRunsSandboxesInAPrivilegedContainer(t *testing.T) {
	vmm, runtime := engine.VMMName(os.Getenv("SPACE_E2E_CONTAINER_VMM")), os.Getenv("SPACE_TEST_RUNTIME")
	if vmm == "" {
		t.Skip("needs Podman, KVM and cgroup v2: run `make test-kvm`")
	}
	podman := func(args ...string) string {
		t.Helper()
		output, err := exec.Command("podman", append([]string{"--cgroup-manager=cgroupfs", "--events-backend=none"}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("podman %v: %v\n%s", args, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	podman("load", "--quiet", "--input", filepath.Join(runtime, "image.tar"))
	image := podman("images", "--quiet")
	data, token := t.TempDir(), rand.Text()
	h.Check(t, os.WriteFile(filepath.Join(data, "admin-token"), []byte(token), 0o600))
	h.Check(t, exec.Command("mount", "--bind", "--make-shared", data, data).Run())
	t.Cleanup(func() { h.Check(t, exec.Command("umount", data).Run()) })
	spaced := func(runFlag string, args ...string) {
		podman(append([]string{
			"run", runFlag, "--name=worker", "--privileged", "--pid=host", "--cgroupns=host", "--network=host", "--entrypoint=/usr/local/bin/spaced",
			"--volume=" + data + ":" + data + ":rshared", "--volume=/sys/fs/cgroup:/sys/fs/cgroup", image,
		}, append(args, "--data-dir", data)...)...)
	}
	sdk, err := client.New(client.Config{APIURL: "http://127.0.0.1:7420", DataPlaneURL: "http://127.0.0.1:7421", Token: token})
	h.Check(t, err)
	start := func() {
		spaced("--detach", "serve", "--runtime-dir=/opt/space/runtime", "--vmm", string(vmm), "--api-addr=127.0.0.1:7420", "--data-plane-addr=127.0.0.1:7421")
		h.Eventually(t, "the engine answers", func() bool { _, err := sdk.Status(t.Context()); return err == nil })
	}
	remove := func() { podman("rm", "--force", "--time=0", "worker") }
	start()
	t.Cleanup(func() {
		t.Log(podman("logs", "worker"))
		remove()
		spaced("--rm", "clean")
	})

	manifest, err := os.ReadFile(filepath.Join(runtime, "base", "manifest.json"))
	h.Check(t, err)
	rootfs, err := os.Open(filepath.Join(runtime, "base", "rootfs.ext4.zst"))
	h.Check(t, err)
	defer rootfs.Close()
	_, err = sdk.PublishTemplate(t.Context(), "plain", manifest, rootfs)
	h.Check(t, err)
	created, err := sdk.CreateSandbox(t.Context(), engine.CreateSandbox{Template: "plain", Resources: engine.Resources{MemoryMiB: 256}})
	h.Check(t, err)
	_, err = sdk.Wait(t.Context(), created)
	h.Check(t, err)
	sh := func(script string) string {
		session, err := sdk.Exec(t.Context(), created.SandboxID, engine.CreateCommand{Command: []string{"sh", "-c", script}})
		h.Check(t, err)
		defer session.Close()
		var output bytes.Buffer
		_, err = session.Copy(&output, &output)
		h.Check(t, err)
		return strings.TrimSpace(output.String())
	}
	status, err := sdk.Status(t.Context())
	h.Check(t, err)
	h.Equal(t, "the VMM", status.VMM, vmm)
	h.Equal(t, "the guest's kernel", sh("uname -r; echo in-memory >/dev/shm/mark"), status.Kernel)

	remove()
	start()
	h.Equal(t, "the guest's memory after its container was replaced", sh("cat /dev/shm/mark"), "in-memory")
}
