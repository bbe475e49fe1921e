package workspace

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

type testingT interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	Context() context.Context
}

func check(t testingT, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// folderSandbox stands a folder in for a sandbox's.
type folderSandbox struct {
	side
	mark string
}

func (s *folderSandbox) bookmark(context.Context) (string, error) { return s.mark, nil }

func (s *folderSandbox) setBookmark(_ context.Context, id baselineID) error {
	s.mark = string(id)
	return nil
}

func (s *folderSandbox) overwrite(ctx context.Context, steps []Change, contents *store) (int, error) {
	return s.update(ctx, steps, contents)
}

// contents maps paths to text. A leading "->" makes a link, and "#!" an executable.
type contents map[string]string

type rig struct {
	*Workspace
	t                testingT
	top, here, there string
	sandbox          *folderSandbox
}

// newRig starts with the sandbox holding what the host's rules let in.
func newRig(t testingT, files contents, setUp ...func(dir string)) *rig {
	top, err := os.MkdirTemp("", "workspace-")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(top) })
	r := &rig{t: t, top: top, here: filepath.Join(top, "host"), there: filepath.Join(top, "guest")}
	check(t, os.Mkdir(r.here, 0o755))
	check(t, os.Mkdir(r.there, 0o755))
	put(t, r.here, files)
	for _, step := range setUp {
		step(r.here)
	}
	upload, err := Registry{Dir: filepath.Join(top, "state")}.Pack(t.Context(), r.here)
	check(t, err)
	t.Cleanup(upload.Close)
	root, err := os.OpenRoot(r.there)
	check(t, err)
	t.Cleanup(func() { _ = root.Close() })
	r.Workspace, r.sandbox = upload.Workspace, &folderSandbox{side: hostSide{root}}
	r.guest, r.Workspace.sandbox, r.diskBytes = r.sandbox, "sandbox", 1<<20
	_, err = r.guest.update(t.Context(), compare(nil, upload.files), r.store)
	check(t, err)
	return r
}

func (r *rig) review() Review {
	r.t.Helper()
	review, err := r.Review(r.t.Context())
	check(r.t, err)
	return review
}

func (r *rig) apply(review Review) error {
	_, err := r.Apply(r.t.Context(), review, Stop)
	return err
}

// put clears whatever is in a file's way. Empty text only removes.
func put(t testingT, dir string, files contents) {
	for name, text := range files {
		file := filepath.Join(dir, name)
		for above := filepath.Dir(file); above != dir; above = filepath.Dir(above) {
			if info, err := os.Lstat(above); err == nil && !info.IsDir() {
				check(t, os.Remove(above))
			}
		}
		check(t, os.RemoveAll(file))
		if text == "" {
			continue
		}
		check(t, os.MkdirAll(filepath.Dir(file), 0o755))
		if target, isLink := strings.CutPrefix(text, "->"); isLink {
			check(t, os.Symlink(target, file))
		} else if strings.HasPrefix(text, "#!") {
			check(t, os.WriteFile(file, []byte(text), 0o755))
		} else {
			check(t, os.WriteFile(file, []byte(text), 0o644))
		}
	}
}

func contentsOf(t testingT, dir string) contents {
	files := contents{}
	check(t, filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if target, err := os.Readlink(file); err == nil {
			files[file[len(dir)+1:]] = "->" + target
			return nil
		}
		data, err := os.ReadFile(file)
		info, _ := entry.Info()
		if strings.HasPrefix(string(data), "#!") != (info.Mode()&0o100 != 0) {
			data = append(data, " with the other mode"...)
		}
		files[file[len(dir)+1:]] = string(data)
		return err
	}))
	return files
}
