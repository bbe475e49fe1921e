package workspace

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"al.essio.dev/pkg/shellescape"

	"example.com/space/cli/internal/githistory"
	"example.com/space/engine"
)

// subfolderHistory is the folder in a store that has the history of a workspace which is a part of a repository.
const subfolderHistory = "git"

// repository is the workspace's git repository, or one of its submodules.
type repository struct {
	*githistory.Repository
	// dir is "." or a submodule's path.
	dir   string
	guest githistory.Guest
}

// repositories returns the workspace's repository after its submodules, and the paths of those that are not checked out.
func (w *Workspace) repositories(ctx context.Context) (all []repository, absent []string, err error) {
	var visit func(dir string) error
	visit = func(dir string) error {
		opened, err := githistory.Open(ctx, filepath.Join(w.HostDir, dir), filepath.Join(w.store.dir, subfolderHistory))
		if err != nil {
			return err
		}
		present, missing, err := opened.Submodules(ctx)
		for _, name := range missing {
			absent = append(absent, path.Join(dir, name))
		}
		for _, name := range present {
			err = errors.Join(err, visit(path.Join(dir, name)))
		}
		all = append(all, repository{Repository: opened, dir: dir, guest: w.scriptsIn(dir)})
		return err
	}
	if w.HasHistory {
		err = visit(".")
	}
	return all, absent, err
}

// inside returns a path of the workspace as the repository knows it.
func (r repository) inside(name string) (string, bool) {
	if r.dir == "." {
		return name, true
	}
	return strings.CutPrefix(name, r.dir+"/")
}

// named says which repository a branch or a tag is in.
func (r repository) named(names []string) []string {
	for i := range names {
		if r.dir != "." {
			names[i] += " in " + r.dir
		}
	}
	return names
}

// omitting returns what .spaceignore keeps out of the repository's history. It is nil without such a file, which spares a
// search of the whole history.
func (r repository) omitting(rules *hostRules, paths iter.Seq[string]) func(string) bool {
	for name := range paths {
		if path.Base(name) == spaceignore {
			return func(name string) bool { return rules.hidden.Ignores(path.Join(r.dir, name), false) }
		}
	}
	return nil
}

// exported is a repository's history on its way into a new sandbox.
type exported struct {
	repository
	*githistory.Export
}

// exportHistory packs the folder's git history. If that fails, it leaves a note for the user, and the files are sent without it.
func (p *Upload) exportHistory(ctx context.Context) {
	probe := *p.Workspace
	probe.HasHistory = true
	all, _, err := probe.repositories(ctx)
	for i := 0; err == nil && i < len(all); i++ {
		var export *githistory.Export
		if export, err = all[i].Export(ctx); err == nil {
			p.history = append(p.history, exported{all[i], export})
		}
	}
	if err != nil && !errors.Is(err, githistory.ErrNoRepository) {
		p.closeHistory()
		p.Notes = append(p.Notes, fmt.Sprintf("The workspace has no git history: %v", err))
	}
}

func (p *Upload) closeHistory() {
	for _, one := range p.history {
		_ = one.Close() // it is in a temporary folder
	}
	p.history = nil
}

func (p *Upload) packHistory(ctx context.Context, archive *tar.Writer) error {
	for _, one := range p.history {
		if one.dir != "." && !slices.Contains(p.folders, one.dir) { // the rules leave the whole submodule out
			continue
		}
		if err := one.WriteTar(ctx, archive, one.dir, one.omitting(p.hostRules, maps.Keys(p.entries))); err != nil {
			return err
		}
		p.Notes = append(p.Notes, one.Notes()...)
	}
	return nil
}

// PendingCommits names the sandbox's branches with commits that the host lacks.
func (w *Workspace) PendingCommits(ctx context.Context) (pending []string, err error) {
	all, _, err := w.repositories(ctx)
	for _, r := range all {
		names, pendingErr := r.Pending(ctx, r.guest)
		pending, err = append(pending, r.named(names)...), errors.Join(err, pendingErr)
	}
	return pending, err
}

// Stranded finds the git work that neither applying the review nor FetchCommits brings back.
func (w *Workspace) Stranded(ctx context.Context, review Review) (stranded githistory.Stranded, err error) {
	all, _, err := w.repositories(ctx)
	for _, r := range all {
		one, oneErr := r.Stranded(ctx, r.guest, func(name string) bool { return review.files[path.Join(r.dir, name)].Kind != Absent })
		stranded.Stash, err = stranded.Stash || one.Stash, errors.Join(err, oneErr)
		stranded.Tags, stranded.Staged = append(stranded.Tags, r.named(one.Tags)...), append(stranded.Staged, r.named(one.Staged)...)
	}
	return stranded, err
}

// Branch is a branch of the host that has a sandbox's commits.
type Branch struct {
	githistory.Fetched
	// Submodule is empty for the workspace's own repository.
	Submodule string `json:"submodule,omitempty"`
}

