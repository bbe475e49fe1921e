package engine

import (
	"path"
	"slices"
	"strings"
	"time"
)

// VolumeID starts with "vol_".
type VolumeID string

// VolumeIDPrefix starts every VolumeID.
const VolumeIDPrefix = "vol_"

// NewVolumeID returns a fresh id.
func NewVolumeID() VolumeID { return newID[VolumeID](VolumeIDPrefix) }

// ParseVolumeID checks the form of an id and returns it in lower case.
func ParseVolumeID(text string) (VolumeID, error) {
	return parseID[VolumeID]("volume", VolumeIDPrefix, text)
}

// The bounds of volumes.
const (
	DefaultVolumeMiB = 10 * 1024
	MinVolumeMiB     = 64
	MaxVolumeMounts  = 8
)

// Volume is a named disk that outlives sandboxes. It is attached to at most one sandbox at a time.
type Volume struct {
	ID         VolumeID   `json:"id"`
	Name       string     `json:"name"`
	SizeMiB    int        `json:"size_mib"`
	AttachedTo *SandboxID `json:"attached_to"`
	Worker     WorkerID   `json:"worker,omitempty" doc:"Absent before the volume's first use, and while the volume is in the shared store."`
	CreatedAt  time.Time  `json:"created_at"`
}

// CreateVolume asks for an empty volume.
type CreateVolume struct {
	Name    string `json:"name"`
	SizeMiB int    `json:"size_mib,omitempty" doc:"The volume's size (default 10 GiB). Only written data takes disk space."`
}

// Validate reports the first invalid value.
func (c CreateVolume) Validate() error {
	switch {
	case c.Name == "":
		return Errorf(CodeInvalidRequest, "a volume needs a name")
	case c.SizeMiB != 0 && (c.SizeMiB < MinVolumeMiB || c.SizeMiB > MaxDiskMiB):
		return Errorf(CodeInvalidRequest, "a volume of %d MiB is out of range: ask for %d to %d MiB", c.SizeMiB, MinVolumeMiB, MaxDiskMiB)
	}
	return validateName("volume", VolumeIDPrefix, c.Name)
}

// VolumeMount says where a volume is mounted in a sandbox.
type VolumeMount struct {
	Volume string `json:"volume" doc:"The volume's name."`
	Path   string `json:"path"`
}

func validateMounts(mounts []VolumeMount) error {
	if len(mounts) > MaxVolumeMounts {
		return Errorf(CodeInvalidRequest, "%d volumes are too many: the limit is %d", len(mounts), MaxVolumeMounts)
	}
	within := func(inner, outer string) bool { return strings.HasPrefix(path.Clean(inner)+"/", path.Clean(outer)+"/") }
	for i, mount := range mounts {
		reserved := slices.ContainsFunc([]string{"/proc", "/sys", "/dev", "/run/space"}, func(dir string) bool { return within(mount.Path, dir) })
		if !path.IsAbs(mount.Path) || path.Clean(mount.Path) == "/" || strings.ContainsRune(mount.Path, 0) || reserved {
			return Errorf(CodeInvalidRequest, "a volume cannot be mounted at %.200q: give an absolute path, such as /data", mount.Path)
		}
		for _, earlier := range mounts[:i] {
			if earlier.Volume == mount.Volume || within(mount.Path, earlier.Path) || within(earlier.Path, mount.Path) {
				return Errorf(CodeInvalidRequest, "the mounts at %.200q and %.200q overlap: give each volume once, in a folder of its own",
					earlier.Path, mount.Path)
			}
		}
	}
	return nil
}
