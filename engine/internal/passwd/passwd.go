// Package passwd parses the /etc/passwd and /etc/group files of a guest or an image, which may be hostile.
package passwd

import (
	"bytes"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/moby/sys/user"
)

type (
	// User is a line of /etc/passwd. Its Gid is NoID if the line has no valid one.
	User = user.User
	// Group is a line of /etc/group.
	Group = user.Group
)

// NoID stands for a missing or malformed id.
const NoID = -1

// The library rejects a whole file if one line is as long as this.
const (
	maxUserLineBytes  = 64 << 10
	maxGroupLineBytes = 1 << 20
)

// ValidID rejects the highest number too, which system calls read as "leave the owner unchanged".
func ValidID(id int) bool { return id >= 0 && id < math.MaxUint32 }

// ParseID parses a decimal uid or gid.
func ParseID(text string) (id int, valid bool) {
	number, err := strconv.ParseUint(text, 10, 32)
	return int(number), err == nil && ValidID(int(number))
}

// EachUser visits the valid entries of a passwd file in order.
func EachUser(content []byte, visit func(User)) {
	// The filter keeps no entry, so that a huge file does not turn into a far larger list.
	_, _ = user.ParsePasswdFilter(sanitize(content, maxUserLineBytes, true), func(u User) bool { visit(u); return false })
}

// EachGroup visits the valid entries of a group file in order.
func EachGroup(content []byte, visit func(Group)) {
	_, _ = user.ParseGroupFilter(sanitize(content, maxGroupLineBytes, false), func(g Group) bool { visit(g); return false })
}

// FindUser returns the first user with that name, or with that uid if it is a number.
func FindUser(content []byte, nameOrID string) (first User, found bool) {
	uid, numeric := ParseID(nameOrID)
	EachUser(content, func(u User) {
		if !found && (numeric && u.Uid == uid || !numeric && u.Name == nameOrID) {
			first, found = u, true
		}
	})
	return first, found
}

// FindGroup returns the first group with that name.
func FindGroup(content []byte, name string) (first Group, found bool) {
	EachGroup(content, func(g Group) {
		if !found && g.Name == name {
			first, found = g, true
		}
	})
	return first, found
}

// sanitize drops comments, overlong lines and lines without a valid id: the library reads a malformed id as 0, which is
// root. The content is not decoded as text, since names are compared as bytes and a full name may be in any encoding.
func sanitize(content []byte, maxLineBytes int, hasPrimaryGroup bool) io.Reader {
	var kept bytes.Buffer
	for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 5)
		if len(fields) < 3 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		if len(fields) == 3 {
			fields = append(fields, "")
		}
		if hasPrimaryGroup {
			if _, valid := ParseID(fields[3]); !valid {
				fields[3] = strconv.Itoa(NoID)
			}
		}
		line = strings.Join(fields, ":") + "\n"
		if _, valid := ParseID(fields[2]); valid && len(line) < maxLineBytes {
			kept.WriteString(line)
		}
	}
	return &kept
}
