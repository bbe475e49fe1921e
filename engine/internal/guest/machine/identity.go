package machine

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// identityDir is on a tmpfs.
const identityDir = "/run/space"

// identity is what tells a guest from the other clones of its snapshot.
type identity struct {
	random *os.File
	// machineID is mounted over the one in /etc.
	machineID *os.File
	name      string
	hasDisk   bool
}

func newIdentity() (*identity, error) {
	if err := os.MkdirAll(identityDir, 0o755); err != nil {
		return nil, err
	}
	random, err := os.OpenFile("/dev/urandom", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	machineID, err := os.OpenFile(identityDir+"/machine-id", os.O_RDWR|os.O_CREATE, 0o644)
	return &identity{random: random, machineID: machineID}, err
}

// prepareDisk is called once the root disk is mounted.
func (i *identity) prepareDisk() error {
	const target = "/etc/machine-id"
	i.name, i.hasDisk = "", true
	return errors.Join(os.MkdirAll("/etc", 0o755), prepareNameFiles(), makeRegular(target),
		unix.Mount(i.machineID.Name(), target, "", unix.MS_BIND, ""))
}

func (i *identity) setMachineID(id string) error {
	if id == "" {
		return nil
	}
	return rewrite(i.machineID, id+"\n")
}

// reseed forces the generator to take the entropy in now. Left alone, clones would repeat each other for up to a minute.
func (i *identity) reseed(entropy []byte) error {
	if len(entropy) == 0 {
		return nil
	}
	var pool struct {
		bits, size int32
		data       [512]byte
	}
	pool.size = int32(copy(pool.data[:], entropy))
	pool.bits = 8 * pool.size
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, i.random.Fd(), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&pool))); errno != 0 {
		return errno
	}
	return unix.IoctlSetInt(int(i.random.Fd()), unix.RNDRESEEDCRNG, 0)
}

// rename does nothing for the empty name.
func (i *identity) rename(name string) (err error) {
	const maxHostname = 64
	if name == "" || name == i.name {
		return nil
	}
	if i.name = name; i.hasDisk {
		name, err = recordHostname(name)
	}
	return errors.Join(err, unix.Sethostname([]byte(name[:min(len(name), maxHostname)])))
}

func rewrite(file *os.File, content string) error {
	if _, err := file.WriteAt([]byte(content), 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(content)))
}
