package doctor

import (
	"bytes"
	"compress/gzip"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
)

type fixture struct {
	Host
	files fstest.MapFS
	env   map[string]string
}

func (f *fixture) write(name, text string) {
	f.files[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o755}
}

func (f *fixture) remove(names ...string) {
	for _, name := range names {
		delete(f.files, name)
	}
}

const modulesDep = "lib/modules/6.12.0/modules.dep"

// laptop is a Debian machine on which every check passes.
func laptop() *fixture {
	f := &fixture{files: fstest.MapFS{}, env: map[string]string{"PATH": "/usr/bin"}}
	roomy := Volume{Dir: "/home/ada/space", FreeBytes: 100 << 30}
	f.Host = Host{
		Root: f.files, Architecture: "amd64", Home: roomy, Cache: roomy,
		Getenv:   func(name string) string { return f.env[name] },
		ProbeKVM: func() error { return nil },
	}
	for name, text := range map[string]string{
		"etc/os-release":                         "NAME=\"Debian GNU/Linux\"\nID=debian\n",
		"proc/cpuinfo":                           "processor\t: 0\nflags\t\t: fpu vmx sse\nvmx flags\t: ept\n",
		"proc/meminfo":                           "MemTotal:       16777216 kB\nMemAvailable:    8388608 kB\n",
		"proc/sys/kernel/osrelease":              "6.12.0\n",
		"proc/self/mounts":                       "cgroup2 /sys/fs/cgroup cgroup2 rw,nosuid 0 0\n",
		"proc/sys/fs/inotify/max_user_watches":   "524288\n",
		"proc/sys/fs/inotify/max_user_instances": "1024\n",
		"sys/fs/cgroup/cgroup.controllers":       "cpuset cpu io memory pids\n",
		modulesDep: "kernel/net/tun.ko.xz:\nkernel/block/loop.ko.xz:\n" +
			"kernel/fs/btrfs.ko.xz: kernel/xor.ko.xz\nkernel/net/nf_tables.ko.xz:\n" +
			"kernel/net/nft_ct.ko.xz:\nkernel/net/nft_chain_nat.ko.xz:\nkernel/net/nft_redir.ko.xz:\nkernel/net/nft_reject_ipv4.ko.xz:\n",
	} {
		f.write(name, text)
	}
	for name := range strings.FieldsSeq(`dev/kvm dev/net/tun dev/loop-control
		usr/sbin/debootstrap usr/sbin/mkfs.btrfs usr/sbin/mke2fs usr/bin/wget usr/bin/tar usr/bin/gpgv usr/bin/perl usr/bin/dpkg-deb usr/bin/sudo usr/bin/podman`) {
		f.write(name, "")
	}
	return f
}

func TestAHealthyHostPassesEveryCheck(t *testing.T) {
	report := Examine(laptop().Host)
	for _, check := range report.Checks {
		if !check.OK || check.Detail == "" || check.Fix != "" {
			t.Errorf("%+v", check)
		}
	}
	if !report.OK || !report.Fix().Empty() {
		t.Errorf("OK = %v, fix = %q", report.OK, report.Fix())
	}
}

