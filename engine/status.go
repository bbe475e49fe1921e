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

// EmulationWarning is shown wherever an emulated Runtime is reported.
const EmulationWarning = "software emulation is slow, and QEMU's maintainers do not treat it as a security boundary"

// DefaultResources is the size of a sandbox that asks for none.
func (r Runtime) DefaultResources() Resources {
	defaults := Resources{VCPU: 2, MemoryMiB: 1024, DiskMiB: 10 * 1024}
	if r.Emulated {
		defaults.VCPU = 1
	}
	return defaults
}

// Capacity is a worker's CPUs, memory and disk space.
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
	Draining bool     `json:"draining,omitempty" doc:"The worker gets no new sandboxes."`
	Runtime
	Capacity  Capacity  `json:"capacity"`
	Sandboxes int       `json:"sandboxes"`
	LastSeen  time.Time `json:"last_seen"`
}

// Pool is a template's warm pool: VMs of the template's default size that are started ahead of a create.
type Pool struct {
	Template  string `json:"template"`
	Size      int    `json:"size" doc:"The number of warm VMs to keep on each worker."`
	Ready     int    `json:"ready" doc:"The number of warm VMs that are ready, on all workers together."`
	Error     string `json:"error,omitempty" doc:"Why the pool cannot fill."`
	ErrorCode Code   `json:"error_code,omitempty" doc:"The code of that error, if a worker met it."`
}

// SetPool sets the size of a template's warm pool. Zero removes the pool.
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
	Commit      string `json:"commit,omitempty" doc:"The commit that the engine was built from, if that is known."`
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
