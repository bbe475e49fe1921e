package kindrig

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// sysctls are the machine's settings, by path.
type sysctls map[string]string

var (
	watchedSysctls = []string{"/proc/sys/kernel", "/proc/sys/vm", "/proc/sys/fs", "/proc/sys/net/netfilter/nf_conntrack_max"}
	// The kernel changes these by itself, or acts when they are read.
	volatileSysctls = []string{"ns_last_pid", "tainted", "perf_event_max_sample_rate", "hung_task_warnings", "stat_refresh"}
)

func readSysctls() sysctls {
	values := sysctls{}
	for _, root := range watchedSysctls {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || slices.Contains(volatileSysctls, entry.Name()) {
				return nil
			}
			if info, err := entry.Info(); err != nil || info.Mode()&0o600 != 0o600 {
				return nil
			}
			if value, err := os.ReadFile(path); err == nil {
				values[path] = strings.TrimSpace(string(value))
			}
			return nil
		})
	}
	return values
}

func (before sysctls) changed(after sysctls) (err error) {
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if now, present := after[path]; present && now != before[path] {
			err = errors.Join(err, fmt.Errorf("%s changed from %q to %q while the rig ran", path, before[path], now))
		}
	}
	return err
}
