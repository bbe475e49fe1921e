package tarfs

import (
	"archive/tar"
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
)

const folderFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC

type openFolder struct {
	name string
	fd   int
	// linked says that its name is a link, which was followed.
	linked bool
}

// folder is one that the archive has made or described.
type folder struct {
	made, described bool
	// These are set last, since the mode may forbid writing, and writing changes the times.
	mode       uint32
	times      times
	defaultACL string
}

func (u *unpacker) made(name string) bool { return u.folders[name] != nil && u.folders[name].made }

// enter opens a folder one name at a time, and makes what is missing.
func (u *unpacker) enter(name string) (openFolder, error) {
	for {
		here := u.open[len(u.open)-1]
		rest, below := strings.CutPrefix(name, here.name+"/")
		switch {
		case here.name == name:
			return here, nil
		case !below && here.name != ".":
			_ = unix.Close(here.fd)
			u.open = u.open[:len(u.open)-1]
		default:
			base, _, _ := strings.Cut(rest, "/")
			next, err := u.step(here, base)
			if err != nil {
				return openFolder{}, err
			}
			u.open = append(u.open, next)
		}
	}
}

func (u *unpacker) step(here openFolder, base string) (next openFolder, err error) {
	next.name = path.Join(here.name, base)
	next.fd, err = unix.Openat(here.fd, base, folderFlags|unix.O_NOFOLLOW, 0)
	if errors.Is(err, unix.ENOENT) {
		if err = u.makeFolder(here.fd, next.name); err == nil {
			next.fd, err = unix.Openat(here.fd, base, folderFlags|unix.O_NOFOLLOW, 0)
		}
	}
	if !errors.Is(err, unix.ENOTDIR) {
		return next, u.blame(next.name, err)
	}
	if u.links[next.name] {
		return next, u.throughLink(next.name)
	}
	if u.Trusted {
		if next.fd, err = unix.Openat(here.fd, base, folderFlags, 0); err == nil {
			next.linked = true
			return next, nil
		}
	}
	return next, engine.Errorf(engine.CodeConflict, "%s is a file or a link, where a folder is needed: move it away", u.path(next.name))
}

func (u *unpacker) throughLink(name string) error {
	return engine.Errorf(engine.CodeInvalidRequest, "the archive leads through %s, which is a link that it made itself", u.path(name))
}

func (u *unpacker) makeFolder(parent int, name string) error {
	if u.folders[name] == nil {
		if err := u.takeName(name); err != nil {
			return err
		}
		u.folders[name] = &folder{}
	}
	if err := unix.Mkdirat(parent, path.Base(name), 0o755); errors.Is(err, unix.EEXIST) {
		return nil // another program was quicker
	} else if err != nil {
		return err
	}
	u.folders[name].made = true
	return u.give(parent, path.Base(name))
}

func (u *unpacker) addFolder(name string, header *tar.Header) error {
	if name == "." {
		return nil
	}
	wanted := cmp.Or(u.folders[name], &folder{})
	u.folders[name] = wanted
	opened, err := u.enter(name)
	if err != nil || !wanted.made && (!u.Preserve || opened.linked) {
		return err
	}
	wanted.mode, wanted.times = u.mode(name, header), timesOf(header)
	if err = u.checkOwner(opened, wanted); err == nil {
		err = unix.Fchmodat(u.open[len(u.open)-2].fd, path.Base(name), wanted.mode|0o700, 0)
	}
	if errors.Is(err, unix.EPERM) && !wanted.made {
		u.Report.notef(u.path(name), "left out the mode, times and attributes of this folder, which belongs to another user")
		return nil
	} else if err != nil {
		return err
	}
	xattrs := u.xattrs(name, header)
	wanted.described, wanted.defaultACL = true, xattrs[defaultACL]
	delete(xattrs, defaultACL)
	u.setXattrs(name, xattrs, onPath(u.path(name)))
	return nil
}

// checkOwner fails as chmod would for the owner, on whose behalf root is unpacking.
func (u *unpacker) checkOwner(opened openFolder, wanted *folder) error {
	if wanted.made || u.Owner == nil || u.Owner.UID == 0 {
		return nil
	}
	var status unix.Stat_t
	if err := unix.Fstat(opened.fd, &status); err != nil || status.Uid == u.Owner.UID {
		return err
	}
	return unix.EPERM
}

func (u *unpacker) finishFolders() (first error) {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(u.folders))) { // children before their parents
		if wanted := u.folders[name]; wanted.described {
			first = cmp.Or(first, u.blame(name, u.finishFolder(name, wanted)))
		}
	}
	return first
}

func (u *unpacker) finishFolder(name string, wanted *folder) error {
	parent, err := u.enter(path.Dir(name))
	if err != nil {
		return err
	}
	if wanted.defaultACL != "" {
		u.setXattrs(name, map[string]string{defaultACL: wanted.defaultACL}, onPath(u.path(name)))
	}
	if wanted.mode&0o700 != 0o700 {
		if err := unix.Fchmodat(parent.fd, path.Base(name), wanted.mode, 0); err != nil {
			return err
		}
	}
	return wanted.times.set(parent.fd, path.Base(name))
}

func (u *unpacker) closeFolders() {
	for _, opened := range u.open {
		_ = unix.Close(opened.fd)
	}
}
