package files

import (
	"cmp"
	"io/fs"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/guestapi"
)

// metadataPrefix sets a file's metadata apart from its other extended attributes.
const metadataPrefix = "e2b."

type metadata map[string]string

type entryType string

var entryTypes = map[engine.FileType]entryType{
	engine.FileRegular: "FILE_TYPE_FILE", engine.FileDirectory: "FILE_TYPE_DIRECTORY", engine.FileSymlink: "FILE_TYPE_SYMLINK",
}

type entry struct {
	Name          string    `json:"name"`
	Type          entryType `json:"type,omitempty"`
	Path          string    `json:"path"`
	Size          int64     `json:"size,string"`
	Mode          uint32    `json:"mode"`
	Permissions   string    `json:"permissions"`
	Owner         string    `json:"owner"`
	Group         string    `json:"group"`
	ModifiedTime  time.Time `json:"modifiedTime"`
	SymlinkTarget string    `json:"symlinkTarget,omitempty"`
	IsSymlink     bool      `json:"isSymlink,omitempty"`
	Metadata      metadata  `json:"metadata,omitempty"`
}

// entryOf gives a link the type and mode of what it leads to, as E2B does.
func entryOf(file guestapi.FileDetails) entry {
	described := entry{
		Name: file.Name, Type: entryTypes[file.Type], Path: file.Path, Size: file.Size, Mode: file.Mode & uint32(fs.ModePerm),
		Permissions: permissions(file.FileInfo), Owner: file.Owner, Group: file.Group, ModifiedTime: file.ModifiedAt.UTC(),
		SymlinkTarget: file.LinkTarget, IsSymlink: file.Type == engine.FileSymlink, Metadata: metadata{},
	}
	if end := file.Resolved; end != nil {
		described.Type, described.Mode, described.SymlinkTarget = entryTypes[end.Type], end.Mode&uint32(fs.ModePerm), end.Path
	}
	for name, value := range file.Attributes {
		if key, ours := strings.CutPrefix(name, metadataPrefix); ours {
			described.Metadata[key] = value
		}
	}
	return described
}

func permissions(file engine.FileInfo) string {
	mode := fs.FileMode(file.Mode).Perm()
	switch file.Type {
	case engine.FileDirectory:
		mode |= fs.ModeDir
	case engine.FileSymlink:
		mode |= fs.ModeSymlink
	}
	return mode.String()
}

// targetOf starts a relative path where the user's commands start.
func targetOf(path, user string) guestapi.FileTarget {
	return edge.TargetOf(cmp.Or(path, "."), user)
}
