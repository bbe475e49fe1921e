package doctor

import (
	"strings"

	bootstrap "example.com/space/cluster/internal/assets/debian"
	"example.com/space/cluster/internal/assets/firecracker"
)

// tool is something that a package provides. Any one of its programs will do.
type tool struct {
	name     string
	programs []string
	packages map[distribution]string
}

func packaged(onDebian, onFedora, onArch string) map[distribution]string {
	return map[distribution]string{debian: onDebian, fedora: onFedora, arch: onArch}
}

func plainTool(name string) tool {
	return tool{name: name, programs: []string{name}, packages: packaged(name, name, name)}
}

var (
	mkfsBtrfs         = tool{name: "mkfs.btrfs", programs: []string{"mkfs.btrfs"}, packages: packaged("btrfs-progs", "btrfs-progs", "btrfs-progs")}
	mke2fs            = tool{name: "mke2fs", programs: []string{"mke2fs"}, packages: packaged("e2fsprogs", "e2fsprogs", "e2fsprogs")}
	bootstrapPrograms = []tool{
		plainTool("debootstrap"),
		plainTool("wget"),
		plainTool("tar"),
		{name: "gpgv", programs: []string{"gpgv", "sqv", "sopv"}, packages: packaged("gpgv", "gnupg2", "gnupg")},
		{name: "perl", programs: []string{"perl"}, packages: packaged("perl-base", "perl-interpreter", "perl")},
		{name: "ar", programs: []string{"dpkg-deb", "ar"}, packages: packaged("binutils", "binutils", "binutils")},
		{name: "xz", programs: []string{"dpkg-deb", "xzcat"}, packages: packaged("xz-utils", "xz", "xz")},
	}
)

// lacking returns a failure that names those of the tools that are not installed.
func (h Host) lacking(purpose string, tools ...tool) (found finding, lacks bool) {
	var names []string
	for _, tool := range tools {
		if h.program(tool.programs...) == "" {
			names = append(names, tool.name)
			found.remedy.tools = append(found.remedy.tools, tool)
		}
	}
	found.detail = "not installed: " + strings.Join(names, ", ") + " (" + purpose + ")"
	found.advice = "install " + strings.Join(names, ", ") + " with this distribution's package manager"
	return found, len(names) > 0
}

func (h Host) checkBootstrap() finding {
	if h.CacheFilled {
		return pass("not needed, since the cache is filled")
	}
	return h.bootstrapTools()
}

func (h Host) bootstrapTools() finding {
	if own := h.Getenv(bootstrap.KeyringEnv); strings.HasPrefix(own, "/") && !h.exists(own) {
		return finding{detail: bootstrap.KeyringEnv + " names " + own + ", which does not exist",
			advice: "correct or unset " + bootstrap.KeyringEnv}
	}
	if found, lacks := h.lacking("needed to fill the cache", bootstrapPrograms...); lacks {
		return found
	}
	return pass(h.program("debootstrap"))
}

func (h Host) checkMkfs() finding {
	if h.Reflinks {
		return pass("not needed, since the home's filesystem has reflinks")
	}
	if found, lacks := h.lacking("needed to create the disk pool", mkfsBtrfs); lacks {
		return found
	}
	return pass(h.program("mkfs.btrfs"))
}

func (h Host) checkMke2fs() finding {
	if found, lacks := h.lacking("needed to build and pull templates", mke2fs); lacks {
		return found
	}
	return pass(h.program("mke2fs"))
}

func (h Host) checkFirecracker() finding {
	switch {
	case h.FirecrackerErr != nil:
		return finding{detail: h.FirecrackerErr.Error(), advice: "correct or unset " + firecracker.DirEnv}
	case h.KVM() != nil:
		return pass("not used, since it needs KVM")
	case h.Firecracker != "":
		return pass(h.Firecracker)
	default:
		return pass("`space up` will download the pinned release")
	}
}

func (h Host) checkQEMU() finding {
	if h.QEMUCached {
		return pass("in the cache")
	}
	return pass("`space up` will install it from Debian's packages if Firecracker cannot be used")
}

func (h Host) checkContainers() finding {
	if program := h.program("docker", "podman"); program != "" {
		return pass(program)
	}
	advice := "install Docker or Podman"
	docker := Fix{tools: []tool{{packages: packaged("docker.io", "moby-engine", "docker")}}}
	// Advice only: Docker starts a service and rewrites the firewall, which is for the user to decide.
	if install := h.distribution().fix(docker); !install.Empty() {
		advice = install.String()
	}
	return finding{detail: "neither Docker nor Podman is installed; direct mode needs neither", advice: advice}
}

func (h Host) checkRoot() finding {
	if h.IsRoot {
		return pass("running as root")
	}
	if sudo := h.program("sudo"); sudo != "" {
		return pass("through " + sudo + ", to start the engine")
	}
	return finding{detail: "the engine runs as root, and sudo is not installed", advice: "install sudo, or run `space up` as root"}
}
