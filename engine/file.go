package engine

import "time"

// FileType is the kind of a directory entry.
type FileType string

// The kinds of file.
const (
	FileRegular   FileType = "file"
	FileDirectory FileType = "directory"
	FileSymlink   FileType = "symlink"
	FileOther     FileType = "other"
)

// FileInfo describes a file in a sandbox. Its text comes from the guest: escape it before showing it.
type FileInfo struct {
	Name       string    `json:"name"`
	Path       string    `json:"path"`
	Type       FileType  `json:"type"`
	Size       int64     `json:"size"`
	Mode       uint32    `json:"mode" doc:"Permission bits, as in chmod."`
	UID        uint32    `json:"uid"`
	GID        uint32    `json:"gid"`
	Owner      string    `json:"owner"`
	Group      string    `json:"group"`
	ModifiedAt time.Time `json:"modified_at"`
	LinkTarget string    `json:"link_target,omitempty"`
}

// FileSession gives access to a sandbox's files. Its URL is relative to the data plane's.
type FileSession struct {
	SessionID SessionID `json:"session_id"`
	SandboxID SandboxID `json:"sandbox_id"`
	URL       string    `json:"url"`
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
	Workdir   string    `json:"workdir,omitempty" doc:"The folder that the sandbox's workdir annotation names. A client prefixes relative paths with it."`
}

// FileEventType is what happened to a file.
type FileEventType string

// The kinds of event. A rename is FileRenamed for the old name and FileCreated for the new one.
const (
	FileCreated FileEventType = "create"
	FileWritten FileEventType = "write"
	FileRemoved FileEventType = "remove"
	FileRenamed FileEventType = "rename"
	// FileAltered is a change of mode, owner, times or extended attributes.
	FileAltered FileEventType = "attributes"
)

// FileEvent is a change in a watched folder. Its name comes from the guest: escape it before showing it.
type FileEvent struct {
	Type FileEventType `json:"type"`
	Name string        `json:"name" doc:"The path relative to the watched folder. A dot means that folder itself."`
}
