package doctor

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"example.com/space/engine"
)

// The minimum resources for one sandbox of the default size.
const (
	minMemory    = 1536 << 20
	minHomeDisk  = 1 << 30
	minCacheDisk = 3 << 30 // while the cache is being filled
)

func (h Host) checkArchitecture() finding {
	if h.Architecture != engine.Architecture {
		return finding{detail: "this host is " + h.Architecture + ", and sandboxes need x86_64", advice: "use an x86_64 machine"}
	}
	return pass("x86_64")
}

// checkMemory checks total memory. Free memory keeps changing, and the engine checks it for each sandbox.
func (h Host) checkMemory() finding {
	meminfo := h.read("/proc/meminfo")
	totalKiB, known := firstNumber(field(meminfo, "MemTotal", ":"))
	freeKiB, _ := firstNumber(field(meminfo, "MemAvailable", ":"))
	detail := humanize.IBytes(freeKiB<<10) + " free of " + humanize.IBytes(totalKiB<<10)
	switch {
	case !known:
		return finding{detail: "/proc/meminfo cannot be read", advice: "sudo mount -t proc proc /proc"}
	case totalKiB<<10 < minMemory:
		return finding{detail: detail, advice: "give this machine " + humanize.IBytes(minMemory) + " of memory or more"}
	}
	return pass(detail)
}

func (h Host) checkDisk() finding {
	need := uint64(minHomeDisk)
	if h.Installed {
		need = 0
	}
	found := h.Home.check("SPACE_HOME", need)
	if found.ok && !h.CacheFilled {
		if cache := h.Cache.check("SPACE_CACHE", minCacheDisk); !cache.ok {
			return cache
		}
	}
	return found
}

func (v Volume) check(variable string, need uint64) finding {
	elsewhere := "set " + variable + " to a folder on another filesystem"
	detail := humanize.IBytes(v.FreeBytes) + " free for " + v.Dir
	switch {
	case v.Err != nil:
		return finding{detail: fmt.Sprintf("cannot examine %s: %v", v.Dir, v.Err), advice: elsewhere}
	case v.NoExec:
		return finding{detail: v.Dir + " is on a filesystem mounted noexec, and programs run from there", advice: elsewhere}
	case v.NoSparseFiles:
		return finding{detail: v.Dir + " is on a filesystem without sparse files, such as eCryptfs, which the sandboxes' disks would fill",
			advice: elsewhere}
	case v.FreeBytes < need:
		return finding{detail: detail + ", which needs " + humanize.IBytes(need), advice: "free some disk space, or " + elsewhere}
	}
	return pass(detail)
}

// Below least, the value that Kind recommends, nodes can run out of watches. Below perNode for each node, they cannot start.
var inotifyLimits = []struct {
	name           string
	least, perNode uint64
}{{"max_user_watches", 524288, 512}, {"max_user_instances", 512, 20}}

func (h Host) checkInotify() finding {
	var found finding
	var values, low []string
	for _, limit := range inotifyLimits {
		value, _ := h.inotifyLimit(limit.name)
		setting := "fs.inotify." + limit.name
		values = append(values, fmt.Sprintf("%s is %d", setting, value))
		if value < limit.least {
			low = append(low, values[len(values)-1])
			write := fmt.Sprintf("echo %s=%d >/etc/sysctl.d/90-space-%s.conf && sysctl -w %[1]s=%[2]d", setting, limit.least, limit.name)
			found.remedy.Commands = append(found.remedy.Commands, run("sh", "-c", write).Commands...)
		}
	}
	if len(low) == 0 {
		return pass(strings.Join(values, ", "))
	}
	found.detail = strings.Join(low, ", ") + ": low for a Kind cluster, " +
		"whose pods may fail with \"too many open files\"; direct mode is not affected"
	return found
}

func (h Host) inotifyLimit(name string) (value uint64, known bool) {
	return firstNumber(strings.Fields(h.read("/proc/sys/fs/inotify/" + name)))
}

// Inotify returns a warning if the limits are low for Kind, or an error if that many nodes cannot start. Both give the
// fix, which is the user's to apply.
func (h Host) Inotify(nodes int) (warning string, err error) {
	found := h.checkInotify()
	if found.ok {
		return "", nil
	}
	warning = found.detail + "\nFix: " + found.remedy.String()
	for _, limit := range inotifyLimits {
		if value, known := h.inotifyLimit(limit.name); known && value < limit.perNode*uint64(nodes) {
			return "", errors.New("the cluster cannot start, because " + warning)
		}
	}
	return warning, nil
}