func TestChecks(t *testing.T) {
	type verdict string
	const passes, warns, blocks verdict = "passes", "warns", "blocks"
	writes := func(pairs ...string) func(*fixture) {
		return func(f *fixture) {
			for pair := range slices.Chunk(pairs, 2) {
				f.write(pair[0], pair[1])
			}
		}
	}
	lacks := func(names ...string) func(*fixture) { return func(f *fixture) { f.remove(names...) } }
	probe := func(err error, root bool) func(*fixture) {
		return func(f *fixture) {
			f.IsRoot, f.ProbeKVM = root, func() error { return &fs.PathError{Op: "open", Path: "/dev/kvm", Err: err} }
		}
	}
	config := func(text string) func(*fixture) {
		var zipped bytes.Buffer
		writer := gzip.NewWriter(&zipped)
		_, _ = writer.Write([]byte(text))
		_ = writer.Close()
		return writes(modulesDep, "", "proc/config.gz", zipped.String())
	}
	tests := []struct {
		name, check string
		change      func(*fixture)
		want        verdict
		says        string
	}{
		{"paravirtual KVM", "kvm", writes("proc/cpuinfo", "flags : fpu hypervisor"), warns, "nested virtualization"},
		{"PVM on a CPU with vmx", "kvm", writes("sys/module/kvm_pvm/refcnt", "0"), warns, "paravirtual"},
		{"KVM not loaded", "kvm", lacks("dev/kvm"), warns, "sudo modprobe kvm_intel"},
		{"user not in the kvm group", "kvm", probe(syscall.EACCES, false), passes, "runs as root"},
		{"root denied KVM", "kvm", probe(syscall.EPERM, true), warns, "security boundary"},
		{"VirtualBox running", "kvm", probe(syscall.EBUSY, false), warns, "another hypervisor"},
		{"tun not loaded", "tun", lacks("dev/net/tun"), blocks, "sudo modprobe tun"},
		{"WSL2 without nesting", "kvm", writes("proc/cpuinfo", "flags : fpu hypervisor", "proc/sys/kernel/osrelease",
			"6.6.87.2-microsoft-standard-WSL2"), warns, "nestedVirtualization=true"},
		{"built in", "nftables", config("CONFIG_NF_TABLES=y\nCONFIG_NFT_CT=y\nCONFIG_NFT_NAT=y\nCONFIG_NFT_REDIR=y\nCONFIG_NFT_REJECT_IPV4=y\n"),
			passes, "built in"},
		{"an upgrade has removed a module that is not loaded yet", "nftables", config("CONFIG_NF_TABLES=y\nCONFIG_NFT_CT=m\n"), blocks, "reboot"},
		{"an encrypted home", "disk", func(f *fixture) { f.Home.NoSparseFiles = true }, blocks, "SPACE_HOME"},
		{"configured out", "nftables", config("# CONFIG_NF_TABLES is not set\nCONFIG_NF_TABLES_INET=y\n"), blocks, "CONFIG_NF_TABLES"},
		{"kernel upgraded, not rebooted", "btrfs", config("CONFIG_BTRFS_FS=m\n"), blocks, "reboot"},
		{"loaded", "btrfs", writes(modulesDep, "x.ko:", "proc/filesystems", "nodev\ttmpfs\n\tbtrfs\n"), passes, "loaded"},
		{"a kernel that shows nothing", "nftables", lacks(modulesDep), passes, "assumed"},
		{"no loop devices, but reflinks", "loop", func(f *fixture) { f.remove("dev/loop-control"); f.Reflinks = true }, warns,
			"modprobe loop"},
		{"no memory controller", "cgroups", writes("sys/fs/cgroup/cgroup.controllers", "cpu pids"), blocks, "cgroup_enable=memory"},
		{"read-only cgroups", "cgroups", writes("proc/self/mounts", "cgroup /sys/fs/cgroup cgroup2 ro 0 0"), blocks, "--privileged"},
		{"cgroup v1", "cgroups", func(f *fixture) {
			f.remove("sys/fs/cgroup/cgroup.controllers")
			f.write("proc/self/mounts", "c /a cgroup rw,cpu,cpuacct 0 0\nc /b cgroup rw,memory 0 0\n"+
				"c /c cgroup rw,pids 0 0\nc /d cgroup2 rw 0 0")
		}, passes, "v1"},
		{"little memory", "memory", writes("proc/meminfo", "MemTotal: 524288 kB"), blocks, "512 MiB"},
		{"full home", "disk", func(f *fixture) { f.Home.FreeBytes = 1 << 20 }, blocks, "SPACE_HOME"},
		{"full cache", "disk", func(f *fixture) { f.Cache.FreeBytes = 1 << 20 }, blocks, "SPACE_CACHE"},
		{"full cache that is filled", "disk", func(f *fixture) { f.Cache.FreeBytes, f.CacheFilled = 0, true }, passes, "100 GiB"},
		{"noexec home", "disk", func(f *fixture) { f.Home.NoExec = true }, blocks, "noexec"},
		{"no debootstrap", "debootstrap", lacks("usr/sbin/debootstrap"), blocks, "apt-get install -y --no-install-recommends debootstrap"},
		{"no debootstrap, cache filled", "debootstrap",
			func(f *fixture) { f.remove("usr/sbin/debootstrap"); f.CacheFilled = true }, passes, "not needed"},
		{"a keyring that is not there", "debootstrap", func(f *fixture) { f.env["SPACE_DEBIAN_KEYRING"] = "/nowhere" }, blocks, "/nowhere"},
		{"no mkfs", "mkfs.btrfs", lacks("usr/sbin/mkfs.btrfs"), blocks, "btrfs-progs"},
		{"no mke2fs", "mke2fs", lacks("usr/sbin/mke2fs"), blocks, "e2fsprogs"},
		{"no mkfs, but reflinks", "mkfs.btrfs", func(f *fixture) { f.remove("usr/sbin/mkfs.btrfs"); f.Reflinks = true }, passes,
			"not needed"},
		{"no sudo", "root", lacks("usr/bin/sudo"), blocks, "as root"},
		{"no container engine", "containers", lacks("usr/bin/podman"), warns, "docker.io"},
		{"low inotify limit", "inotify", writes("proc/sys/fs/inotify/max_user_instances", "128"), warns,
			"sysctl -w fs.inotify.max_user_instances=512"},
		{"Fedora's default", "selinux", writes("sys/fs/selinux/enforce", "1", "proc/self/attr/current",
			"unconfined_u:unconfined_r:unconfined_t:s0\x00"), passes, "unconfined"},
		{"confined user", "selinux", writes("sys/fs/selinux/enforce", "1", "proc/self/attr/current",
			"staff_u:staff_r:staff_t:s0\x00"), warns, "staff_t"},
		{"confined shell", "apparmor", writes("sys/module/apparmor/parameters/enabled", "Y\n", "proc/self/attr/current",
			"docker-default (enforce)\n"), warns, "docker-default"},
		{"ARM", "architecture", func(f *fixture) { f.Architecture = "arm64" }, blocks, "arm64"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			f := laptop()
			test.change(f)
			report := Examine(f.Host)
			check := report.Checks[slices.IndexFunc(report.Checks, func(c Check) bool { return c.Name == test.check })]
			got := passes
			if !check.OK && check.Required {
				got = blocks
			} else if !check.OK {
				got = warns
			}
			if got != test.want || !strings.Contains(check.Detail+"\n"+check.Fix, test.says) || check.OK != (check.Fix == "") {
				t.Errorf("it %s, want it %s and says %q: %+v", got, test.want, test.says, check)
			}
			if report.OK != (len(report.Blockers().Checks) == 0) {
				t.Errorf("OK = %v with the blockers %+v", report.OK, report.Blockers().Checks)
			}
		})
	}
}

