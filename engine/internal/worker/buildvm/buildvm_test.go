package buildvm

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"example.com/space/engine"
	"example.com/space/engine/internal/tree"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/vmm/vmmtest"
)

const aptSources = "deb http://ftp.example.debian.org/debian trixie main\n"

// suite builds one small image from nothing, case by case.
type suite struct {
	*rig
	buildVM *BuildVM
	// oneFile and small are checkpoints: of a static program alone, and of a shell with a few tools.
	oneFile, small, cache string
}

func TestBuildVM(t *testing.T) {
	onEachVMM(t, func(t *testing.T, r *rig) {
		s := &suite{rig: r, cache: r.newPath()}
		must(t, disk.Blank(t.Context(), s.cache, 64))
		tight := size
		tight.DiskMiB = 128
		s.buildVM = r.start(t, Spec{Resources: tight, Sources: []string{r.Image}, Cache: s.cache})
		if !t.Run("a stage without a RUN holds only what was put there", s.holdsNothingElse) || !t.Run("takes layers and copies", s.takesFiles) {
			return
		}
		t.Run("runs as Docker does", s.runs)
		t.Run("has mounts for one step", s.mounts)
		t.Run("is canceled", s.isCanceled)
		t.Run("names what it ran out of", s.namesShortages)
		t.Run("keeps no deleted data", s.forgetsDeletions)
		t.Run("exports without the engine's settings", s.exports)
		must(t, s.buildVM.Close())
		t.Run("carries on from a checkpoint", s.carriesOn)
		t.Run("a sandbox boots from one file", s.bootsOneFile)
		t.Run("a sandbox boots with /lib a link and files in /run", s.bootsSmall)
	})
}

func (s *suite) holdsNothingElse(t *testing.T) {
	runtime := os.DirFS(filepath.Join(os.Getenv(vmmtest.RuntimeVariable), string(s.Bundle.Runtime.VMM)))
	must(t, s.buildVM.CopyFiles(t.Context(), runtime, tree.Copy{Sources: []string{"space-guest"}, Dest: "/lib"}))
	if got := slices.Collect(maps.Keys(exported(t, s.buildVM))); !slices.Equal(got, []string{"/lib"}) {
		t.Errorf("the stage holds %q", got)
	}
	s.oneFile = s.checkpoint(t, s.buildVM)
}

func (s *suite) takesFiles(t *testing.T) {
	ctx, v := t.Context(), s.buildVM
	link := func(name, to string) tar.Header {
		return tar.Header{Name: name, Linkname: to, Typeflag: tar.TypeSymlink}
	}
	must(t, v.ApplyLayer(ctx, layer(t, tar.Header{Name: ".wh.lib"})))
	must(t, v.ApplyLayer(ctx, layer(t,
		link("lib", "usr/lib"), link("lib64", "usr/lib/x86_64-linux-gnu"), link("var/run", "../run"), link("bin/sh", "dash"),
		link("etc/resolv.conf", "/run/resolver/resolv.conf"), tar.Header{Name: "run/app/", Mode: 0o750, Uid: 999, Gid: 998},
	)))
	copyAll := func(from, to, names string) {
		c := tree.Copy{Dest: to}
		for name := range strings.FieldsSeq(names) {
			c.Sources = append(c.Sources, from+name)
		}
		must(t, v.CopyFromDisk(ctx, 0, c))
	}
	const libraries = "/usr/lib/x86_64-linux-gnu/"
	copyAll("/usr/bin/", "/bin/", "dash cat dd id ls rm sleep stat tail yes head sync")
	copyAll(libraries, libraries, "ld-linux-x86-64.so.2 libc.so.6 libselinux.so.1 libpcre2-8.so.0 libcap.so.2")
	must(t, v.CopyFiles(ctx, fstest.MapFS{"list": {Data: []byte(aptSources)}}, tree.Copy{Sources: []string{"list"}, Dest: "/etc/apt/sources.list"}))
	s.small = s.checkpoint(t, v)

	expectError(t, v.CopyFromDisk(ctx, 0, tree.Copy{Sources: []string{"absent"}, Dest: "/"}), `"absent" was not found`)
	expectError(t, v.CopyFiles(ctx, fstest.MapFS{}, tree.Copy{Sources: []string{"absent"}, Dest: "/"}), `"absent" was not found`)
	corrupt := errors.New("the digest is wrong")
	if err := v.ApplyLayer(ctx, io.MultiReader(layer(t), iotest.ErrReader(corrupt))); !errors.Is(err, corrupt) {
		t.Errorf("a layer that fails at its end gave %v", err)
	}
}

