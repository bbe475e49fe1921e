package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

var cgroupRoots = []string{"/sys/fs/cgroup/memory", "/sys/fs/cgroup"}

// memoryControl reads whichever of the files the VMs' parent cgroup has: v1 and v2 name them differently.
func (h Host) memoryControl(names ...string) string {
	h.t.Helper()
	for _, top := range cgroupRoots {
		for _, name := range names {
			if found := glob(filepath.Join(top, h.cgroup(), name)); len(found) > 0 {
				return h.read(found[0])
			}
		}
	}
	h.t.Fatalf("the VMs' cgroup has none of %v", names)
	return ""
}

// MemoryLimit is the kernel's limit on the memory of all VMs together, in bytes.
func (h Host) MemoryLimit() int {
	h.t.Helper()
	return Decode[int](h.t, h.memoryControl("memory.limit_in_bytes", "memory.max"))
}

// MemoryUsedMiB is what all VMs have written or mapped.
func (h Host) MemoryUsedMiB() (mib int) {
	h.t.Helper()
	// The kernel updates the parent group's counters late, unless those of its children are read first.
	for _, top := range cgroupRoots {
		for _, child := range glob(filepath.Join(top, h.cgroup(), "*", "memory.stat")) {
			_, _ = os.ReadFile(child) // its VM may have just ended
		}
	}
	for line := range strings.Lines(h.memoryControl("memory.stat")) {
		var name string
		var bytes int
		_, err := fmt.Sscan(line, &name, &bytes)
		Check(h.t, err)
		switch name {
		case "total_rss", "total_mapped_file", "anon", "file_mapped":
			mib += bytes >> 20
		}
	}
	return mib
}
