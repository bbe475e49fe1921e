package engine

import "time"

// WorkspaceAnnotation marks a sandbox that has a workspace. After its deletion, such a sandbox can be recovered.
const WorkspaceAnnotation = "workspace"

// RecoveryPeriod is how long a deleted sandbox can be recovered, unless its disk is pruned or the disk space is needed.
const RecoveryPeriod = 24 * time.Hour

// DeletedSandbox is a deleted sandbox that can be recovered.
type DeletedSandbox struct {
	ID          SandboxID   `json:"id"`
	Name        *string     `json:"name"`
	Template    string      `json:"template"`
	Resources   Resources   `json:"resources"`
	Metadata    Metadata    `json:"metadata"`
	Annotations Annotations `json:"annotations"`
	CreatedBy   UserName    `json:"created_by"`
	DeletedAt   time.Time   `json:"deleted_at"`
	ExpiresAt   time.Time   `json:"expires_at"`
}

// Recover asks for a new sandbox with a deleted one's disk and settings.
type Recover struct {
	Name string `json:"name,omitempty" doc:"The default is the deleted sandbox's name."`
}

// Validate reports an invalid name.
func (r Recover) Validate() error {
	return CreateSandbox{Template: DefaultTemplate, Name: r.Name}.Validate()
}
