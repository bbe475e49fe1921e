package archive

import (
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"

	"example.com/space/engine/lib/tarfs"
)

// Target is where an archive rooted at From is unpacked: as To, in Folder. Either name may be Contents.
type Target struct {
	Folder   string
	From, To string
}

// Unpack writes a hostile tar to target and nowhere else. It never writes through a link, and replaces a file only once
// its new contents are whole. It leaves out devices, set-id bits and extended attributes outside user.*, and reports each.
// It stops before it would fill this machine's disk or memory.
func Unpack(r io.Reader, target Target, report tarfs.Reporter) error {
	return unpack(r, target, report, newLimits())
}

func unpack(r io.Reader, target Target, report tarfs.Reporter, limits *limits) error {
	return tarfs.Unpack(r, tarfs.UnpackOptions{
		Folder: target.Folder, Locate: target.localName, Preserve: true, Limits: limits, Report: report,
		StagedName: func(bool) string { return ".space-cp-" + rand.Text() },
	})
}

func (t Target) localName(entry string) (string, error) {
	below, inside := path.Clean(entry), filepath.IsLocal(entry)
	if inside && t.From != Contents {
		below, inside = strings.CutPrefix(below+"/", t.From+"/")
	}
	if !inside {
		return "", fmt.Errorf("the archive's entry %.200q lies outside what was asked for", entry)
	}
	return path.Join(t.To, below), nil
}