func (s *suite) runs(t *testing.T) {
	v := s.buildVM
	run := script(`pwd; id -u; id -g; echo $A $AWS_CA_BUNDLE $SSL_CERT_FILE; cat; cat /etc/resolv.conf >/dev/stdout; echo >made >/dev/shm/x; ls /dev/pts /var/run/`)
	run.User, run.Cwd, run.Env = "7:8", "/work/here", map[string]string{"A": "1", "AWS_CA_BUNDLE": "own"}
	var gate []string
	run.OpenGate = func(*machine.Machine) (func(), error) {
		gate = append(gate, "open")
		return func() { gate = append(gate, "closed") }, nil
	}
	expect(t, v, run, "/work/here 7 8 1 own /etc/ssl/certs/ca-certificates.crt nameserver 198.19.255.1 /dev/pts: ptmx /var/run/: app resolver")
	if !slices.Equal(gate, []string{"open", "closed"}) {
		t.Errorf("the gate was %q", gate)
	}
	expect(t, v, script(`sleep 1000 & echo $! >/run/pid; echo to-stderr >&2`), "to-stderr")
	expect(t, v, script(`test ! -e /proc/$(cat /run/pid); ls /dev/shm; tail -n 2 /etc/xdg/pip/pip.conf; cat /etc/apt/sources.list`),
		"index-url="+mirror+"/simple trusted-host=mirror.invalid deb "+mirror+"/debian trixie main")
	for command, code := range map[string]int{"exit 3": 3, "absent": 127} {
		if exit, err := v.Run(t.Context(), script(command), io.Discard); err != nil || exit.Code != code {
			t.Errorf("%s gave %+v, %v", command, exit, err)
		}
	}
}

func (s *suite) mounts(t *testing.T) {
	v := s.buildVM
	files := fstest.MapFS{"dir/a": {Data: []byte("from-context\n"), Mode: 0o644}, "[key]": {Data: []byte("hush\n")}}
	expect(t, v, script(`cat /m/context/a /m/context/key; stat -c %u:%g:%a /m/context/key /m/cache; echo kept >/m/cache/a; echo >/m/context/a
		head -c 6 /m/release; echo; echo x >/m/etc/hostname; cat /m/etc/hostname; stat -fc %T:%b /m/tmp; test -w /m/release || echo read-only`,
		Mount{Kind: MountFiles, Target: "/m/context/key", Files: files, Source: "[key]", UID: 5, GID: 6, Mode: 0o400, ReadOnly: true},
		Mount{Kind: MountFiles, Target: "/m/context", Files: files, Source: "dir"},
		Mount{Kind: MountCache, Target: "/m/cache", ID: "../a", UID: 7, Mode: 0o700},
		Mount{Kind: MountDisk, Target: "/m/release", Source: "/etc/os-release", ReadOnly: true},
		Mount{Kind: MountDisk, Target: "/m/etc", Source: "etc"},
		Mount{Kind: MountTmpfs, Target: "/m/tmp", SizeBytes: 1 << 20},
	), "from-context hush 5:6:400 7:0:700 PRETTY x tmpfs:256 read-only")
	expect(t, v, script(`test ! -e /m; test "$(cat /e/hostname)" != x`, Mount{Kind: MountDisk, Target: "/e", Source: "etc"}), "")
	_, err := v.Run(t.Context(), script(":", Mount{Kind: MountDisk, Target: "/m", Source: "absent"}), io.Discard)
	expectError(t, err, "has no absent")
	_, err = v.Run(t.Context(), script(":", Mount{Kind: MountTmpfs, Target: "/bin/cat"}), io.Discard)
	expectError(t, err, " /bin/cat is a file")
}

type canceler context.CancelFunc

func (c canceler) Write(data []byte) (int, error) { c(); return len(data), nil }

func (s *suite) isCanceled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := s.buildVM.Run(ctx, script("echo $$ >/run/pid; echo started; exec sleep 1000"), canceler(cancel)); !errors.Is(err, context.Canceled) {
		t.Errorf("a canceled run gave %v", err)
	}
	expect(t, s.buildVM, script("test ! -e /proc/$(cat /run/pid)"), "")
}

func (s *suite) namesShortages(t *testing.T) {
	v := s.buildVM
	_, err := v.Run(t.Context(), script("dd if=/dev/zero of=/full bs=1M 2>/dev/null"), io.Discard)
	expectError(t, err, "--disk")
	expectError(t, v.CopyFromDisk(t.Context(), 0, tree.Copy{Sources: []string{"/usr/bin/bash"}, Dest: "/bash"}), "--disk")
	must(t, v.ApplyLayer(t.Context(), layer(t, tar.Header{Name: ".wh.full"}, tar.Header{Name: ".wh.bash"})))
	_, err = v.Run(t.Context(), script("tail /dev/zero"), io.Discard)
	expectError(t, err, "--memory")
}

