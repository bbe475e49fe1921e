package tree

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

const openFolder = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// folder is an open folder on the way from the root to the cursor.
type folder struct {
	fd int
	// path is absolute in the image, and has no links in it.
	path, name string
	// modified is the time that the folder is given when the cursor leaves it.
	modified     *unix.Timespec
	origin       origin
	fileDefaults fileDefaults
}

// cursor keeps the current folder and those above it open, so that neighbours in an archive cost no look-ups.
// It takes one step at a time and never lets the kernel follow a link, so it cannot leave the root.
type cursor struct {
	stack []*folder
	// at is the name by which the current folder was reached, if that still leads there.
	at string
	// keepTimes restores the modification times of the folders that are written to, so their entries may come in any
	// order.
	keepTimes bool
	// origins is nil unless this is a layer.
	origins map[string]origin
	// leaveErr is the first failure to set a folder's time.
	leaveErr error
}

func openCursor(root string) (*cursor, error) {
	fd, err := unix.Open(root, openFolder&^unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: root, Err: err}
	}
	return &cursor{stack: []*folder{{fd: fd, path: "/"}}}, nil
}

func (c *cursor) close() error {
	c.leave(0)
	return c.leaveErr
}

func (c *cursor) current() *folder { return c.stack[len(c.stack)-1] }

// leave closes all but the first folders.
func (c *cursor) leave(keep int) {
	for len(c.stack) > keep {
		left := c.current()
		c.stack, c.at = c.stack[:len(c.stack)-1], ""
		if left.modified != nil {
			c.leaveErr = cmp.Or(c.leaveErr, writeError(left.path, setTime(left.fd, ".", *left.modified)))
		}
		unix.Close(left.fd)
	}
}

// enter moves to a folder, following links as a chroot would. makeMissing, if not nil, is called for a name in the
// current folder that is no folder or link. It leaves the cursor in the folder that it makes.
func (c *cursor) enter(name string, makeMissing func(name string) error) error {
	if name == c.at {
		return nil
	}
	depth, links := 1, 0
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		switch {
		case part == "" || part == ".":
		case part == "..":
			depth = max(1, depth-1)
		case depth < len(c.stack) && c.stack[depth].name == part:
			depth++
		default:
			c.leave(depth)
			target, err := c.step(part, makeMissing)
			if err != nil {
				return err
			}
			if target == "" {
				depth++
				continue
			}
			if links++; links > maxLinks {
				return unix.ELOOP
			}
			if path.IsAbs(target) {
				depth = 1
			}
			rest = target + "/" + rest
		}
	}
	c.leave(depth)
	c.at = name
	return nil
}

// step moves into a child, or else returns where it points.
func (c *cursor) step(name string, makeMissing func(string) error) (target string, err error) {
	err = c.push(name)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		var buffer [unix.PathMax]byte
		if n, err := unix.Readlinkat(c.current().fd, name, buffer[:]); err == nil {
			return string(buffer[:n]), nil
		}
	}
	if isMissing(err) && makeMissing != nil {
		err = makeMissing(name)
	}
	return "", err
}

// push moves into a child that is a folder.
func (c *cursor) push(name string) error {
	parent := c.current()
	child := &folder{name: name, path: path.Join(parent.path, name)}
	if len(child.path) >= unix.PathMax {
		return unix.ENAMETOOLONG
	}
	var err error
	if child.fd, err = unix.Openat(parent.fd, name, openFolder, 0); err != nil {
		return err
	}
	if child.origin = parent.origin; child.origin != fresh {
		child.origin = c.origins[child.path]
	}
	c.stack, c.at = append(c.stack, child), ""
	return nil
}

// prepare saves the current folder's modification time. Call it before each change to the folder's entries.
func (c *cursor) prepare() error {
	here := c.current()
	if !c.keepTimes || here.modified != nil {
		return nil
	}
	var status unix.Stat_t
	if err := unix.Fstat(here.fd, &status); err != nil {
		return err
	}
	here.modified = &status.Mtim
	return nil
}

// remove removes a name in the current folder, with all that is below it.
func (c *cursor) remove(name string) error {
	if err := c.prepare(); err != nil {
		return err
	}
	// The way here may have led through what is removed.
	c.at = ""
	err := unix.Unlinkat(c.current().fd, name, 0)
	if errors.Is(err, unix.EISDIR) {
		if err := c.inside(name, c.remove); err != nil {
			return err
		}
		err = unix.Unlinkat(c.current().fd, name, unix.AT_REMOVEDIR)
	}
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

// inside calls visit for each name in a child, with the cursor in that child.
func (c *cursor) inside(name string, visit func(name string) error) error {
	defer c.leave(len(c.stack))
	if err := c.push(name); err != nil {
		return err
	}
	return c.eachName(visit)
}

func (c *cursor) eachName(visit func(name string) error) error {
	fd := c.current().fd
	if _, err := unix.Seek(fd, 0, 0); err != nil {
		return err
	}
	for buffer := make([]byte, 16<<10); ; {
		n, err := unix.ReadDirent(fd, buffer)
		if err != nil || n == 0 {
			return err
		}
		_, _, names := unix.ParseDirent(buffer[:n], -1, nil)
		for _, name := range names {
			if err := visit(name); err != nil {
				return err
			}
		}
	}
}

func setTime(parent int, name string, modified unix.Timespec) error {
	return unix.UtimesNanoAt(parent, name, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}
