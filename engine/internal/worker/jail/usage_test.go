package jail

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestUsageReadsEveryLayoutOfCgroups(t *testing.T) {
	const legacyMemory = "cache 900\nrss_huge 7\nrss 4096\ntotal_rss 8\n"
	type group struct {
		hierarchy
		files map[string]string
	}
	memory := group{hierarchy{controllers: []string{"memory"}}, map[string]string{"memory.stat": legacyMemory}}
	accounting := map[string]string{"cpuacct.usage": "1500000000\n"}
	for name, groups := range map[string][]group{
		"v2": {{hierarchy{unified: true, controllers: []string{"cpu", "memory"}},
			map[string]string{"cpu.stat": "usage_usec 1500000\nuser_usec 1\n", "memory.stat": "anon_thp 7\nanon 4096\nfile 900\n"}}},
		"v1": {memory, {hierarchy{controllers: []string{"cpu", "cpuacct"}}, accounting}},
		"v1 with cpuacct apart": {
			{hierarchy: hierarchy{unified: true}}, memory, {hierarchy: hierarchy{controllers: []string{"cpu"}}},
			{hierarchy{controllers: []string{"cpuacct"}}, accounting},
		},
	} {
		var all Cgroups
		for _, g := range groups {
			g.dir = t.TempDir()
			all.hierarchies = append(all.hierarchies, g.hierarchy)
			if err := os.Mkdir(filepath.Join(g.dir, "vm"), 0o755); err != nil {
				t.Fatal(err)
			}
			for file, text := range g.files {
				if err := os.WriteFile(filepath.Join(g.dir, "vm", file), []byte(text), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		}
		if got, err := all.Child("vm").Usage(); err != nil || got != (Usage{CPU: 1500 * time.Millisecond, MemoryBytes: 4096}) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
		if _, err := all.Child("gone").Usage(); err == nil {
			t.Errorf("%s: a missing cgroup has a usage", name)
		}
	}
}
