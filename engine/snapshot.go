package engine

import (
	"cmp"
	"time"
)

// SnapshotID starts with "snap_".
type SnapshotID string

// SnapshotIDPrefix starts every SnapshotID.
const SnapshotIDPrefix = "snap_"

// NewSnapshotID returns a fresh id.
func NewSnapshotID() SnapshotID { return newID[SnapshotID](SnapshotIDPrefix) }

// ParseSnapshotID checks the form of an id and returns it in lower case.
func ParseSnapshotID(text string) (SnapshotID, error) {
	return parseID[SnapshotID]("snapshot", SnapshotIDPrefix, text)
}

// SnapshotState is whether a snapshot can be used. A snapshot that fails is deleted, so there is no failed state.
type SnapshotState string

// The states of a snapshot.
const (
	SnapshotCreating SnapshotState = "creating"
	SnapshotReady    SnapshotState = "ready"
)

// Snapshot is a sandbox's memory and disk at one moment. It outlives the sandbox.
type Snapshot struct {
	ID             SnapshotID    `json:"id"`
	Name           *string       `json:"name"`
	State          SnapshotState `json:"state"`
	SandboxID      SandboxID     `json:"sandbox_id"`
	Template       string        `json:"template"`
	TemplateDigest Digest        `json:"template_digest"`
	Resources      Resources     `json:"resources"`
	Bytes          int64         `json:"bytes" doc:"The size of the data that differs from the template."`
	CreatedAt      time.Time     `json:"created_at"`
	Checkpoint     *Checkpoint   `json:"checkpoint,omitempty"`
	DiskOnly       bool          `json:"disk_only,omitempty"`
}

// CreateSnapshot asks for a snapshot of a sandbox, which stays in the state that it is in.
type CreateSnapshot struct {
	Name       string      `json:"name,omitempty" doc:"Unique in the organization."`
	Checkpoint *Checkpoint `json:"checkpoint,omitempty" doc:"Makes it a checkpoint, which has no name."`
	DiskOnly   bool        `json:"disk_only,omitempty" doc:"A sandbox that starts from it boots, with none of its processes. It takes no less space."`
}

// Validate reports the first invalid value.
func (c CreateSnapshot) Validate() error {
	if c.Name != "" && c.Checkpoint != nil {
		return Errorf(CodeInvalidRequest, "a checkpoint has no name: leave out one of them")
	}
	return cmp.Or(validateName("snapshot", SnapshotIDPrefix, c.Name), c.Checkpoint.validate())
}

// SnapshotRef is the reply to a CreateSnapshot.
type SnapshotRef struct {
	OperationRef
	SnapshotID SnapshotID `json:"snapshot_id"`
}

// Rollback asks to put a sandbox back to one of its snapshots. Newer snapshots are kept.
type Rollback struct {
	Snapshot string `json:"snapshot" doc:"A name, an id or a short id."`
}

// PublishSnapshot asks for a template whose sandboxes start from a snapshot.
type PublishSnapshot struct {
	Template string `json:"template" doc:"NAME or NAME:TAG."`
}
