package machine

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

const (
	// identityDir is on a tmpfs. Its files are mounted over those in /etc, so that a create writes nothing to the disk.
	identityDir  = "/run/space"
	bootHostname = "sandbox"
	localHosts   = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n"
)

// identity holds open all that an activation writes to.
type identity struct {
	random                     *os.File
	hostname, hosts, machineID *os.File
	name                       string
	env                        map[string]string
}

func newIdentity() (*identity, error) {
	if err := os.MkdirAll(identityDir, 0o755); err != nil {
		return nil, err
	}
	var failures []error
	open := func(path string, flags int) *os.File {
		file, err := os.OpenFile(path, os.O_RDWR|flags, 0o644)
		failures = append(failures, err)
		return file
	}
	i := &identity{
		random:    open("/dev/urandom", 0),
		hostname:  open(identityDir+"/hostname", os.O_CREATE),
		hosts:     open(identityDir+"/hosts", os.O_CREATE),
		machineID: open(identityDir+"/machine-id", os.O_CREATE),
	}
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	return i, os.WriteFile(identityDir+"/resolv.conf", []byte("nameserver "+guestapi.GatewayIP+"\n"), 0o644)
}

// imageHosts returns the entries that the image adds to the usual ones.
func imageHosts() string {
	content, _ := os.ReadFile("/etc/hosts")
	var kept strings.Builder
	for line := range strings.Lines(string(content)) {
		if fields := strings.Fields(line); len(fields) > 1 && !strings.HasPrefix(fields[0], "#") && fields[1] != "localhost" {
			kept.WriteString(strings.Join(fields, " ") + "\n")
		}
	}
	return kept.String()
}

func (i *identity) mount() error {
	failures := []error{rewrite(i.hosts, localHosts+imageHosts()), i.rename(bootHostname), os.MkdirAll("/etc", 0o755)}
	for _, name := range []string{"hostname", "hosts", "machine-id", "resolv.conf"} {
		target := "/etc/" + name
		// An image may have a link here that leads nowhere, such as to systemd's resolv.conf.
		if info, err := os.Lstat(target); err != nil || !info.Mode().IsRegular() {
			_ = os.Remove(target)
			failures = append(failures, os.WriteFile(target, nil, 0o644))
		}
		failures = append(failures, unix.Mount(identityDir+"/"+name, target, "", unix.MS_BIND, ""))
	}
	return errors.Join(failures...)
}

func (i *identity) apply(wanted guestapi.Identity) error {
	if wanted.Hostname != "" && wanted.Hostname != i.name {
		if err := i.rename(wanted.Hostname); err != nil {
			return fmt.Errorf("set the hostname: %w", err)
		}
	}
	if wanted.MachineID == "" {
		return nil
	}
	return rewrite(i.machineID, wanted.MachineID+"\n")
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

// rename changes only its own line of the hosts file, so that the user's lines survive a fork.
func (i *identity) rename(name string) error {
	const maxHostname = 64
	if err := unix.Sethostname([]byte(name[:min(len(name), maxHostname)])); err != nil {
		return err
	}
	hosts, err := io.ReadAll(io.NewSectionReader(i.hosts, 0, math.MaxInt64))
	if err != nil {
		return err
	}
	line := func(name string) string { return "127.0.1.1\t" + name + "\n" }
	updated := line(name) + strings.Replace(string(hosts), line(i.name), "", 1)
	i.name = name
	return errors.Join(rewrite(i.hosts, updated), rewrite(i.hostname, name+"\n"))
}

func rewrite(file *os.File, content string) error {
	if _, err := file.WriteAt([]byte(content), 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(content)))
}
