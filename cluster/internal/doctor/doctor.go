// Package doctor checks whether a host can run sandboxes. It needs no privileges, and only Fix.Apply changes anything.
package doctor

import "slices"

// Check is one finding.
type Check struct {
	Name string `json:"name"`
	OK   bool   `json:"ok"`
	// Required is set if sandboxes cannot run unless the check is OK.
	Required bool   `json:"required"`
	Detail   string `json:"detail"`
	// Fix is advice for the user, and is empty if the check is OK.
	Fix string `json:"fix"`
	// Automatic is set if Report.Fix covers this check.
	Automatic bool `json:"automatic"`

	remedy Fix
}

// Report is every check of a host.
type Report struct {
	// OK is set if sandboxes can run.
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`

	distribution distribution
}

// finding is what a check returns. Advice and remedy are for one that is not ok.
type finding struct {
	ok     bool
	detail string
	advice string
	remedy Fix
}

func pass(detail string) finding { return finding{ok: true, detail: detail} }

// Examine runs every check.
func Examine(host Host) Report {
	kernel := host.kernel()
	report := Report{OK: true, distribution: host.distribution()}
	const required, optional = true, false
	report.add("architecture", required, host.checkArchitecture())
	report.add("root", required, host.checkRoot())
	report.add("kvm", optional, host.checkKVM())
	report.add("tun", required, host.checkDevice(kernel, tun))
	report.add("loop", !host.Reflinks, host.checkDevice(kernel, loop))
	report.add("btrfs", !host.Reflinks, kernel.check(btrfs))
	report.add("nftables", required, kernel.checkAll(nftables))
	report.add("cgroups", required, host.checkCgroups())
	report.add("memory", required, host.checkMemory())
	report.add("disk", required, host.checkDisk())
	report.add("firecracker", optional, host.checkFirecracker())
	report.add("qemu", optional, host.checkQEMU())
	report.add("debootstrap", !host.CacheFilled, host.checkBootstrap())
	report.add("mkfs.btrfs", !host.Reflinks && !host.InNodes, host.checkMkfs())
	report.add("mke2fs", !host.InNodes, host.checkMke2fs())
	report.add("containers", optional, host.checkContainers())
	report.add("inotify", optional, host.checkInotify())
	report.add("selinux", optional, host.checkSELinux())
	report.add("apparmor", optional, host.checkAppArmor())
	return report
}

func (r *Report) add(name string, required bool, found finding) {
	check := Check{Name: name, OK: found.ok, Required: required, Detail: found.detail}
	if !found.ok {
		r.OK = r.OK && !required
		check.Fix = found.advice
		if remedy := r.distribution.fix(found.remedy); !remedy.Empty() {
			check.Fix, check.Automatic, check.remedy = remedy.String(), true, found.remedy
		}
	}
	r.Checks = append(r.Checks, check)
}

// Blockers returns the report with only the checks that keep sandboxes from running.
func (r Report) Blockers() Report {
	r.Checks = slices.DeleteFunc(slices.Clone(r.Checks), func(check Check) bool { return check.OK || !check.Required })
	return r
}

// Fix returns the commands for every problem that can be fixed automatically.
func (r Report) Fix() Fix {
	var all Fix
	for _, check := range r.Checks {
		all.tools = append(all.tools, check.remedy.tools...)
		all.Commands = append(all.Commands, check.remedy.Commands...)
	}
	return r.distribution.fix(all)
}
