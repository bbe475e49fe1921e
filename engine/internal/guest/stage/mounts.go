package stage

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/tree"
)

// Mount adds one of a RUN's own mounts to the step.
func (s *Stage) Mount(m guestapi.Mount, packed io.Reader) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var (
		source string
		err    error
	)
	switch m.Kind {
	case guestapi.MountTmpfs:
		return s.step.mount(tmpfs(m))
	case guestapi.MountCache:
		source, err = s.cache(m)
	case guestapi.MountDrive:
		source, err = s.fromDrive(m)
	case guestapi.MountFiles:
		source, err = unpack(m, packed)
	case guestapi.MountMemory:
		source, err = s.step.inMemory(m, packed)
	default:
		err = fmt.Errorf("%.40q is no kind of mount", m.Kind)
	}
	if err != nil {
		return err
	}
	return s.step.bind(source, m.Target, m.ReadOnly)
}

// Listen mounts a socket, which lasts for the step.
func (s *Stage) Listen(m guestapi.Mount) (net.Listener, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	path := filepath.Join(scratchDir, rand.Text())
	socket, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	s.step.undo = append(s.step.undo, socket.Close)
	return socket, errors.Join(give(path, m), s.step.bind(path, m.Target, false))
}

func (s *step) inMemory(m guestapi.Mount, content io.Reader) (string, error) {
	dir, err := os.MkdirTemp(scratchDir, "")
	if err != nil {
		return "", err
	}
	if err := s.attach(mount{source: "tmpfs", kind: "tmpfs"}, dir); err != nil {
		return "", err
	}
	file := filepath.Join(dir, "file")
	data, err := io.ReadAll(content)
	return file, errors.Join(err, os.WriteFile(file, data, 0o400), give(file, m))
}

func tmpfs(m guestapi.Mount) mount {
	made := mount{source: "tmpfs", target: m.Target, kind: "tmpfs", flags: unix.MS_NOSUID}
	if m.SizeBytes > 0 {
		made.options = fmt.Sprintf("size=%d", m.SizeBytes)
	}
	if m.ReadOnly {
		made.flags |= unix.MS_RDONLY
	}
	return made
}

func (s *Stage) cache(m guestapi.Mount) (dir string, err error) {
	if dir = cachesDir; m.Drive != guestapi.StageDrive {
		if dir, err = s.mountDrive(m.Drive, true); err != nil {
			return "", err
		}
		s.step.caches = append(s.step.caches, dir)
	}
	// As in BuildKit, another owner or mode is another cache.
	dir = filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%d:%d:%o:%s", m.UID, m.GID, m.Mode, m.Cache))))
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	if m.Seed != guestapi.StageDrive {
		image, err := s.mountDrive(m.Seed, false)
		if err == nil {
			err = CopyTree(image, dir, tree.Copy{Sources: []string{m.Source}, Dest: "/"})
		}
		if err != nil {
			return "", errors.Join(err, os.RemoveAll(dir))
		}
	}
	return dir, give(dir, m)
}

// fromDrive puts an overlay over the image for a writable mount, so that writes land in the step's scratch.
func (s *Stage) fromDrive(m guestapi.Mount) (string, error) {
	image, err := s.mountDrive(m.Drive, false)
	if err == nil && !m.ReadOnly {
		image, err = s.step.overlay(image)
	}
	if err != nil {
		return "", err
	}
	source, err := securejoin.SecureJoin(image, m.Source)
	if _, missing := os.Stat(source); err == nil && missing != nil {
		return "", fmt.Errorf("the image that is mounted has no %s: check the mount's source", m.Source)
	}
	return source, err
}

func (s *step) overlay(lower string) (string, error) {
	dir, err := os.MkdirTemp(scratchDir, "")
	if err != nil {
		return "", err
	}
	upper, work, merged := dir+"/upper", dir+"/work", dir+"/merged"
	if err := errors.Join(os.Mkdir(upper, 0o755), os.Mkdir(work, 0o755), os.Mkdir(merged, 0o755)); err != nil {
		return "", err
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", lower, upper, work)
	return merged, s.attach(mount{source: "overlay", kind: "overlay", options: options}, merged)
}

func unpack(m guestapi.Mount, packed io.Reader) (string, error) {
	dir, err := os.MkdirTemp(scratchDir, "")
	if err != nil {
		return "", err
	}
	if err := tree.Place(dir, m.Copy, packed); err != nil {
		return "", err
	}
	content := filepath.Join(dir, guestapi.MountedFiles)
	info, err := os.Lstat(content)
	if err != nil {
		return "", err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return "", errors.New("the mount's source is neither a file nor a folder")
	}
	m.Mode = cmp.Or(m.Mode, uint32(info.Mode().Perm()))
	return content, give(content, m)
}

func give(path string, m guestapi.Mount) error {
	if err := os.Chown(path, m.UID, m.GID); err != nil || m.Mode == 0 {
		return err
	}
	return unix.Chmod(path, m.Mode)
}
