package doctor

import (
	"compress/gzip"
	"io"
	"slices"
	"strings"
)

// feature is a part of the kernel, which may be built in or a module.
type feature struct {
	module string
	option string // in the kernel's configuration
	device string
	// listedIn is a file of /proc that has the word listedAs while the feature is active.
	listedIn, listedAs string
}

var (
	tun  = feature{module: "tun", option: "CONFIG_TUN", device: "/dev/net/tun", listedIn: "/proc/misc", listedAs: "tun"}
	loop = feature{module: "loop", option: "CONFIG_BLK_DEV_LOOP", device: "/dev/loop-control", listedIn: "/proc/misc",
		listedAs: "loop-control"}
	btrfs = feature{module: "btrfs", option: "CONFIG_BTRFS_FS", listedIn: "/proc/filesystems", listedAs: "btrfs"}
	// nftables is all that a VM's firewall uses.
	nftables = []feature{
		{module: "nf_tables", option: "CONFIG_NF_TABLES"}, {module: "nft_ct", option: "CONFIG_NFT_CT"},
		{module: "nft_chain_nat", option: "CONFIG_NFT_NAT"}, {module: "nft_redir", option: "CONFIG_NFT_REDIR"},
		{module: "nft_reject_ipv4", option: "CONFIG_NFT_REJECT_IPV4"},
	}
)

type presence string

const (
	active   presence = "is loaded"
	builtIn  presence = "is built in"
	loadable presence = "is a module that loads on first use"
	absent   presence = "is not in this kernel"
	// A module whose file is gone, as after an upgrade of the kernel's package.
	uninstalled presence = "is a module that is not installed"
	// A container often shows neither the configuration nor the modules.
	unknown presence = "is assumed to be present, since this kernel does not list its features"
)

// kernel is what the running kernel says that it has.
type kernel struct {
	host                     Host
	release                  string
	config, builtin, modules string
}

func (h Host) kernel() kernel {
	k := kernel{host: h, release: h.read("/proc/sys/kernel/osrelease")}
	k.builtin = h.read("/lib/modules/" + k.release + "/modules.builtin")
	k.modules = h.read("/lib/modules/" + k.release + "/modules.dep")
	if k.config = h.unzip("proc/config.gz"); k.config == "" {
		k.config = h.read("/boot/config-" + k.release)
	}
	return k
}

func (h Host) unzip(name string) string {
	file, err := h.Root.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	reader, err := gzip.NewReader(file)
	if err != nil {
		return ""
	}
	text, _ := io.ReadAll(reader)
	return string(text)
}

func (k kernel) find(f feature) presence {
	file := "/" + f.module + ".ko"
	setting := field(k.config, f.option, "=")
	switch {
	case slices.Contains(setting, "y") || strings.Contains(k.builtin, file):
		return builtIn
	case k.host.exists("/sys/module/"+f.module) || f.listedIn != "" && slices.Contains(strings.Fields(k.host.read(f.listedIn)), f.listedAs):
		return active
	case strings.Contains(k.modules, file):
		return loadable
	case slices.Contains(setting, "m"):
		return uninstalled
	case k.config != "" || k.modules != "":
		return absent
	default:
		return unknown
	}
}

func (k kernel) check(f feature) finding {
	presence := k.find(f)
	found := pass(f.module + " " + string(presence))
	switch presence {
	case absent:
		found.ok, found.advice = false, "boot a kernel with "+f.option+", such as this distribution's standard one"
		if k.host.onWSL() {
			found.advice = "run `wsl --update` and `wsl --shutdown` in Windows, and remove any kernel= line from .wslconfig"
		}
	case uninstalled:
		found.ok, found.advice = false, "reboot if the kernel was upgraded, or else install the modules of "+k.release+
			"; in a container, run `sudo modprobe "+f.module+"` on its host"
	}
	return found
}

// checkAll returns the first failure, or else the finding of the first feature.
func (k kernel) checkAll(features []feature) finding {
	for _, f := range features {
		if found := k.check(f); !found.ok {
			return found
		}
	}
	return k.check(features[0])
}

func (h Host) checkDevice(k kernel, f feature) finding {
	found := k.check(f)
	switch {
	case !found.ok:
		return found
	case h.exists(f.device):
		return pass(f.device + " exists, and " + found.detail)
	case k.find(f) == loadable:
		return finding{detail: "there is no " + f.device + ", since " + f.module + " is not loaded", remedy: run("modprobe", f.module)}
	default:
		return finding{detail: "there is no " + f.device,
			advice: "run `sudo modprobe " + f.module + "`; in a container, start it with --privileged"}
	}
}

var neededControllers = []string{"cpu", "memory", "pids"}

func (h Host) checkCgroups() finding {
	version, controllers, writable := "v2", strings.Fields(h.read("/sys/fs/cgroup/cgroup.controllers")), true
	unified := h.exists("/sys/fs/cgroup/cgroup.controllers")
	for line := range strings.Lines(h.read("/proc/self/mounts")) {
		mount := strings.Fields(line)
		if len(mount) < 4 {
			continue
		}
		options := strings.Split(mount[3], ",")
		if unified && mount[1] == "/sys/fs/cgroup" {
			writable = options[0] == "rw"
		} else if !unified && mount[2] == "cgroup" {
			version, controllers, writable = "v1", append(controllers, options...), options[0] == "rw"
		}
	}
	missing := slices.DeleteFunc(slices.Clone(neededControllers), func(name string) bool { return slices.Contains(controllers, name) })
	switch {
	case !unified && version != "v1":
		return finding{detail: "no cgroups are mounted", advice: "sudo mount -t cgroup2 none /sys/fs/cgroup"}
	case len(missing) > 0:
		return finding{
			detail: "cgroup " + version + " lacks " + strings.Join(missing, ", "),
			advice: "remove cgroup_disable from the kernel's command line, or add cgroup_enable=" + missing[0] + ", and reboot",
		}
	case !writable:
		return finding{detail: "cgroup " + version + " is mounted read-only", advice: "in a container, start it with --privileged"}
	}
	return pass(version + ", with " + strings.Join(neededControllers, ", "))
}
