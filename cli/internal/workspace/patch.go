package workspace

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/ascii85"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// A larger file counts as binary, since comparing lines takes several times its size in memory.
const maxTextBytes = 16 << 20

// maxBinaryBytes bounds what a binary patch holds in memory.
const maxBinaryBytes = 256 << 20

// GitMode is the mode as a patch spells it, or empty for Absent.
func (k Kind) GitMode() string { return [...]string{"", "100644", "100755", "120000"}[k] }

// Target returns where a link leads.
func (w *Workspace) Target(link Version) (string, error) {
	target, err := w.store.bytes(link)
	return string(target), err
}

// IsBinary reports whether the content changed in a way that lines cannot show.
func (w *Workspace) IsBinary(change Change) bool {
	return change.Old.Digest != change.New.Digest && (w.store.isBinary(change.Old) || w.store.isBinary(change.New))
}

func (s *store) isBinary(v Version) bool {
	start, _ := io.ReadAll(io.LimitReader(s.open(v), 8000)) // a failure comes again with the whole file
	return v.Size > maxTextBytes || bytes.IndexByte(start, 0) >= 0
}

// Lines counts the lines that a change of text adds and removes.
func (w *Workspace) Lines(change Change) (added, removed int, err error) {
	hunks, err := w.hunks(change)
	return bytes.Count(hunks, []byte("\n+")), bytes.Count(hunks, []byte("\n-")), err
}

func (w *Workspace) both(change Change) (before, after []byte, err error) {
	if before, err = w.store.bytes(change.Old); err == nil {
		after, err = w.store.bytes(change.New)
	}
	return before, after, err
}

func (w *Workspace) hunks(change Change) ([]byte, error) {
	if change.Old.Digest == change.New.Digest {
		return nil, nil
	}
	before, after, err := w.both(change)
	if whole := diff.Diff("a", before, "b", after); err == nil && whole != nil {
		return whole[bytes.Index(whole, []byte("@@")):], nil
	}
	return nil, err
}

// Patch returns a change as git diff would. Without binary it only names a binary file, and git apply then refuses the patch.
func (w *Workspace) Patch(change Change, binary bool) ([]byte, error) {
	if change.Status() == Modified && (change.Old.Kind == Link) != (change.New.Kind == Link) {
		removal, err := w.Patch(Change{Path: change.Path, Old: change.Old}, binary)
		if err != nil {
			return nil, err
		}
		addition, err := w.Patch(Change{Path: change.Path, New: change.New}, binary)
		return append(removal, addition...), err
	}
	patch := fmt.Appendf(nil, "diff --git %s %s\n", Quote("a/"+change.Path), Quote("b/"+change.Path))
	switch {
	case change.Status() == Added:
		patch = fmt.Appendf(patch, "new file mode %s\n", change.New.Kind.GitMode())
	case change.Status() == Deleted:
		patch = fmt.Appendf(patch, "deleted file mode %s\n", change.Old.Kind.GitMode())
	case change.Old.Kind != change.New.Kind:
		patch = fmt.Appendf(patch, "old mode %s\nnew mode %s\n", change.Old.Kind.GitMode(), change.New.Kind.GitMode())
	}
	before, after := change.labels()
	if w.IsBinary(change) {
		oldID, oldErr := w.blobID(change.Old)
		newID, newErr := w.blobID(change.New)
		if err := errors.Join(oldErr, newErr); err != nil {
			return nil, err
		} else if !binary {
			return fmt.Appendf(patch, "index %.4x..%.4x\nBinary files %s and %s differ\n", oldID, newID, before, after), nil
		}
		return w.appendBinary(fmt.Appendf(patch, "index %x..%x\n", oldID, newID), change)
	}
	hunks, err := w.hunks(change)
	if len(hunks) > 0 {
		patch = fmt.Appendf(patch, "--- %s\n+++ %s\n%s", endName(before), endName(after), hunks)
	}
	return patch, err
}

func (c Change) labels() (before, after string) {
	label := func(prefix string, version Version) string {
		if version.Kind == Absent {
			return "/dev/null"
		}
		return Quote(prefix + c.Path)
	}
	return label("a/", c.Old), label("b/", c.New)
}

// endName marks the end of a name with spaces, for patch(1).
func endName(label string) string {
	if strings.Contains(label, " ") {
		return label + "\t"
	}
	return label
}

// Quote spells a path as git does, so that no name can pass for a line of a patch.
func Quote(name string) string {
	var quoted strings.Builder
	for _, b := range []byte(name) {
		switch {
		case b == '"' || b == '\\':
			quoted.Write([]byte{'\\', b})
		case b < ' ' || b > '~':
			fmt.Fprintf(&quoted, `\%03o`, b)
		default:
			quoted.WriteByte(b)
		}
	}
	if quoted.Len() == len(name) {
		return name
	}
	return `"` + quoted.String() + `"`
}

func (w *Workspace) appendBinary(patch []byte, change Change) ([]byte, error) {
	if max(change.Old.Size, change.New.Size) > maxBinaryBytes {
		return nil, fmt.Errorf("%s is too large for a patch: use `space apply` or `space cp`", change.Path)
	}
	after, err := w.store.bytes(change.New)
	if err != nil {
		return nil, err
	}
	patch = fmt.Appendf(patch, "GIT binary patch\nliteral %d\n", len(after))
	var deflated bytes.Buffer
	deflater := zlib.NewWriter(&deflated)
	_, _ = deflater.Write(after) // a buffer takes all
	_ = deflater.Close()
	// A line is its length as a letter, and base 85 in git's own digits.
	const lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	const digits = "0123456789" + lengths + "!#$%&()*+-;<=>?@^_`{|}~"
	for line := range slices.Chunk(deflated.Bytes(), len(lengths)) {
		patch = append(patch, lengths[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var padded [4]byte
			var encoded [5]byte
			copy(padded[:], group)
			if ascii85.Encode(encoded[:], padded[:]) == 1 { // its short form of zero
				copy(encoded[:], "!!!!!")
			}
			for _, digit := range encoded {
				patch = append(patch, digits[digit-'!'])
			}
		}
		patch = append(patch, '\n')
	}
	return append(patch, '\n'), nil
}

func (w *Workspace) blobID(version Version) ([]byte, error) {
	if version.Kind == Absent {
		return make([]byte, sha1.Size), nil
	}
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", version.Size)
	_, err := io.Copy(hash, w.store.open(version))
	return hash.Sum(nil), err
}