func TestPackagesAreInstalledTogetherInTheDistributionsWay(t *testing.T) {
	const apt = "sudo apt-get update; sudo apt-get install -y --no-install-recommends debootstrap btrfs-progs"
	for release, want := range map[string]string{
		"ID=ubuntu\nID_LIKE=debian\n":            apt,
		"\ufeffID=\"debian\"\r\n":                apt,
		"ID=pop\nID_LIKE=\"ubuntu debian\"\n":    apt,
		"VERSION_ID=43\nID=fedora\n":             "sudo dnf install -y debootstrap btrfs-progs",
		"ID='endeavouros'\nID_LIKE='arch'\n":     "sudo pacman -S --needed --noconfirm debootstrap btrfs-progs",
		"ID=nixos\nNAME=\"not debian at all\"\n": "",
	} {
		f := laptop()
		f.write("etc/os-release", release)
		f.remove("usr/sbin/debootstrap", "usr/sbin/mkfs.btrfs", "usr/bin/podman")
		if got := Examine(f.Host).Fix().String(); got != want {
			t.Errorf("%q: got %q, want %q", release, got, want)
		}
	}
}

func TestApplyStopsAtAFailureAndShowsItsOutput(t *testing.T) {
	fix := Fix{Commands: []Command{
		{Args: []string{"false"}, MayFail: true},
		{Args: []string{"sh", "-c", "echo $((6*7)) >&2; exit 3"}},
		{Args: []string{"true"}},
	}}
	var ran []string
	err := fix.Apply(t.Context(), func(line string) { ran = append(ran, line) })
	if err == nil || !strings.Contains(err.Error(), "\n42\n") || len(ran) != 2 {
		t.Errorf("ran %q: %v", ran, err)
	}
}

func TestLowInotifyLimitsStopOnlyAClusterThatCannotStart(t *testing.T) {
	host := laptop()
	if warning, err := host.Inotify(2); warning != "" || err != nil {
		t.Errorf("with room: %q, %v", warning, err)
	}
	const fix = "sysctl -w fs.inotify.max_user_instances=512"
	host.write("proc/sys/fs/inotify/max_user_instances", "128")
	if warning, err := host.Inotify(2); !strings.Contains(warning, fix) || err != nil {
		t.Errorf("two nodes: %q, %v", warning, err)
	}
	if _, err := host.Inotify(8); err == nil || !strings.Contains(err.Error(), fix) {
		t.Errorf("eight nodes: %v", err)
	}
}
