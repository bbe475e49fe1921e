package engine

// BackupSummaryFile is the last entry of a backup's tar, and holds a BackupSummary.
const BackupSummaryFile = "summary.json"

// BackupSummary counts what a backup has.
type BackupSummary struct {
	Templates int `json:"templates"`
	Snapshots int `json:"snapshots"`
	Sandboxes int `json:"sandboxes"`
	Volumes   int `json:"volumes"`
	Secrets   int `json:"secrets"`
	// LeftOut names each sandbox, snapshot or volume that could not be read, with the cause.
	LeftOut []string `json:"left_out,omitempty" doc:"What could not be read, and why."`
	// Error is set if the backup ended early. It cannot be restored then.
	Error string `json:"error,omitempty"`
}
