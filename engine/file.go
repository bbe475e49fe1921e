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

// FileSession opens a sandbox's files on the data plane. The URL is relative to it.
type FileSession struct {
	SessionID SessionID `json:"session_id"`
	SandboxID SandboxID `json:"sandbox_id"`
	URL       string    `json:"url"`
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}
