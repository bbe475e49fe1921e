package firecracker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"example.com/space/engine/internal/worker/vmm"
)

// client speaks the part of Firecracker's API that the driver needs. Paths in requests are inside the jail.
type client struct {
	transport *http.Transport
	features  *features
}

var errRefused = errors.New("was refused by Firecracker")

// maxFromVMM bounds a reply: a guest may have taken over the VMM.
const maxFromVMM = 16 << 10

func newClient(socket string, features *features) client {
	return client{features: features, transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return vmm.DialSocket(ctx, socket) },
		// Calls are rare, so an idle VM holds no connection and a client needs no closing.
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxFromVMM,
	}}
}

// request is the JSON body of a call. Its route method gives the HTTP method and path.
type request interface {
	route() (method, path string)
}

type machineConfig struct {
	VCPUs           int  `json:"vcpu_count"`
	MemoryMiB       int  `json:"mem_size_mib"`
	TrackDirtyPages bool `json:"track_dirty_pages"`
}

// cpuTemplate changes what the host's CPU offers to a guest that is about to boot.
type cpuTemplate struct {
	CPUID []cpuidModifier `json:"cpuid_modifiers"`
}

type cpuidModifier struct {
	Leaf      string             `json:"leaf"`
	Subleaf   string             `json:"subleaf"`
	Flags     int                `json:"flags"`
	Registers []registerModifier `json:"modifiers"`
}

type registerModifier struct {
	Register string `json:"register"`
	// Bitmap is "0b" and the bits from the highest on: 0 clears one, 1 sets it, and x leaves it.
	Bitmap string `json:"bitmap"`
}

type bootSource struct {
	Kernel    string `json:"kernel_image_path"`
	Initramfs string `json:"initrd_path"`
	Args      string `json:"boot_args"`
}

type cacheType string

// cacheWriteback passes the guest's flushes on, which Firecracker's default does not.
const cacheWriteback cacheType = "Writeback"

type drive struct {
	ID       string    `json:"drive_id"`
	Path     string    `json:"path_on_host"`
	Cache    cacheType `json:"cache_type,omitempty"`
	ReadOnly bool      `json:"is_read_only"`
	// Root is required, and stays false: it would add root= to the kernel's command line.
	Root    bool         `json:"is_root_device"`
	Limits  *rateLimiter `json:"rate_limiter,omitempty"`
	Discard bool         `json:"discard,omitempty"`
}

type rateLimiter struct {
	Bytes tokenBucket `json:"bandwidth"`
	Ops   tokenBucket `json:"ops"`
}

type tokenBucket struct {
	Size               int64 `json:"size"`
	RefillMilliseconds int64 `json:"refill_time"`
}

// balloon is never inflated: the guest only reports its free pages to it.
type balloon struct {
	MiB               int  `json:"amount_mib"`
	DeflateOnOOM      bool `json:"deflate_on_oom"`
	FreePageReporting bool `json:"free_page_reporting"`
}

// driveUpdate makes Firecracker open the path again, and tell the guest its size.
type driveUpdate struct {
	ID   string `json:"drive_id"`
	Path string `json:"path_on_host"`
}

type networkInterface struct {
	ID       string `json:"iface_id"`
	Tap      string `json:"host_dev_name"`
	GuestMAC string `json:"guest_mac"`
}

type actionType string

const instanceStart actionType = "InstanceStart"

type action struct {
	Type actionType `json:"action_type"`
}

type runState string

const (
	paused  runState = "Paused"
	resumed runState = "Resumed"
)

type stateChange struct {
	State runState `json:"state"`
}

type snapshotType string

const (
	fullSnapshot snapshotType = "Full"
	// diffSnapshot writes in place the pages that changed since the last snapshot, load or boot.
	diffSnapshot snapshotType = "Diff"
)

type snapshotCreate struct {
	Type   snapshotType `json:"snapshot_type"`
	State  string       `json:"snapshot_path"`
	Memory string       `json:"mem_file_path"`
	Sync   *bool        `json:"sync_snapshot_files,omitempty"`
}

type backendType string

const fileBackend backendType = "File"

type memoryBackend struct {
	Type backendType `json:"backend_type"`
	Path string      `json:"backend_path"`
}

type snapshotLoad struct {
	State           string        `json:"snapshot_path"`
	Memory          memoryBackend `json:"mem_backend"`
	TrackDirtyPages bool          `json:"track_dirty_pages"`
	Resume          bool          `json:"resume_vm"`
}

func (machineConfig) route() (string, string) { return http.MethodPut, "/machine-config" }
func (cpuTemplate) route() (string, string)   { return http.MethodPut, "/cpu-config" }
func (balloon) route() (string, string)       { return http.MethodPut, "/balloon" }
func (bootSource) route() (string, string)    { return http.MethodPut, "/boot-source" }
func (d drive) route() (string, string)       { return http.MethodPut, "/drives/" + d.ID }
func (d driveUpdate) route() (string, string) { return http.MethodPatch, "/drives/" + d.ID }
func (n networkInterface) route() (string, string) {
	return http.MethodPut, "/network-interfaces/" + n.ID
}
func (action) route() (string, string)         { return http.MethodPut, "/actions" }
func (stateChange) route() (string, string)    { return http.MethodPatch, "/vm" }
func (snapshotCreate) route() (string, string) { return http.MethodPut, "/snapshot/create" }
func (snapshotLoad) route() (string, string)   { return http.MethodPut, "/snapshot/load" }

// send makes the calls in order, up to the first that fails.
func (c client) send(ctx context.Context, requests ...request) error {
	for _, body := range requests {
		if err := c.features.call(ctx, c, body); err != nil {
			return err
		}
	}
	return nil
}

func (c client) call(ctx context.Context, body request) error {
	method, path := body.route()
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	call, err := http.NewRequestWithContext(ctx, method, "http://localhost"+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	call.Header.Set("Content-Type", "application/json")
	reply, err := c.transport.RoundTrip(call)
	if err != nil {
		return fmt.Errorf("no answer from Firecracker to %s %s: %w", method, path, err)
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusNoContent {
		return nil
	}
	var fault struct {
		Message string `json:"fault_message"`
	}
	if json.NewDecoder(io.LimitReader(reply.Body, maxFromVMM)).Decode(&fault) != nil || fault.Message == "" {
		fault.Message = reply.Status
	}
	return fmt.Errorf("%s %s %w: %q", method, path, errRefused, fault.Message)
}
