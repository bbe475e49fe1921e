package tree

import (
	"io/fs"
	"path"
	"strconv"
	"strings"

	mode "github.com/tonistiigi/dchapes-mode"

	"example.com/space/engine"
	"example.com/space/engine/internal/passwd"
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
	if id, numeric := passwd.ParseID(user); numeric {
		owner = ownership{id, id}
	} else if user != "" && user != "root" {
		found, listed := passwd.FindUser(readAccounts(root, "passwd"), user)
		if !listed || found.Gid == passwd.NoID {
			return owner, engine.Errorf(engine.CodeInvalidRequest,
				"no user %.80q in the image's /etc/passwd: add it in an earlier step, or give a uid", user).WithReason(engine.ReasonNoUser)
		}
		owner = ownership{found.Uid, found.Gid}
	}
	if id, numeric := passwd.ParseID(group); numeric || group == "root" {
		owner.gid = id
	} else if group != "" {
		found, listed := passwd.FindGroup(readAccounts(root, "group"), group)
		if !listed {
			return owner, invalid("no group %.80q in the image's /etc/group: add it in an earlier step, or give a gid", group)
		}
		owner.gid = found.Gid
	}
	return owner, nil
}

// readAccounts returns the image's /etc/passwd or /etc/group, or nil if that is not a regular file of a sane size.
func readAccounts(root disk, name string) []byte {
	const maxSize = 10 << 20
	file, err := resolve(root, path.Join("etc", name), nil)
	if err != nil {
		return nil
	}
	if info, err := root.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return nil
	}
	content, _ := fs.ReadFile(root, file)
	return content
}
