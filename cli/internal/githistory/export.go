package githistory

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"example.com/space/engine/lib/textfile"
)

// These files, in the sandbox's .git, list the commits that branches were at when the history went in, and the tags.
const (
	sentFile     = "space-sent"
	sentTagsFile = "space-sent-tags"
	// hostFile has the commit and the branch of the host's HEAD when the history last went in, and a hash of its refs.
	hostFile = "space-host"
)

// Export is a new .git folder for a sandbox. It is put together from a list of what may go, and is never a copy of the host's.
type Export struct {
	source   *Repository
	settings settings // the host's
	root     string   // holds .git
	git      git
	partial  bool // some objects are missing on purpose
	notes    []string
	// known are commits that the sandbox has, and hidden the paths that its git must skip.
	known, hidden []string
}

// Export packs what the branches, tags, HEAD and index reach. Stashes, reflogs and dropped commits stay behind.
func (r *Repository) Export(ctx context.Context) (*Export, error) { return r.export(ctx, nil) }

func (r *Repository) export(ctx context.Context, known []string) (*Export, error) {
	root, err := os.MkdirTemp("", "space-history-")
	if err != nil {
		return nil, err
	}
	e := &Export{source: r, root: root, known: known}
	e.git = git{dir: root}.with("GIT_DIR="+e.path(), "GIT_WORK_TREE="+root,
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", borrowing(r.objects()))
	for _, step := range []func(context.Context) error{e.writeConfig, e.writeRefs, e.writeExcludes, e.copyIndex, e.packObjects} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("pack the git history of %s: %w", r.git.dir, err), e.Close())
		}
	}
	return e, nil
}

// borrowing is the variable that lets git read the objects in dir. The quotes keep a colon from splitting it.
func borrowing(dir string) string {
	return `GIT_ALTERNATE_OBJECT_DIRECTORIES="` + configEscapes.Replace(dir) + `"`
}

// Notes says where the sandbox's repository differs from the host's. It is complete after WriteTar.
func (e *Export) Notes() []string { return e.notes }

// Close removes the export from the host.
func (e *Export) Close() error { return os.RemoveAll(e.root) }

func (e *Export) path(names ...string) string {
	return filepath.Join(e.root, ".git", filepath.Join(names...))
}

func (e *Export) write(name, content string) error {
	if err := os.MkdirAll(filepath.Dir(e.path(name)), 0o755); err != nil {
		return err
	}
	return os.WriteFile(e.path(name), []byte(content), 0o644)
}

