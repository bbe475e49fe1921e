package tree

import (
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"

	mode "github.com/tonistiigi/dchapes-mode"
)

// modeChange is a --chmod. The zero value changes nothing.
type modeChange struct {
	octal    *int64
	symbolic *mode.Set
}

func parseMode(text string) (modeChange, error) {
	if text == "" {
		return modeChange{}, nil
	}
	if bits, err := strconv.ParseUint(text, 8, 12); err == nil {
		return modeChange{octal: new(int64(bits))}, nil
	}
	set, err := mode.ParseWithUmask(text, 0)
	if err != nil || text[0] >= '0' && text[0] <= '9' {
		return modeChange{}, invalid("--chmod=%.80q is not a mode: give an octal one up to 7777, or a symbolic one such as u+x,go=rX", text)
	}
	return modeChange{symbolic: &set}, nil
}

type ownership struct{ uid, gid int }

// lookUpOwner reads user[:group] as BuildKit does: without a group, a name brings its own, and a number is both ids.
func lookUpOwner(root disk, spec string) (owner ownership, err error) {
	user, group, _ := strings.Cut(spec, ":")
	if id, numeric := parseID(user); numeric {
		owner = ownership{id, id}
	} else if user != "" && user != "root" {
		fields := findAccount(root, "passwd", user)
		uid, hasUID := parseID(fields[2])
		gid, hasGID := parseID(fields[3])
		if !hasUID || !hasGID {
			return owner, invalid("no user %.80q in the image's /etc/passwd: add it in an earlier step, or give a uid", user)
		}
		owner = ownership{uid, gid}
	}
	if id, numeric := parseID(group); numeric || group == "root" {
		owner.gid = id
	} else if group != "" {
		var found bool
		if owner.gid, found = parseID(findAccount(root, "group", group)[2]); !found {
			return owner, invalid("no group %.80q in the image's /etc/group: add it in an earlier step, or give a gid", group)
		}
	}
	return owner, nil
}

// findAccount returns the first fields of name's line, which are empty if there is none.
func findAccount(root disk, database, name string) (fields [4]string) {
	const maxSize = 10 << 20
	file, err := resolve(root, path.Join("etc", database), nil)
	if err != nil {
		return fields
	}
	if info, err := root.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return fields
	}
	content, _ := fs.ReadFile(root, file)
	for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, name+":") {
			copy(fields[:], strings.Split(line, ":"))
			break
		}
	}
	return fields
}

func parseID(text string) (int, bool) {
	id, err := strconv.Atoi(text)
	return id, err == nil && isID(id)
}

// isID refuses the highest number, which system calls read as "leave it as it is".
func isID(id int) bool { return id >= 0 && id < math.MaxUint32 }
