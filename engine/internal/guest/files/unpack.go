package files

import (
	"io"
	"path/filepath"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/lib/tarfs"
)

// Unpack unpacks a tar into the folder, and reports what it left out. See tarfs.UnpackOptions for preserve.
func (t Target) Unpack(source io.Reader, preserve bool) (report engine.CopyReport, err error) {
	if _, err := t.makeFolders(t.path); err != nil {
		return report, err
	}
	err = tarfs.Unpack(source, tarfs.UnpackOptions{
		Folder: t.path, Locate: localName, Trusted: true, Preserve: preserve, Report: report.Add,
		Owner:      &tarfs.Owner{UID: t.owner.UID, GID: t.owner.GID, TakesOver: t.claim},
		StagedName: stagedName, Rename: moveIntoPlace, Fill: writeContent,
	})
	if err == nil {
		// Only the end of the stream shows that the transfer was whole.
		_, err = io.Copy(io.Discard, source)
	}
	return report, err
}

func localName(entry string) (string, error) {
	local := filepath.Clean(strings.TrimLeft(entry, "/"))
	if !filepath.IsLocal(local) {
		return "", engine.Errorf(engine.CodeInvalidRequest, "the archive's entry %.200q leads out of the folder", entry)
	}
	return local, nil
}