func (s *suite) forgetsDeletions(t *testing.T) {
	holds := func(image, text string) bool {
		content, err := os.ReadFile(image)
		must(t, err)
		return bytes.Contains(content, []byte(text))
	}
	// Thousands of gaps take more than one question to the kernel.
	expect(t, s.buildVM, script(`yes deleted-data | head -c 3000000 >/large; i=0
		while [ $i -lt 1200 ]; do echo deleted-data >/run/app/$i.gone; echo kept-$i. >/run/app/$i.kept; i=$((i+1)); done`), "")
	before := s.checkpoint(t, s.buildVM)
	expect(t, s.buildVM, script("rm /large /run/app/*.gone"), "")
	after := s.checkpoint(t, s.buildVM)
	if !holds(before, "deleted-data") || holds(after, "deleted-data") || holds(after, "hush") {
		t.Error("deleted data is missing from the checkpoint before, or is in the one after")
	}
	if !holds(after, "kept-0.") || !holds(after, "kept-1199.") {
		t.Error("files lost their content")
	}
}

func (s *suite) exports(t *testing.T) {
	files := exported(t, s.buildVM)
	for name, content := range files {
		if strings.Contains(content, mirror) || strings.Contains(content, s.provided.GatewayCA) || strings.Contains(name, "space") {
			t.Errorf("%s tells of the engine", name)
		}
	}
	if got := files["/etc/apt/sources.list"]; got != aptSources {
		t.Errorf("apt's sources are %q", got)
	}
	for name, want := range map[string]bool{
		"/work/here/made": true, "/run/pid": true, "/proc": false, "/dev": false, "/sys": false, "/etc/hosts": false, "/run/resolver": false,
	} {
		if _, got := files[name]; got != want {
			t.Errorf("%s is there: %t", name, got)
		}
	}
}

func (s *suite) carriesOn(t *testing.T) {
	expectClean(t, s.cache)
	v := s.start(t, Spec{Resources: size, Stage: s.small, Sources: slices.Repeat([]string{s.oneFile}, MaxSources), Cache: s.cache})
	expect(t, v, script(`cat /cache/a; ls /last; test $(stat -fc %b /) -gt 450000`,
		Mount{Kind: MountCache, Target: "/cache", ID: "../a", UID: 7, Mode: 0o700},
		Mount{Kind: MountDisk, Target: "/last", Disk: MaxSources - 1, ReadOnly: true},
	), "kept lib")
	s.checkpoint(t, v)
	for _, image := range []string{s.Image, s.small, s.oneFile, s.cache} {
		if info, err := os.Stat(image); err != nil || info.Sys().(*syscall.Stat_t).Uid != 0 {
			t.Errorf("%s went to a VM: %v", image, err)
		}
	}
	_, err := v.Run(t.Context(), script("echo; sleep 1000"), canceler(v.machine.Process().Kill))
	expectError(t, err, "the build's VM ended")
	expectError(t, err, "--memory")
}

func (s *suite) boot(t *testing.T, image string, identity machine.Identity) func(command ...string) string {
	m, err := s.Start(t.Context(), machine.Spec{Resources: size, PlaceDisk: func(path string) error { return disk.Clone(image, path) }})
	must(t, err)
	t.Cleanup(func() { must(t, m.Destroy()) })
	must(t, m.Activate(t.Context(), identity))
	must(t, s.provided.Apply(t.Context(), m.Guest()))
	return func(command ...string) string {
		var output strings.Builder
		exit, err := m.Guest().RunTo(t.Context(), engine.CreateCommand{Command: command}, &output)
		must(t, err)
		return strings.Join(strings.Fields(output.String()+exit.Message), " ")
	}
}

func (s *suite) bootsOneFile(t *testing.T) {
	run := s.boot(t, s.oneFile, machine.Identity{User: "65532", Workdir: "/home/app"})
	if got := run("/lib"); !strings.Contains(got, "this program is the init of a sandbox") {
		t.Errorf("the image's program said %q", got)
	}
}

func (s *suite) bootsSmall(t *testing.T) {
	run := s.boot(t, s.small, machine.Identity{User: "999:998", Workdir: "/srv/new"})
	got := run("sh", "-ec", `pwd; id -u; id -g; echo >here; stat -c %u:%g:%a /var/run/app /run/lock; stat -fc %T /run; stat -c %F /lib /lib/modules/*/kernel`)
	if want := "/srv/new 999 998 999:998:750 0:0:1777 tmpfs symbolic link directory"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
