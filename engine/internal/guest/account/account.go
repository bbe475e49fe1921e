// Package account looks up an image's users and groups. It reads the files each time, since they can change.
package account

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/passwd"
)

// Account is who a process runs as, or who owns a new file.
type Account struct {
	// Name is empty for a uid that the image does not list.
	Name     string
	UID, GID uint32
	Groups   []uint32
	Home     string
	Shell    string
}

// MayExecute reports whether a file's mode lets the account execute it, or enter it.
func (a Account) MayExecute(mode fs.FileMode, uid, gid uint32) bool {
	switch {
	case a.UID == 0:
		return mode.IsDir() || mode&0o111 != 0
	case a.UID == uid:
		return mode&0o100 != 0
	case slices.Contains(a.Groups, gid):
		return mode&0o010 != 0
	default:
		return mode&0o001 != 0
	}
}

// Defaults are the template's user and working folder, for calls that set neither.
type Defaults struct {
	User    string
	Workdir string
}

// Database is the folder that holds passwd and group. Either may be missing.
type Database string

// Lookup finds a name or uid, with an optional :group. Empty means root.
// As in Docker, numbers need not be listed, and naming a group leaves out the supplementary ones.
func (d Database) Lookup(spec string) (Account, error) {
	now := d.read()
	if account, found := recent.find(spec, now); found {
		return account, nil
	}
	account, err := now.lookup(spec)
	if err == nil {
		recent.remember(spec, now, account)
	}
	return account, err
}

// files is the content of a Database at one moment.
type files struct{ passwd, group []byte }

func (f files) lookup(spec string) (Account, error) {
	user, group, _ := strings.Cut(spec, ":")
	account, err := f.findUser(cmp.Or(user, "0"))
	if err != nil {
		return Account{}, err
	}
	if group != "" {
		account.GID, err = f.findGroup(group)
		account.Groups = []uint32{account.GID}
		return account, err
	}
	account.Groups = []uint32{account.GID}
	passwd.EachGroup(f.group, func(group passwd.Group) {
		gid := uint32(group.Gid)
		if account.Name != "" && slices.Contains(group.List, account.Name) && !slices.Contains(account.Groups, gid) {
			account.Groups = append(account.Groups, gid)
		}
	})
	return account, nil
}

func (f files) findUser(nameOrID string) (Account, error) {
	const defaultShell = "/bin/sh"
	if user, found := passwd.FindUser(f.passwd, nameOrID); found {
		if user.Gid == passwd.NoID {
			return Account{}, engine.Errorf(engine.CodeInvalidRequest, "user %q has no valid group in the sandbox's /etc/passwd", nameOrID)
		}
		return Account{
			Name: user.Name, UID: uint32(user.Uid), GID: uint32(user.Gid),
			Home: cmp.Or(user.Home, "/"), Shell: cmp.Or(user.Shell, defaultShell),
		}, nil
	}
	if nameOrID == "root" || nameOrID == "0" {
		return Account{Name: "root", Home: "/root", Shell: defaultShell}, nil
	}
	if uid, numeric := passwd.ParseID(nameOrID); numeric {
		return Account{UID: uint32(uid), Home: "/", Shell: defaultShell}, nil
	}
	return Account{}, engine.Errorf(engine.CodeInvalidRequest,
		"no user %.80q in the sandbox's /etc/passwd: name one that exists, or give a uid", nameOrID).WithReason(engine.ReasonNoUser)
}

func (f files) findGroup(nameOrID string) (uint32, error) {
	if gid, numeric := passwd.ParseID(nameOrID); numeric {
		return uint32(gid), nil
	}
	if group, found := passwd.FindGroup(f.group, nameOrID); found || nameOrID == "root" {
		return uint32(group.Gid), nil
	}
	return 0, engine.Errorf(engine.CodeInvalidRequest,
		"no group %.80q in the sandbox's /etc/group: name one that exists, or give a gid", nameOrID)
}

// Names maps uids and gids to the names that they had when the files were read.
type Names struct {
	users, groups map[int]string
}

// Names reads both files. If several entries have the same id, the first one names it.
func (d Database) Names() Names {
	f := d.read()
	n := Names{users: map[int]string{}, groups: map[int]string{}}
	passwd.EachUser(f.passwd, func(user passwd.User) { n.users[user.Uid] = cmp.Or(n.users[user.Uid], user.Name) })
	passwd.EachGroup(f.group, func(group passwd.Group) { n.groups[group.Gid] = cmp.Or(n.groups[group.Gid], group.Name) })
	return n
}

// User returns a uid's name, or else the number.
func (n Names) User(uid uint32) string { return cmp.Or(n.users[int(uid)], strconv.Itoa(int(uid))) }

// Group returns a gid's name, or else the number.
func (n Names) Group(gid uint32) string { return cmp.Or(n.groups[int(gid)], strconv.Itoa(int(gid))) }

func (d Database) read() files {
	return files{passwd: readFile(string(d) + "/passwd"), group: readFile(string(d) + "/group")}
}

// readFile returns what can be read of a file. It makes four system calls, where os.ReadFile makes ten.
func readFile(path string) []byte {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	for content := make([]byte, 0, 2<<10); ; content = slices.Grow(content, 1) {
		n, err := unix.Read(fd, content[len(content):cap(content)])
		if n <= 0 && !errors.Is(err, unix.EINTR) {
			return content
		}
		content = content[:len(content)+max(n, 0)]
	}
}
