package home

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/textfile"
)

// RecordFormat is the newest format of Record that this build reads, and the one that it writes.
const RecordFormat = 1

// ErrNoRecord means that the folder is missing, or is not a home.
var ErrNoRecord = errors.New("no installation")

// Record is the saved state of an installation.
type Record struct {
	FormatVersion int         `json:"format_version"`
	Mode          engine.Mode `json:"mode"`
	Token         string      `json:"token"`
	APIURL        string      `json:"api_url,omitempty"`
	DataPlaneURL  string      `json:"data_plane_url,omitempty"`
	E2BURL        string      `json:"e2b_url,omitempty"`
	// CA is the PEM of the listeners' own CA, if they serve TLS themselves.
	CA string `json:"ca,omitempty"`

	VMM      engine.VMMName `json:"vmm,omitempty"`
	Emulated bool           `json:"emulated,omitempty"`
	// VMMPinned is set if the user named the VMM, which disables the fallback to the other.
	VMMPinned bool `json:"vmm_pinned,omitempty"`
	// FirecrackerDir is where the user's own Firecracker was last found.
	FirecrackerDir string `json:"firecracker_dir,omitempty"`
	// Kernel is the user's own guest kernel. Empty means Debian's.
	Kernel string `json:"kernel,omitempty"`
	// MemoryBudgetMiB is the user's own limit on all VMs together, or zero.
	MemoryBudgetMiB int `json:"memory_budget_mib,omitempty"`

	// StockBase is the release of the base template that up last published.
	StockBase engine.Digest `json:"stock_base,omitempty"`
	// StartedInBoot is the host's boot id when the engine was last started. It is empty after a clean stop.
	StartedInBoot string `json:"started_in_boot,omitempty"`

	// ServiceDeclined is set once the user has said no to the systemd unit, which is then not offered again.
	ServiceDeclined bool `json:"service_declined,omitempty"`

	Kind KindRecord `json:"kind,omitzero"`
}

// KindRecord is the saved state of Kind mode.
type KindRecord struct {
	// Runtime is docker or podman, and Socket is Docker's.
	Runtime string `json:"runtime,omitempty"`
	Socket  string `json:"socket,omitempty"`
	// Workers is how many nodes may hold sandboxes.
	Workers int `json:"workers,omitempty"`
	// NodeImage is empty for the default.
	NodeImage string `json:"node_image,omitempty"`
	// Nodes identifies the containers of a fully created cluster, and Topology the settings that it was created with.
	Nodes    string `json:"nodes,omitempty"`
	Topology string `json:"shape,omitempty"`
	// HostAddress is this host's address on the network of those containers.
	HostAddress string `json:"host_address,omitempty"`
	// Deployed identifies the settings that last rolled out in that cluster.
	Deployed string `json:"deployed,omitempty"`
}

// Unused reports whether the home has no engine and never had one, so that any mode can take it.
func (r Record) Unused() bool { return r.StartedInBoot == "" && r.APIURL == "" && r.VMM == "" }

// Connection says how to reach the engine.
func (r Record) Connection() client.Config {
	return client.Config{APIURL: r.APIURL, DataPlaneURL: r.DataPlaneURL, Token: r.Token, CA: r.CA}
}

// Load reads the record.
func (h Home) Load() (Record, error) {
	data, err := os.ReadFile(h.RecordFile())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Record{}, ErrNoRecord
	case errors.Is(err, fs.ErrPermission):
		return Record{}, fmt.Errorf("%s belongs to another user: set SPACE_HOME to a folder of your own", h.Dir)
	case err != nil:
		return Record{}, fmt.Errorf("read the installation: %w: set SPACE_HOME to a folder", err)
	}
	var record Record
	text, err := textfile.Decode(data) // the user may have repaired the file in an editor
	if err == nil {
		err = json.Unmarshal([]byte(text), &record)
	}
	if record.FormatVersion > RecordFormat {
		return Record{}, fmt.Errorf("%s has format %d, and this build reads up to format %d: upgrade space",
			h.RecordFile(), record.FormatVersion, RecordFormat)
	}
	if err == nil && (record.FormatVersion < 1 || record.Mode == "" || record.Token == "") {
		err = errors.New("it needs a format_version, a mode and a token")
	}
	if err != nil {
		return Record{}, fmt.Errorf("%s is damaged (%w): repair it, or set SPACE_HOME to another folder", h.RecordFile(), err)
	}
	return record, nil
}

// Save replaces the record in one step. The caller holds the home's lock.
func (h Home) Save(record Record) error {
	record.FormatVersion = RecordFormat
	if err := h.WritePrivateJSON(h.RecordFile(), record); err != nil {
		return fmt.Errorf("record the installation: %w", err)
	}
	return nil
}
