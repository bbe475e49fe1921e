package engine

import "time"

// Mode is how an engine is deployed.
type Mode string

// The modes.
const (
	ModeDirect     Mode = "direct"
	ModeKind       Mode = "kind"
	ModeKubernetes Mode = "kubernetes"
)

// VMMName names a virtual machine monitor.
type VMMName string

// The VMMs.
const (
	VMMFirecracker VMMName = "firecracker"
	VMMQEMU        VMMName = "qemu"
)

// Runtime is what a worker runs sandboxes on.
type Runtime struct {
	VMM        VMMName `json:"vmm"`
	VMMVersion string  `json:"vmm_version"`
	Emulated   bool    `json:"emulated" doc:"The CPU is emulated in software, because KVM does not work."`
	Kernel     string  `json:"kernel" doc:"The guest kernel's release."`
}

// EmulationWarning goes with every report of an emulated Runtime.
const EmulationWarning = "software emulation is slow, and QEMU's maintainers do not treat it as a security boundary"

// DefaultResources is the size of a sandbox that asks for none.
func (r Runtime) DefaultResources() Resources {
	defaults := Resources{VCPU: 2, MemoryMiB: 1024, DiskMiB: 10 * 1024}
	if r.Emulated {
		defaults.VCPU = 1
	}
	return defaults
}

// Capacity is what a worker has room for.
type Capacity struct {
	CPUs int `json:"cpus"`
	// MemoryMiB is the most that one sandbox can have: the host's memory, less its reserve.
	MemoryMiB     int `json:"memory_mib"`
	FreeMemoryMiB int `json:"free_memory_mib"`
	FreeDiskMiB   int `json:"free_disk_mib"`
}

// Node is a worker, as it last reported.
type Node struct {
	ID       WorkerID `json:"id"`
	Ready    bool     `json:"ready"`
	Draining bool     `json:"draining,omitempty" doc:"It gets no new sandboxes."`
	Runtime
	Capacity  Capacity  `json:"capacity"`
	Sandboxes int       `json:"sandboxes"`
	LastSeen  time.Time `json:"last_seen"`
}

// Pool is the VMs kept waiting for one template, in its default size.
type Pool struct {
	Template string `json:"template"`
	Size     int    `json:"size" doc:"VMs wanted on each worker."`
	Ready    int    `json:"ready" doc:"VMs waiting, on all workers."`
	Error    string `json:"error,omitempty" doc:"Why the pool cannot fill."`
}

// SetPool sizes a template's pool. Zero removes it.
type SetPool struct {
	Template string `json:"template"`
	Size     int    `json:"size"`
}

// The sizes of a Pool.
const (
	DefaultPoolSize = 2
	MaxPoolSize     = 256
)

// Status describes a running engine.
type Status struct {
	Version     string `json:"version"`
	Commit      string `json:"commit,omitempty" doc:"The commit that it was built from, if that is known."`
	APIRevision int    `json:"api_revision,omitempty" doc:"Goes up when routes or fields are added."`
	Mode        Mode   `json:"mode"`
	Runtime
	Nodes     []Node `json:"nodes"`
	Pools     []Pool `json:"pools"`
	Sandboxes int    `json:"sandboxes"`
}

// Shutdown asks an engine in direct mode to stop its sandboxes and exit.
type Shutdown struct {
	Purge bool `json:"purge,omitempty" doc:"Also deletes all that the engine stores."`
}
