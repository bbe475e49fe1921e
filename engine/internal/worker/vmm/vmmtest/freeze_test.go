package vmmtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/vmm"
)

// capture saves a held machine with that many drives, and returns how to restore it, and its disk and drives.
func (s *suite) capture(t testing.TB, m *machine.Machine, drives int) (machine.Spec, []string) {
	t.Helper()
	prefix := filepath.Join(s.Dir, rand.Text())
	saved := capture{snapshot: vmm.Snapshot{Memory: prefix + ".memory", State: prefix + ".state"}, disk: prefix + ".disk"}
	Must(t, errors.Join(m.Save(t.Context(), saved.snapshot, vmm.AlreadyPaused), disk.Clone(m.Disk(), saved.disk)))
	spec, images := saved.spec(), []string{saved.disk}
	spec.Origin = new(m.Origin())
	for i := range drives {
		image := prefix + vmm.DriveName(i)
		Must(t, disk.Clone(m.Drive(i), image))
		images = append(images, image)
		spec.Drives = append(spec.Drives, machine.Drive{Place: func(path string) error { return disk.Clone(image, path) }})
	}
	return spec, images
}

func expectClean(t *testing.T, images ...string) {
	t.Helper()
	for _, image := range images {
		if report, err := exec.Command("e2fsck", "-fn", image).CombinedOutput(); err != nil || strings.Contains(string(report), "journal") {
			t.Errorf("e2fsck: %v: %s", err, report)
		}
	}
}

func expectFile(t *testing.T, image, path, want string) {
	t.Helper()
	if got, err := exec.Command("debugfs", "-R", "cat "+path, image).Output(); err != nil || strings.TrimSpace(string(got)) != want {
		t.Errorf("%s holds %q, want %q: %v", path, got, want, err)
	}
}

// busyGuest leaves processes that spin, are stopped, wait for a FUSE server that never answers, and write without end.
const busyGuest = `exec >/dev/null 2>&1
	while :; do :; done &
	sleep 1000 & kill -STOP $!
	mkdir /fuse; exec 3<>/dev/fuse; mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 silent /fuse
	(cd /fuse) &
	for dir in "" /srv/data; do while :; do dd if=/dev/zero of=$dir/churn bs=64k count=64 conv=notrunc; done & done
	(trap 'echo terminated >/srv/data/farewell; exit' TERM; trap '' HUP; sleep 1000 & wait) &
	echo unsynced | tee /note /srv/data/note`

func (s *suite) holdsABusyGuest(t *testing.T) {
	identity := machine.Identity{Hostname: "busy", User: "user"}
	parent := s.start(t, machine.Spec{
		Resources: size, PlaceDisk: func(path string) error { return disk.Clone(s.Image, path) },
		Drives: []machine.Drive{{Place: func(path string) error { return disk.Blank(t.Context(), path, 64) }}},
	}, "busy")
	Must(t, parent.Activate(t.Context(), identity))
	if err := parent.MountVolumes(t.Context(), []string{"/etc/passwd"}); err == nil || !strings.Contains(err.Error(), "/etc/passwd") {
		t.Errorf("mounting on a file: %v", err)
	}
	for range 2 {
		Must(t, parent.MountVolumes(t.Context(), []string{"/srv/data"}))
	}
	expect(t, parent, "ls -A /srv/data; stat -c %U /srv/data; grep vdc /proc/mounts | grep noatime | grep -c discard", "user\n1")
	shell(t, parent, busyGuest)

	Must(t, errors.Join(parent.Freeze(t.Context(), false), parent.Freeze(t.Context(), true)))
	spec, images := s.capture(t, parent, 1)
	expectClean(t, images...)
	expectFile(t, images[0], "/note", "unsynced")
	expectFile(t, images[1], "/files/note", "unsynced")

	Must(t, parent.Thaw(t.Context(), identity))
	shell(t, parent, "touch /thawed /srv/data/thawed")
	Must(t, parent.Guest().Shutdown(t.Context()))
	parent.Process().Kill()
	expectClean(t, parent.Disk(), parent.Drive(0))

	child := s.start(t, spec, "child")
	expect(t, child, "touch /own /srv/data/own; ls /srv/data | xargs", "churn note own")
	expectGuestExit(t, child, "su user -c 'sudo reboot'", machine.GuestExitReboot)
	expectClean(t, child.Disk(), child.Drive(0))
	expectFile(t, child.Drive(0), "/files/farewell", "terminated")
}

