// Package guestapi is the protocol between a worker and the agent in a VM.
//
// A memory snapshot contains the agent that was running when it was taken, so the protocol is versioned like a stored format.
// The client trusts nothing that the agent says.
package guestapi

import (
	"time"

	"example.com/space/engine"
)

// Every guest has the same addresses, so a snapshot needs no re-addressing. Each link is a /30.
const (
	// The link that the guest's programs use, as eth0.
	GuestIP    = "198.19.255.2"
	GuestMAC   = "06:00:c6:13:ff:02"
	GatewayIP  = "198.19.255.1"
	GatewayMAC = "06:00:c6:13:ff:01"

	// The link between worker and agent, which the agent keeps in a network namespace of its own.
	AgentIP   = "198.19.255.6"
	AgentMAC  = "06:00:c6:13:ff:06"
	WorkerIP  = "198.19.255.5"
	WorkerMAC = "06:00:c6:13:ff:05"

	LinkPrefixBits = 30
	// AgentLinkMTU is large because an emulated guest pays by the packet.
	AgentLinkMTU = 65000
	AgentPort    = 7001
)

// AgentProgram is the path of the agent's own program, whatever the image holds.
const AgentProgram = "/proc/1/exe"

// The agent keeps the sandbox's variables in these, for the programs that do not inherit them.
const (
	// ShellEnvFile is a script that sets those that are unset, and sets LoginPathEnv to the PATH.
	ShellEnvFile = "/run/space/env.sh"
	// PAMEnvFile has the format of /etc/environment.
	PAMEnvFile = "/run/space/environment"
	// SudoersDir has rules that make sudo keep them.
	SudoersDir = "/run/space/sudoers.d"
)

// LoginPathEnv is a variable whose value a login shell takes as its PATH, after /etc/profile has replaced the one it was given.
const LoginPathEnv = "SPACE_LOGIN_PATH"

// DefaultPath is the PATH of an image that sets none.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// BootModulesDir is the folder of the initramfs whose modules the agent loads, in name order.
const BootModulesDir = "boot-modules"

// Token admits a worker to one agent. An agent boots with the zero token, which admits only
// Ping, Freeze and Activate, and which Activate replaces.
type Token [32]byte

// Identity holds the values that distinguish a clone of a snapshot from the other clones.
type Identity struct {
	Token     Token     `json:"token"`
	Time      time.Time `json:"time"`
	Entropy   []byte    `json:"entropy"`
	Hostname  string    `json:"hostname"`
	MachineID string    `json:"machine_id"`
	// User and Workdir are the template's defaults, for files and processes. Empty means root, and the user's home.
	User    string `json:"user,omitempty"`
	Workdir string `json:"workdir,omitempty"`
	// Env is the sandbox's own variables, for processes that started before it existed.
	Env map[string]string `json:"env,omitempty"`
	// BaseEnv is the engine's and the template's variables, which Env overrides. Nil keeps those of the last activation.
	BaseEnv map[string]string `json:"base_env,omitempty"`
	// StartSystemd saves a separate call of that name.
	StartSystemd bool `json:"start_systemd,omitempty"`
	// DiskBytes is the size of the root disk. The agent waits until its kernel sees that size, and grows the filesystem.
	DiskBytes int64 `json:"disk_bytes,omitempty"`
	// NoDisk leaves the root disk alone.
	NoDisk bool `json:"no_disk,omitempty"`
	// Restored says that the guest is in a new VM, so the connections that it had when it was frozen are dead.
	Restored bool `json:"restored,omitempty"`
}

// Disks is what a freeze does to the root disk and the volumes.
type Disks string

// The choices, from the cheapest.
const (
	// DisksUntouched leaves writes in the page cache, so the disks are of use only with the memory.
	DisksUntouched Disks = "untouched"
	// DisksSynced writes everything out. A boot from the disks replays their journals.
	DisksSynced Disks = ""
	// DisksClean also empties the journals, and makes writers wait until the thaw.
	DisksClean Disks = "clean"
)

// ProcessSpec is a process to start. The worker has already applied the template's and the sandbox's defaults.
type ProcessSpec struct {
	ID engine.ProcessID `json:"id"`
	engine.CreateCommand
}

// Stream is where a chunk of output came from.
type Stream uint8

// The streams. A terminal's output is Stdout.
const (
	Stdout Stream = 1
	Stderr Stream = 2
)

// MaxChunkBytes is the most data in one Chunk.
const MaxChunkBytes = 256 << 10

// Chunk is one numbered piece of a process's output.
type Chunk struct {
	Seq    engine.Seq
	Stream Stream
	Data   []byte
}

// OutputWindow is how much unacknowledged output, by ChunkCost, the agent keeps before it makes a process wait.
const OutputWindow = 8 << 20

// ChunkCost is what a chunk of that size counts against OutputWindow. Tiny chunks take memory too.
func ChunkCost(size int) int { return size + 64 }

// FileTarget names a file. Calls have root's access, and what they create belongs to the user.
type FileTarget struct {
	// Path starts in the default working directory if it is relative.
	Path string `json:"path"`
	// User is the default user if it is empty.
	User string `json:"user,omitempty"`
	// FromHome starts relative paths in the user's home instead, for which a leading ~ may also stand.
	FromHome bool `json:"from_home,omitempty"`
	// Journal is a file that gets a line for each folder that the call makes, its own included.
	Journal string `json:"journal,omitempty"`
}

// MaxListEntries is the most entries that one List returns.
const MaxListEntries = 10000
