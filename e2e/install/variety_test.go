package install

import (
	"os"
	"path/filepath"
	"testing"

	"al.essio.dev/pkg/shellescape"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/e2e/internal/kvmlab"
	"example.com/space/engine"
)

// TestOrdinaryLaptopLife runs on Firecracker if SPACE_FIRECRACKER_DIR is set, and otherwise on QEMU with KVM.
func TestOrdinaryLaptopLife(t *testing.T) {
	scripts := t.TempDir()
	asRoot, err := os.ReadFile("../as-root")
	h.Check(t, err)
	h.Check(t, os.WriteFile(filepath.Join(scripts, "as-root"), asRoot, 0o755))
	shares, vmm := []kvmlab.Share{{Name: "scripts", Dir: scripts}}, engine.VMMQEMU
	if dir := os.Getenv("SPACE_FIRECRACKER_DIR"); dir != "" {
		shares, vmm = append(shares, kvmlab.Share{Name: "firecracker", Dir: dir}), engine.VMMFirecracker
	}
	l := newLaptop(t, []string{kvmlab.NewerKernel, "sudo-rs", "apparmor", "xfsprogs", "ecryptfs-utils"}, shares...)
	l.env = []string{"PATH=/usr/lib/cargo/bin:/usr/bin:/usr/sbin", "SPACE_FIRECRACKER_DIR=/mnt/firecracker", "VMM=" + string(vmm)}
	l.sh(t, "sudo dpkg -i /mnt/dist/*.deb; sudo chown "+kvmlab.User+": /mnt/cache /mnt/scripts")
	l.sh(t, "sudo modprobe zram; sudo zramctl --size 1G zram0; sudo mkswap /dev/zram0; sudo swapon /dev/zram0")

	t.Run("sudo-rs keeps the tests' variables", func(t *testing.T) {
		h.Contains(t, l.sh(t, "sudo --version"), "sudo-rs")
		h.Equal(t, "root's variable", l.sh(t, `SPACE_X='a b' /mnt/scripts/as-root sh -c 'echo $(id -u) $SPACE_X'`), "0 a b")
	})
	l.sh(t, `/mnt/scripts/as-root systemd-run --quiet --scope --unit login runuser -u user -- env "PATH=$PATH" sh -ec '
		sleep 9999 >/dev/null 2>&1 & space up --yes --vmm $VMM; space create --name w'`)
	l.count(t, "1")
	t.Run("the engine outlives a logout", func(t *testing.T) {
		l.sh(t, "sudo systemctl stop login.scope; ! pgrep -x sleep")
		l.count(t, "2")
	})
	t.Run("no guest is swapped", func(t *testing.T) {
		h.Equal(t, "the bytes in swap", l.sh(t, `cd /sys/fs/cgroup/space-*
			echo 8M swappiness=200 | sudo tee memory.reclaim >/dev/null; cat memory.swap.current`), "0")
	})

	before := l.sh(t, "uname -r")
	l.sh(t, "space snapshot create w --name older; space down")
	_, err = l.machine.Reboot(t.Context())
	h.Check(t, err)
	l.lab.UpdateKernel()
	l.boot(t)
	t.Run("processes outlive an update of the kernel", func(t *testing.T) {
		h.Equal(t, "the kernel is the same", l.sh(t, "uname -r") == before, false)
		h.Contains(t, l.sh(t, "space doctor; space up --yes"), "enabled, and this shell is unconfined")
		l.count(t, "3")
		l.sh(t, "space rollback --yes w older")
		l.count(t, "3")
	})
	l.sh(t, "space down --purge --yes")

	for name, home := range map[string]struct{ mount, check string }{
		"XFS": {"sudo mkfs.xfs -q -f disk; sudo mount disk there", "test $(stat -fc %T $pool) = xfs"},
		"compressed btrfs": {
			"sudo mkfs.btrfs -q -f disk; sudo mount -o compress=zstd:1 disk there",
			"btrfs subvolume show $pool; lsattr $pool/sandboxes/*/disk* | grep '^[-a-zA-Z]*m'",
		},
	} {
		t.Run("a home on "+name, func(t *testing.T) {
			l.sh(t, `rm -f disk; truncate -s 30G disk; mkdir -p there; `+home.mount+`; sudo chown user: there
				export SPACE_HOME=$PWD/there/home; pool=$SPACE_HOME/engine/worker/pool
				space up --yes --vmm $VMM; space create --name w; space exec w -- sh -c 'echo kept >file'
				test "$(space exec $(space fork w) -- cat file)" = kept
				sudo env pool=$pool sh -ec `+shellescape.Quote("test ! -e $pool.img; "+home.check)+`
				space down --purge --yes; test ! -e $SPACE_HOME; sudo umount there`)
		})
	}
	t.Run("a home on eCryptfs is refused", func(t *testing.T) {
		said := l.sh(t, `mkdir private; sudo modprobe ecryptfs
			sudo mount -t ecryptfs private private -o key=passphrase:passphrase_passwd=made-up,no_sig_cache,ecryptfs_cipher=aes,`+
			`ecryptfs_key_bytes=16,ecryptfs_passthrough=n,ecryptfs_enable_filename_crypto=n >/dev/null
			SPACE_HOME=$PWD/private/home space up --yes --vmm $VMM && exit 1; ls -A private | wc -l`)
		h.Contains(t, said, "without sparse files", "SPACE_HOME", "\n0")
	})
	t.Run("a Firecracker that cannot boot gives way to QEMU", func(t *testing.T) {
		l.sh(t, `mkdir broken; cd broken; for name in Firecracker Jailer; do
			printf '#!/bin/sh\necho %s v1.18.0; [ "$1" = --version ]\n' $name >$(echo $name | tr A-Z a-z); done; chmod +x *`)
		h.Contains(t, l.sh(t, "SPACE_FIRECRACKER_DIR=$PWD/broken space up --yes"), "Using QEMU with KVM, because Firecracker does not work")
		h.Contains(t, l.sh(t, "space run -- echo ran; space up; space status"), "ran", "already running", "qemu")
	})
}