// FetchCommits brings the sandbox's commits back, a branch for each of its branches. It returns those that arrived also with an error.
func (w *Workspace) FetchCommits(ctx context.Context, pending []string) (branches []Branch, err error) {
	if len(pending) == 0 {
		return nil, nil
	}
	all, _, err := w.repositories(ctx)
	for _, r := range all {
		for range pending {
			fetched, err := r.Fetch(ctx, r.guest, githistory.Sandbox{ID: string(w.sandbox), Name: w.name})
			if err != nil {
				return branches, err
			} else if fetched.Branch != "" {
				branches = append(branches, Branch{Fetched: fetched, Submodule: r.submodule()})
			}
			if len(fetched.Left) == 0 {
				break
			}
		}
	}
	return branches, err
}

func (r repository) submodule() string {
	if r.dir == "." {
		return ""
	}
	return r.dir
}

// Merge is a branch with the commits that the sandbox's files are on top of, which the user has yet to merge.
type Merge struct {
	Branch, Submodule string
	githistory.Merge
	repository repository
}

// Merges returns the branches that FetchCommits has made of the sandbox's HEADs, unless they are merged.
func (w *Workspace) Merges(ctx context.Context) (merges []Merge, err error) {
	all, _, err := w.repositories(ctx)
	for _, r := range all {
		merge := Merge{Submodule: r.submodule(), repository: r}
		if merge.Branch, err = r.HeadBranch(ctx, r.guest); err == nil && merge.Branch != "" {
			merge.Merge, err = r.PlanMerge(ctx, merge.Branch)
		}
		if err != nil {
			return nil, err
		} else if len(merge.Paths) > 0 {
			merges = append(merges, merge)
		}
	}
	return merges, err
}

// Stage keeps the files that have been applied from blocking the merge.
func (m Merge) Stage(ctx context.Context) error { return m.repository.Stage(ctx, m.Merge) }

// LeftToGit reports whether writing a path would block one of the merges. Git makes a real merge only in unchanged files.
func LeftToGit(merges []Merge) func(path string) bool {
	paths := map[string]bool{}
	for _, merge := range merges {
		for _, name := range merge.Paths {
			paths[path.Join(merge.repository.dir, name)] = !merge.FastForward
		}
	}
	return func(name string) bool { return paths[name] }
}

// sendCommits brings the host's commits in. It returns the results other than githistory.SentNothing, by folder.
func (w *Workspace) sendCommits(ctx context.Context, rules *hostRules, host *view) (map[string]githistory.Sent, error) {
	results := map[string]githistory.Sent{}
	all, _, err := w.repositories(ctx)
	for _, r := range all {
		upload := func(fill func(*tar.Writer) error) error {
			return guestSide{files: w.api.Files(w.sandbox), root: path.Join(w.GuestDir, r.dir)}.upload(ctx, fill)
		}
		sent, sendErr := r.Send(ctx, r.guest, upload, r.omitting(rules, maps.Keys(host.entries)))
		if err = errors.Join(err, sendErr); sent != githistory.SentNothing {
			results[r.dir] = sent
		}
	}
	return results, err
}

// mergedVersions returns a function that finds a path's version in the last of the sandbox's commits that the user has merged.
func (w *Workspace) mergedVersions(ctx context.Context) func(name string) (version Version, found bool) {
	commits := sync.OnceValues(func() ([]repository, []string) {
		all, _, _ := w.repositories(ctx) // without them, conflicts stay conflicts
		commits := make([]string, len(all))
		for i, r := range all {
			commits[i], _ = r.MergedCommit(ctx, r.guest)
		}
		return all, commits
	})
	return func(name string) (Version, bool) {
		all, merged := commits()
		for i, r := range all {
			if inner, inside := r.inside(name); inside && merged[i] == "" {
				break
			} else if inside {
				mode, content, err := r.FileAt(ctx, merged[i], inner)
				if err != nil || mode == "" {
					return Version{}, err == nil
				}
				version, err := w.store.add(bytes.NewReader(content), Version{})
				version.Kind = map[string]Kind{File.GitMode(): File, Executable.GitMode(): Executable, Link.GitMode(): Link}[mode]
				return version, err == nil
			}
		}
		return Version{}, false
	}
}

// scriptsIn runs scripts in a folder of the sandbox's workspace. One that is missing counts as having no repository.
func (w *Workspace) scriptsIn(dir string) githistory.Guest {
	return func(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) error {
		return w.runScript(ctx, "cd "+shellescape.Quote("./"+dir)+" 2>/dev/null || exit 0\n"+script, stdin, stdout)
	}
}

func (w *Workspace) runScript(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) error {
	session, err := w.api.Exec(ctx, w.sandbox,
		engine.CreateCommand{Command: []string{"sh", "-c", script}, Cwd: w.GuestDir, Stdin: stdin != nil})
	if err != nil {
		return err
	}
	defer session.Close()
	if stdin != nil {
		go func() {
			_, _ = io.Copy(session.Stdin(), stdin) // the exit says whether the script missed it
			_ = session.Stdin().Close()
		}()
	}
	var stderr githistory.Excerpt
	exit, err := session.Copy(stdout, &stderr)
	switch {
	case err != nil:
		return err
	case exit.Code == engine.ExitCodeNotFound && exit.Message != "": // an image without sh is as one without git
		return nil
	case exit.Code != 0:
		return fmt.Errorf("git failed in the sandbox with code %d: %s", exit.Code, strings.TrimSpace(string(stderr)+exit.Message))
	}
	return nil
}
