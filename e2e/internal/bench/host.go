package bench

import (
	"errors"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// Host is the machine that was measured on.
type Host struct {
	CPU       string `json:"cpu"`
	CPUs      int    `json:"cpus"`
	MemoryMiB uint64 `json:"memory_mib"`
	Kernel    string `json:"kernel"`
	// Virtual says that the host is itself a VM.
	Virtual bool `json:"virtual"`
	// Load is the average over the run's last minute. Far above 1, something else was running too.
	Load float64 `json:"load"`
}

func describeHost() (Host, error) {
	var info unix.Sysinfo_t
	var names unix.Utsname
	cpuinfo, err := os.ReadFile("/proc/cpuinfo")
	if err := errors.Join(err, unix.Sysinfo(&info), unix.Uname(&names)); err != nil {
		return Host{}, err
	}
	host := Host{
		CPUs: runtime.NumCPU(), MemoryMiB: info.Totalram * uint64(info.Unit) >> 20, Kernel: unix.ByteSliceToString(names.Release[:]),
		Virtual: strings.Contains(string(cpuinfo), " hypervisor"), Load: float64(info.Loads[0]) / (1 << unix.SI_LOAD_SHIFT),
	}
	for line := range strings.Lines(string(cpuinfo)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			host.CPU = strings.TrimSpace(value)
		}
	}
	return host, nil
}