// copy copies a file that need not exist.
func (e *Export) copy(dir, name string) error {
	content, err := os.ReadFile(filepath.Join(dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return e.write(name, string(content))
}

func (e *Export) writeConfig(ctx context.Context) (err error) {
	if e.settings, err = e.source.settings(ctx); err != nil {
		return err
	}
	for _, dir := range []string{"objects/pack", "refs/heads", "refs/tags"} {
		if err := os.MkdirAll(e.path(dir), 0o755); err != nil {
			return err
		}
	}
	return e.write("config", e.settings.forSandbox(e.source.objectFormat).file())
}

func (e *Export) writeRefs(ctx context.Context) error {
	host := e.source.git
	listed, err := host.text(ctx, "for-each-ref", "--format=%(objectname) %(refname) %(symref)", "refs/heads", "refs/tags", "refs/remotes")
	if err != nil {
		return err
	}
	var packed, sent []string
	for _, line := range records(listed, "\n") {
		fields := strings.Split(line, " ")
		id, name, target := fields[0], fields[1], fields[2]
		if target != "" {
			if err := e.write(name, "ref: "+target+"\n"); err != nil {
				return err
			}
			continue
		}
		packed = append(packed, id+" "+name)
		if !strings.HasPrefix(name, "refs/tags/") {
			sent = append(sent, id)
		}
	}

	branch, err := host.text(ctx, "symbolic-ref", "--quiet", "HEAD")
	head := "ref: " + branch
	if answeredNo(err) {
		head, err = host.text(ctx, "rev-parse", "--verify", "HEAD")
		sent = append(sent, head)
	}
	if err != nil {
		return err
	}
	tags, tagsErr := e.source.tags(ctx)
	state, err := e.source.state(ctx)
	err = errors.Join(err, tagsErr)
	if err != nil {
		return err
	}
	slices.Sort(sent)
	return errors.Join(e.write("HEAD", head+"\n"), e.write("packed-refs", joined(packed, "\n")),
		e.write(hostFile, state+"\n"), e.write(sentFile, joined(slices.Compact(sent), "\n")),
		e.write(sentTagsFile, joined(tags, "\n")), e.copy(e.source.commonDir, "shallow"))
}

// writeExcludes joins the user's ignore rules and the repository's private ones, which outrank them.
func (e *Export) writeExcludes(ctx context.Context) error {
	personal := filepath.Join(os.Getenv("HOME"), ".config", "git", "ignore")
	if dir := os.Getenv("XDG_CONFIG_HOME"); dir != "" {
		personal = filepath.Join(dir, "git", "ignore")
	}
	if _, set := e.settings["core.excludesfile"]; set {
		var err error
		if personal, err = e.source.git.text(ctx, "config", "--path", "core.excludesfile"); err != nil {
			return err
		}
		if !filepath.IsAbs(personal) {
			personal = filepath.Join(e.source.git.dir, personal)
		}
	}
	var rules []string
	for _, file := range []string{personal, filepath.Join(e.source.commonDir, "info", "exclude")} {
		content, err := os.ReadFile(file)
		if err != nil {
			continue // git also skips a file that it cannot read
		}
		rules = append(rules, textfile.DecodeAny(content))
	}
	return e.write("info/exclude", joined(rules, "\n"))
}

func (e *Export) packObjects(ctx context.Context) error {
	selection := []string{"--all", "--indexed-objects"}
	e.partial = len(e.settings.names("remote", "promisor")) > 0 || e.settings["extensions.partialclone"] != ""
	if e.partial {
		selection = append(selection, "--missing=allow-any")
		e.notes = append(e.notes, "this is a partial clone: git in the sandbox needs to reach the remote for what the host has not fetched")
	}
	return e.pack(ctx, e.git.given(negated(e.known), "\n"), selection...)
}

// pack packs the objects that selection names, or else those on git's input.
func (e *Export) pack(ctx context.Context, g git, selection ...string) error {
	// Deltas that exist are reused. Looking for more would take longer than sending the bytes.
	args := []string{"pack-objects", "--quiet", "--delta-base-offset", "--window=0", "--compression=1", "--non-empty"}
	name, err := g.text(ctx, append(append(args, selection...), e.path("objects", "pack", "pack"))...)
	if err != nil || !e.partial || name == "" {
		return err
	}
	return e.write("objects/pack/pack-"+name+".promisor", "")
}

// WriteTar adds the folder .git to an archive of the workspace, in dir. omitted, which may be nil, says which tracked files the
// archive lacks on purpose. The history then lacks their contents too.
func (e *Export) WriteTar(ctx context.Context, archive *tar.Writer, dir string, omitted func(path string) bool) error {
	if err := e.omit(ctx, omitted); err != nil {
		return err
	}
	return e.addFiles(archive, dir, ".git")
}

func (e *Export) omit(ctx context.Context, omitted func(path string) bool) error {
	if err := e.hideDifferences(ctx, omitted); err != nil {
		return err
	}
	if omitted != nil {
		if err := e.withhold(ctx, omitted); err != nil {
			return fmt.Errorf("take the files of .spaceignore out of the git history: %w", err)
		}
	}
	return nil
}

func (e *Export) addFiles(archive *tar.Writer, dir, top string) error {
	files := os.DirFS(e.root)
	return fs.WalkDir(files, top, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path.Join(dir, name) + "/", Mode: 0o755, ModTime: info.ModTime()})
		}
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: path.Join(dir, name), Mode: 0o644, Size: info.Size(), ModTime: info.ModTime()}); err != nil {
			return err
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		_, err = io.Copy(archive, file)
		return errors.Join(err, file.Close())
	})
}
