package harness

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

// Footprint is the host's resources that an engine in direct mode uses.
type Footprint struct {
	Goroutines, Descriptors, Holdings, Cgroups, HeapMiB, PoolMiB int
}

// FootprintAtRest waits until the worker has no VM, sandbox, capture or trash.
func (e *Engine) FootprintAtRest(t testing.TB) Footprint {
	t.Helper()
	host := e.Host(t)
	AwaitNone(t, func() (left []string) {
		for _, pattern := range []string{"machines/*", "sandboxes/*", "snapshots/*", "forks/*/*", "trash/*"} {
			left = append(left, glob(host.InPool(pattern))...)
		}
		return left
	})
	api, _ := e.HTTP(t)
	metrics := api.Do("GET /metrics", "", http.StatusOK).Body
	metric := func(name string) int {
		line := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(metrics)
		if line == nil {
			t.Fatalf("there is no metric %s", name)
		}
		value, err := strconv.ParseFloat(line[1], 64)
		Check(t, err)
		return int(value)
	}
	var pool unix.Statfs_t
	Check(t, unix.Statfs(host.InPool(), &pool))
	return Footprint{
		Goroutines: metric("go_goroutines"), Descriptors: metric("process_open_fds"), HeapMiB: metric("go_memstats_next_gc_bytes") >> 20,
		Holdings: len(host.Holdings()), PoolMiB: int(pool.Blocks-pool.Bfree) * int(pool.Bsize) >> 20,
		Cgroups: len(glob("/sys/fs/cgroup/"+host.cgroup()+"/*/cgroup.procs")) + len(glob("/sys/fs/cgroup/*/"+host.cgroup()+"/*/cgroup.procs")),
	}
}

// Beyond lists what has grown since an earlier sample, by more than idle connections and caches explain.
func (f Footprint) Beyond(before Footprint) (grown []string) {
	for _, each := range []struct {
		name             string
		now, then, slack int
	}{
		{"goroutines", f.Goroutines, before.Goroutines, 8},
		{"descriptors", f.Descriptors, before.Descriptors, 16},
		{"processes, mounts and loop devices", f.Holdings, before.Holdings, 0},
		{"cgroups", f.Cgroups, before.Cgroups, 0},
		{"MiB of heap", f.HeapMiB, before.HeapMiB, 32},
		{"MiB of the pool", f.PoolMiB, before.PoolMiB, 64},
	} {
		if each.now > each.then+each.slack {
			grown = append(grown, fmt.Sprintf("%s: %d, up from %d", each.name, each.now, each.then))
		}
	}
	return grown
}
