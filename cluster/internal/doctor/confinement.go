package doctor

import (
	"slices"
	"strings"
)

// The engine inherits the label of the shell that starts it. What a confining policy allows cannot be read without
// privileges, so these checks warn and do not block.

func (h Host) checkSELinux() finding {
	switch h.read("/sys/fs/selinux/enforce") {
	case "":
		return pass("not in use")
	case "0":
		return pass("permissive")
	}
	label := strings.TrimRight(h.read("/proc/self/attr/current"), "\x00\n")
	if parts := strings.Split(label, ":"); len(parts) > 2 &&
		slices.Contains([]string{"unconfined_t", "unconfined_service_t", "spc_t", "sysadm_t"}, parts[2]) {
		return pass("enforcing, and this shell is unconfined")
	}
	return finding{
		detail: "enforcing, and this shell is confined as " + label + ", which may stop the engine from mounting " +
			"filesystems and creating namespaces",
		advice: "run `space up` from a login mapped to unconfined_u (see `sudo semanage login -l`); `sudo ausearch -m avc` lists denials",
	}
}

func (h Host) checkAppArmor() finding {
	if h.read("/sys/module/apparmor/parameters/enabled") != "Y" {
		return pass("not in use")
	}
	label := h.read("/proc/self/attr/apparmor/current")
	if label == "" {
		label = h.read("/proc/self/attr/current")
	}
	profile, enforced := strings.CutSuffix(label, " (enforce)")
	if !enforced {
		return pass("enabled, and this shell is unconfined")
	}
	return finding{
		detail: "this shell is confined by the profile " + profile + ", which may stop the engine from mounting " +
			"filesystems and creating namespaces",
		advice: "run `space up` from a terminal outside that profile; in a container, start it with --privileged",
	}
}
