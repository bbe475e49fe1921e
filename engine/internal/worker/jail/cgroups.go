package jail

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

const cgroupRoot = "/sys/fs/cgroup"

// legacyAccounting counts CPU time on cgroup v1, where it may be mounted apart from cpu.
const legacyAccounting = "cpuacct"

var limitedControllers = []string{"cpu", "memory", "pids"}

// Cgroups is a worker's group at the top of every cgroup hierarchy, v1 and v2. A VMM leaves the engine's group in
// all of them, since a service manager or a container runtime may use any one to end what the engine started.
type Cgroups struct {
	hierarchies []hierarchy
}

type hierarchy struct {
	dir         string // the worker's group
	unified     bool
	controllers []string
}

func (h hierarchy) has(controller string) bool { return slices.Contains(h.controllers, controller) }

// perVMM reports whether each VMM has a group of its own here.
func (h hierarchy) perVMM() bool {
	return h.has(legacyAccounting) || slices.ContainsFunc(limitedControllers, h.has)
}

// FindCgroups locates the groups with this name, which need not exist.
func FindCgroups(name string) (*Cgroups, error) {
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return nil, err
	}
	found := &Cgroups{}
	for _, mount := range slices.Backward(mounts) { // a later mount hides an earlier one
		h := hierarchy{dir: filepath.Join(mount.Mountpoint, name), unified: mount.FSType == "cgroup2"}
		atTop := mount.Mountpoint == cgroupRoot || filepath.Dir(mount.Mountpoint) == cgroupRoot
		if !atTop || slices.ContainsFunc(found.hierarchies, func(seen hierarchy) bool { return seen.dir == h.dir }) {
			continue
		}
		h.controllers = strings.Split(mount.VFSOptions, ",")
		if h.unified {
			listed, err := os.ReadFile(filepath.Join(mount.Mountpoint, "cgroup.controllers"))
			if err != nil {
				return nil, err
			}
			h.controllers = strings.Fields(string(listed))
		}
		found.hierarchies = append(found.hierarchies, h)
	}
	return found, nil
}

func (c *Cgroups) controlling(controller string) (hierarchy, error) {
	for _, h := range c.hierarchies {
		if h.has(controller) {
			return h, nil
		}
	}
	return hierarchy{}, fmt.Errorf("the %s cgroup controller is not available: run `space doctor`", controller)
}

// Prepare makes the groups if they are missing.
func (c *Cgroups) Prepare() error {
	for _, h := range c.hierarchies {
		if err := h.prepare(); err != nil {
			return fmt.Errorf("prepare cgroups: %w", err)
		}
	}
	return nil
}

func (h hierarchy) prepare() error {
	if err := os.MkdirAll(h.dir, 0o755); err != nil {
		return err
	}
	top := filepath.Dir(h.dir)
	var failures []error
	switch {
	case h.unified:
		for _, controller := range limitedControllers {
			if h.has(controller) {
				failures = append(failures,
					writeControl(filepath.Join(top, "cgroup.subtree_control"), "+"+controller),
					writeControl(filepath.Join(h.dir, "cgroup.subtree_control"), "+"+controller))
			}
		}
	case h.has("memory"): // before Linux 5.11, a v1 group need not count its children
		failures = append(failures, writeControl(filepath.Join(h.dir, "memory.use_hierarchy"), "1"))
	case h.has("cpuset"): // a new v1 cpuset is empty, and admits no task
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			inherited, err := os.ReadFile(filepath.Join(top, file))
			failures = append(failures, err, writeControl(filepath.Join(h.dir, file), string(inherited)))
		}
	}
	return errors.Join(failures...)
}

// Child names the cgroup of one VMM, which need not exist.
func (c *Cgroups) Child(name string) Cgroup { return Cgroup{parent: c, name: name} }

// Children lists the names of the VMMs' cgroups.
func (c *Cgroups) Children() ([]string, error) {
	var names []string
	for _, h := range c.hierarchies {
		entries, err := os.ReadDir(h.dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, entry.Name())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Remove kills every VMM and removes all the groups.
func (c *Cgroups) Remove() error {
	names, err := c.Children()
	failures := []error{err}
	for _, name := range names {
		failures = append(failures, c.Child(name).Remove())
	}
	for _, h := range c.hierarchies {
		failures = append(failures, removeCgroupDir(h.dir))
	}
	return errors.Join(failures...)
}
