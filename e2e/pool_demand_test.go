//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

func TestDirectPoolsFollowDemand(t *testing.T) {
	direct(t)
	own := suite.OwnEngine(t, "demand")
	own.Up(t)
	api, _ := own.HTTP(t)
	metric := func(pattern string) int {
		found := regexp.MustCompile(`(?m)^space_pool_` + pattern + ` (\d+)$`).FindStringSubmatch(api.Do("GET /metrics", "", http.StatusOK).Body)
		if found == nil {
			t.Fatalf("there is no metric %s", pattern)
		}
		value, err := strconv.Atoi(found[1])
		h.Check(t, err)
		return value
	}
	awaitVMs := func(count int) {
		t.Helper()
		h.Eventually(t, fmt.Sprint(count, " VMs wait"), func() bool { return metric(`wanted_vms\S+`) == count && metric(`ready_vms\S+`) == count })
	}
	const describe = `df -BG --output=size / | tail -1 | xargs; awk '/MemTotal/ { print int($2 / 102400) }' /proc/meminfo; cat /data/file`
	run := func(flags ...string) string {
		return own.Must(t, append(append([]string{"run"}, flags...), "--", "sh", "-c", describe+" 2>/dev/null || true")...)
	}
	awaitVMs(3) // base's two, and a blank one

	own.Must(t, "volume", "create", "data")
	own.Must(t, "run", "-v", "data:/data", "--", "sh", "-c", "echo kept >/data/file")
	h.Equal(t, "a warm VM with a volume and a larger disk", run("-v", "data:/data", "--disk", "20GiB"), "20G\n9\nkept")
	h.Eventually(t, "both found a warm VM", func() bool { return metric(`claims_total\S+hit\S+`) == 2 })
	h.Equal(t, "a blank VM with a smaller disk", run("-v", "data:/data", "--disk", "3GiB"), "3G\n9\nkept")
	h.Equal(t, "a VM of a new size", run("--memory", "512MiB"), "10G\n4")
	awaitVMs(7) // and one for each of these three sizes, and a blank one for the last
	h.Equal(t, "that size again", run("--memory", "512MiB"), "10G\n4")
	h.Eventually(t, "it found a warm VM", func() bool { return metric(`claims_total\S+hit\S+`) == 3 })

	own.Must(t, "prune", "--all")
	awaitVMs(3)
	own.Must(t, "pool", "set", "base", "0")
	h.Equal(t, "a run with no pool", run("--disk", "3GiB"), "3G\n9")
	h.Eventually(t, "no VM is left", func() bool { return len(h.VMMs(own.Home)) == 0 })
}