// connections opens an IPv4 and an IPv6 socket to the outside and two to the guest itself, and returns. Then for each
// line in /run/ask it writes to /run/answer which of them have failed.
const connections = `mkfifo /run/ask /run/answer /run/gate; python3 -ISc '
import os, select, socket
server = socket.create_server(("", 7))
sockets = {}
for name, ip in dict(v4="198.18.0.1", v6="::ffff:198.18.0.1", loop="127.0.0.1", own="198.19.255.2").items():
    sockets[name] = socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET)
    sockets[name].connect((ip, 7))
if os.fork() == 0:
    while open("/run/ask").read():
        socket.create_connection(("127.0.0.1", 7))
        with open("/run/answer", "w") as answer:
            print("failed:", *[name for name, s in sockets.items() if select.select([s], [], [], 0)[0]], file=answer)
'`

func (s *suite) leavesConnectionsBehind(t *testing.T) {
	const ask, identity = "echo >/run/ask; cat /run/answer", "cat /etc/machine-id"
	parent := s.start(t, s.origin.spec(), "parent")
	gateway, err := parent.Network().Listen()
	Must(t, err)
	defer gateway.TCP.Close()
	defer gateway.DNS.Close()
	shell(t, parent, connections)
	reader := startCommand(t, parent, "cat", "/run/gate")
	id, token := shell(t, parent, identity), parent.Origin().Token

	Must(t, parent.Freeze(t.Context(), false))
	spec, _ := s.capture(t, parent, 0)
	Must(t, parent.Thaw(t.Context(), machine.Identity{Hostname: "parent"}))
	expect(t, parent, ask+";"+identity, "failed:\n"+id)
	if parent.Origin().Token != token {
		t.Error("carrying on changed the token")
	}

	child, err := s.Start(t.Context(), spec)
	Must(t, err)
	defer func() { Must(t, child.Destroy()) }()
	Must(t, errors.Join(child.Await(t.Context()), child.Activate(t.Context(), machine.Identity{Hostname: "child"})))
	expect(t, child, ask+"; hostname", "failed: v4 v6\nchild")
	for _, m := range []*machine.Machine{parent, child} {
		output, err := m.Guest().Attach(t.Context(), reader, 0)
		Must(t, err)
		shell(t, m, "hostname >/run/gate")
		chunk, _, err := output.Next()
		if want := shell(t, m, "hostname") + "\n"; err != nil || string(chunk.Data) != want {
			t.Errorf("a command from before the capture printed %q, want %q: %v", chunk.Data, want, err)
		}
		Must(t, output.Close())
	}

	spec.Origin.Fit = strings.Replace(spec.Origin.Fit, "CPU: ", "CPU: another ", 1)
	if _, err := s.Start(t.Context(), spec); !errors.Is(err, machine.ErrIncompatible) || !strings.Contains(err.Error(), "another") || strings.Contains(err.Error(), "VMM") {
		t.Errorf("restoring on another CPU: %v", err)
	}
}

func (s *suite) keepsTheTime(t *testing.T) {
	m := s.start(t, s.origin.spec(), "timely")
	for name, correct := range map[string]func() error{
		"SetClock": func() error { return m.SetClock(t.Context()) },
		"Thaw":     func() error { return errors.Join(m.Freeze(t.Context(), true), m.Thaw(t.Context(), machine.Identity{})) },
	} {
		shell(t, m, "date -s @1000000000")
		earliest := time.Now().Unix()
		Must(t, correct())
		if now, err := strconv.ParseInt(shell(t, m, "date +%s"), 10, 64); err != nil || now < earliest {
			t.Errorf("after %s the time is %d, and the host's was %d: %v", name, now, earliest, err)
		}
	}
}

// BenchmarkCapture holds, saves and carries on an idle restored guest. Its cost should not follow the guest's size.
func BenchmarkCapture(b *testing.B) {
	s := &suite{Bench: Open(b, "qemu")}
	for _, memoryMiB := range []int{512, 4096} {
		b.Run(fmt.Sprint(memoryMiB, "MiB"), func(b *testing.B) {
			resources := size
			resources.MemoryMiB = memoryMiB
			booted := s.start(b, machine.Spec{Resources: resources, PlaceDisk: func(path string) error { return disk.Clone(s.Image, path) }}, "booted")
			Must(b, booted.Freeze(b.Context(), true))
			spec, _ := s.capture(b, booted, 0)
			spec.Resources = resources
			memory, err := os.Open(spec.From.Memory)
			Must(b, err)
			Must(b, errors.Join(memory.Sync(), memory.Close()))
			m, spent := s.start(b, spec, "idle"), map[string]time.Duration{}
			timed := func(step string, do func()) {
				start := time.Now()
				do()
				spent[step] += time.Since(start)
			}
			for b.Loop() {
				timed("hold", func() { Must(b, m.Freeze(b.Context(), false)) })
				timed("sync", func() { Must(b, m.Freeze(b.Context(), true)) })
				timed("save", func() { s.capture(b, m, 0) })
				timed("carry", func() { Must(b, m.Thaw(b.Context(), machine.Identity{})) })
			}
			for step, total := range spent {
				b.ReportMetric(total.Seconds()*1000/float64(b.N), step+"-ms")
			}
		})
	}
}
