package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guest/account"
	"example.com/space/engine/internal/guest/ext4"
	"example.com/space/engine/internal/guestapi"
)

// volumeFiles is the folder of a volume that the user sees. lost+found stays beside it: fsck insists on having one,
// and initdb and git on having none.
const volumeFiles = "/files"

// volumes holds the top of each mounted volume open, so that it is found whatever the user unmounts or covers.
type volumes map[guestapi.Drive]*os.File

func (v volumes) each(do func(dir string) error) error {
	var failures []error
	for _, top := range v {
		failures = append(failures, do(fmt.Sprintf("/proc/self/fd/%d", top.Fd())))
	}
	return errors.Join(failures...)
}

// MountVolume mounts a drive on a folder, unless it is mounted. A new volume is given to owner.
func (m *Machine) MountVolume(drive guestapi.Drive, dir string, owner account.Account) (err error) {
	if m.volumes[drive] != nil {
		return nil
	}
	const staging = "/dev/.volume"
	if _, err := ext4.AwaitSize("/dev/"+drive.Device(), 0); err != nil {
		return err
	}
	if err := (mount{"/dev/" + drive.Device(), staging, "ext4", unix.MS_NOATIME, "discard,noinit_itable"}).apply(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unix.Unmount(staging, unix.MNT_DETACH), os.Remove(staging)) }()
	if err = os.Mkdir(staging+volumeFiles, 0o755); err == nil {
		err = os.Chown(staging+volumeFiles, int(owner.UID), int(owner.GID))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	top, err := os.Open(staging)
	if err != nil {
		return err
	}
	if err := unix.Mount(staging+volumeFiles, dir, "", unix.MS_BIND, ""); err != nil {
		return errors.Join(err, top.Close())
	}
	m.volumes[drive] = top
	return nil
}
