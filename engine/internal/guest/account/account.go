// Package account reads an image's users and groups. It keeps nothing, since the files can change at any time.
package account

import (
	"cmp"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/space/engine"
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

// Defaults are the template's choices for calls that make none.
type Defaults struct {
	User    string
	Workdir string
}

// Database is the folder that holds passwd and group. Either may be missing.
type Database string

// Lookup finds a name or uid, with an optional :group. Empty means root.
// As in Docker, numbers need not be listed, and naming a group leaves out the supplementary ones.
func (d Database) Lookup(spec string) (Account, error) {
	user, group, _ := strings.Cut(spec, ":")
	account, err := d.user(cmp.Or(user, "0"))
	if err != nil {
		return Account{}, err
	}
	if group != "" {
		account.GID, err = d.group(group)
		account.Groups = []uint32{account.GID}
		return account, err
	}
	account.Groups = []uint32{account.GID}
	for _, entry := range d.read("group") {
		member := account.Name != "" && slices.Contains(strings.Split(entry.field(3), ","), account.Name)
		if member && !slices.Contains(account.Groups, entry.id) {
			account.Groups = append(account.Groups, entry.id)
		}
	}
	return account, nil
}

func (d Database) user(nameOrID string) (Account, error) {
	const defaultShell = "/bin/sh"
	if entry, found := find(d.read("passwd"), nameOrID); found {
		gid, valid := parseID(entry.field(3))
		if !valid {
			return Account{}, engine.Errorf(engine.CodeInvalidRequest, "user %q has no valid group in the sandbox's /etc/passwd", nameOrID)
		}
		return Account{Name: entry.field(0), UID: entry.id, GID: gid, Home: cmp.Or(entry.field(5), "/"), Shell: cmp.Or(entry.field(6), defaultShell)}, nil
	}
	if nameOrID == "root" || nameOrID == "0" {
		return Account{Name: "root", Home: "/root", Shell: defaultShell}, nil
	}
	if uid, numeric := parseID(nameOrID); numeric {
		return Account{UID: uid, Home: "/", Shell: defaultShell}, nil
	}
	return Account{}, engine.Errorf(engine.CodeInvalidRequest, "no user %.80q in the sandbox's /etc/passwd: name one that exists, or give a uid", nameOrID)
}

func (d Database) group(nameOrID string) (uint32, error) {
	if gid, numeric := parseID(nameOrID); numeric {
		return gid, nil
	}
	if entry, found := find(d.read("group"), nameOrID); found || nameOrID == "root" {
		return entry.id, nil
	}
	return 0, engine.Errorf(engine.CodeInvalidRequest, "no group %.80q in the sandbox's /etc/group: name one that exists, or give a gid", nameOrID)
}

// Names gives ids their names, as they were when it was made.
type Names struct {
	users, groups []entry
}

// Names reads both files.
func (d Database) Names() Names { return Names{users: d.read("passwd"), groups: d.read("group")} }

// User returns a uid's name, or else the number.
func (n Names) User(uid uint32) string { return nameOf(n.users, uid) }

// Group returns a gid's name, or else the number.
func (n Names) Group(gid uint32) string { return nameOf(n.groups, gid) }

func nameOf(entries []entry, id uint32) string {
	number := strconv.FormatUint(uint64(id), 10)
	if entry, found := find(entries, number); found {
		return entry.field(0)
	}
	return number
}

// entry is a line of either file. Both have the name first and the id third.
type entry struct {
	id     uint32
	fields []string
}

func (e entry) field(index int) string {
	if index >= len(e.fields) {
		return ""
	}
	return e.fields[index]
}

func (d Database) read(name string) []entry {
	content, _ := os.ReadFile(filepath.Join(string(d), name))
	var entries []entry
	for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
		parsed := entry{fields: strings.Split(strings.TrimSpace(line), ":")}
		var valid bool
		if parsed.id, valid = parseID(parsed.field(2)); valid && !strings.HasPrefix(parsed.field(0), "#") {
			entries = append(entries, parsed)
		}
	}
	return entries
}

func find(entries []entry, nameOrID string) (entry, bool) {
	id, numeric := parseID(nameOrID)
	for _, candidate := range entries {
		if numeric && candidate.id == id || !numeric && candidate.field(0) == nameOrID {
			return candidate, true
		}
	}
	return entry{}, false
}

// parseID refuses the highest number, which system calls read as "leave it as it is".
func parseID(text string) (uint32, bool) {
	id, err := strconv.ParseUint(text, 10, 32)
	return uint32(id), err == nil && id != math.MaxUint32
}
