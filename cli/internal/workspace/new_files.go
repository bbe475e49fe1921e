package workspace

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// maxOtherFolders bounds what a sandbox can make the check keep, beyond the workspace's own folders.
const maxOtherFolders = 10_000

// virtualFolders hold nothing that is on a sandbox's disk.
var virtualFolders = []string{"dev", "proc", "run", "sys"}

// WatchForNewFiles returns a check of whether the sandbox has got new files since this call, ignored ones included.
// It goes by the times of the workspace's folders, of git's object store, and of the folders at the top of the disk
// and in /home. If it cannot tell, it says yes.
func (p *Upload) WatchForNewFiles(ctx context.Context, files *client.Files) func(context.Context) bool {
	before, beforeErr := p.folderTimes(ctx, files)
	return func(ctx context.Context) bool {
		after, err := p.folderTimes(ctx, files)
		return beforeErr != nil || err != nil || !maps.Equal(before, after)
	}
}

func (p *Upload) folderTimes(ctx context.Context, files *client.Files) (map[string]int64, error) {
	top := p.GuestDir[1:]
	parents := map[string]bool{".": true, "home": true, path.Dir(top): true, top: true, path.Join(top, ".git", "objects"): true}
	for _, folder := range p.folders {
		parents[path.Join(top, path.Dir(folder))] = true
	}
	times := map[string]int64{}
	err := files.Scan(ctx, "/", slices.Sorted(maps.Keys(parents)), func(file engine.ScannedFile) error {
		// Git replaces files at the top of .git even when it only reads.
		if file.Mode&unix.S_IFMT == unix.S_IFDIR && !slices.Contains(virtualFolders, file.Path) && path.Base(file.Path) != ".git" {
			times[file.Path] = file.Stamp.Modified
		}
		if len(times) > len(p.folders)+maxOtherFolders {
			return errors.New("the sandbox has too many folders to compare")
		}
		return nil
	})
	return times, err
}
