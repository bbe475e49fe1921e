package githistory

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/space/engine/lib/durable"
	"example.com/space/engine/lib/textfile"
)

// A workspace that is a subfolder gets a history of its own, with a commit for each one on HEAD's first-parent line that
// changed the folder. The same commits always give the same ids. The sandbox's commits are grafted back into the whole tree.

// pairsFile has a line for each commit of the subfolder's history, with its id and that of its real commit. The last line
// for an id counts.
const pairsFile = "space-pairs"

// real returns the repository that the user works in, and a commit's id there.
func (r *Repository) real(commit string) (*Repository, string) {
	if r.outer == nil {
		return r, commit
	}
	return r.outer, cmp.Or(r.pairs()[commit], commit)
}

func (r *Repository) pairs() map[string]string {
	text, _ := os.ReadFile(filepath.Join(r.gitDir, pairsFile)) // there is none before the first commit
	pairs := map[string]string{}
	for _, line := range records(string(text), "\n") {
		own, real, _ := strings.Cut(line, " ")
		pairs[own] = real
	}
	return pairs
}

func (r *Repository) addPairs(own, real []string) error {
	pairs := r.pairs()
	for i := range own {
		pairs[own[i]] = real[i]
	}
	var text strings.Builder
	for own, real := range pairs {
		text.WriteString(own + " " + real + "\n")
	}
	return durable.WriteFile(filepath.Join(r.gitDir, pairsFile), []byte(text.String()))
}

// subfolder brings the history of a folder of r up to date in gitDir.
func (r *Repository) subfolder(ctx context.Context, dir, gitDir string) (*Repository, error) {
	sub := &Repository{
		git: git{dir: dir}.with("GIT_DIR="+gitDir, "GIT_WORK_TREE="+dir), gitDir: gitDir, commonDir: gitDir, objectFormat: r.objectFormat,
		outer: r, prefix: dir[len(r.git.dir)+1:] + "/",
	}
	index, err := r.git.text(ctx, "--literal-pathspecs", "ls-files", "--stage", "-z", "--", sub.prefix)
	if err != nil || index == "" {
		return nil, cmp.Or(err, ErrNoRepository) // git knows nothing of this folder
	}
	branch, err := r.git.text(ctx, "symbolic-ref", "--quiet", "HEAD")
	if answeredNo(err) {
		branch = headsPrefix + "detached"
	} else if err != nil {
		return nil, err
	}
	settings, err := r.settings(ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(settings, func(key, _ string) bool {
		return strings.HasPrefix(key, "remote.") || strings.HasPrefix(key, "submodule.")
	})
	config := settings.forSandbox(r.objectFormat)
	maps.Copy(config, settings.filters())
	for name, content := range map[string]string{
		"HEAD": "ref: " + branch + "\n", "config": config.file(), "objects/info/alternates": r.objects() + "\n",
		"info/exclude": sub.outerExcludes(), "refs/heads/.keep": "",
	} {
		path := filepath.Join(gitDir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), durable.WriteFile(path, []byte(content))); err != nil {
			return nil, err
		}
	}
	// The index is made aside, since other commands may be reading it.
	aside, entries := filepath.Join(gitDir, rand.Text()), strings.ReplaceAll(index, "\t"+sub.prefix, "\t")
	if err := sub.git.with("GIT_INDEX_FILE="+aside).reading(strings.NewReader(entries)).run(ctx, "update-index", "-z", "--index-info"); err != nil {
		return nil, err
	}
	return sub, errors.Join(os.Rename(aside, filepath.Join(gitDir, "index")), sub.project(ctx, branch))
}

// outerExcludes returns the patterns from above the folder that hold at any depth.
func (r *Repository) outerExcludes() string {
	files := []string{filepath.Join(r.outer.commonDir, "info", "exclude")}
	for dir := r.git.dir; dir != r.outer.git.dir; {
		dir = filepath.Dir(dir)
		files = slices.Insert(files, 1, filepath.Join(dir, ".gitignore"))
	}
	var patterns strings.Builder
	for _, file := range files {
		if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
			continue
		}
		content, _ := os.ReadFile(file) // git also skips a file that it cannot read
		for line := range strings.Lines(textfile.DecodeAny(content)) {
			line = strings.TrimSpace(line)
			if inside, below := strings.CutPrefix(strings.TrimPrefix(line, "/"), r.prefix); below && file == filepath.Join(r.outer.git.dir, ".gitignore") {
				patterns.WriteString("/" + inside + "\n")
			} else if !strings.Contains(strings.Trim(strings.TrimPrefix(line, "**/"), "/"), "/") && !strings.HasPrefix(line, "/") {
				patterns.WriteString(line + "\n")
			}
		}
	}
	return patterns.String()
}

// commit is what a rewritten commit keeps of its original.
type commit struct{ id, parents, author, committer, message, tree string }

// readCommits lists commits, parents first.
func readCommits(ctx context.Context, g git, selection ...string) (commits []commit, err error) {
	const format = "--format=%H%x00%P%x00%an <%ae> %ad%x00%cn <%ce> %cd%x00%B%x00%T"
	args := []string{"--literal-pathspecs", "log", "-z", "--reverse", "--topo-order", "--date=raw", "--no-show-signature", "--no-follow", "--encoding=UTF-8", format}
	listed, err := g.text(ctx, append(args, selection...)...)
	for fields := range slices.Chunk(records(listed, "\x00"), 6) {
		if len(fields) != 6 {
			return nil, errors.New("a commit cannot be read")
		}
		commits = append(commits, commit{fields[0], fields[1], fields[2], fields[3], fields[4], fields[5]})
	}
	return commits, err
}

// rewriter collects commits for git fast-import.
type rewriter struct {
	stream bytes.Buffer
	count  int
}

// add returns a name for the new commit, which later ones may use as a parent. It has the tree treeOf, if any, with c's at path.
func (w *rewriter) add(c commit, parents []string, treeOf, path string) string {
	w.count++
	fmt.Fprintf(&w.stream, "reset refs/space/rewritten\ncommit refs/space/rewritten\nmark :%d\nauthor %s\ncommitter %s\ndata %d\n%s\n",
		w.count, c.author, c.committer, len(c.message), c.message)
	for i, parent := range parents {
		fmt.Fprintf(&w.stream, "%s %s\n", [...]string{"from", "merge"}[min(i, 1)], parent)
	}
	if treeOf != "" {
		fmt.Fprintf(&w.stream, "M 040000 %s \"\"\n", treeOf)
	}
	fmt.Fprintf(&w.stream, "M 040000 %s \"%s\"\n\nget-mark :%d\n", c.tree, configEscapes.Replace(path), w.count)
	return fmt.Sprint(":", w.count)
}

// run returns the new commits' ids, in order.
func (w *rewriter) run(ctx context.Context, g git) ([]string, error) {
	ids, err := g.reading(&w.stream).text(ctx, "fast-import", "--quiet", "--force")
	return records(ids, "\n"), err
}

// project points branch at the folder's history.
func (r *Repository) project(ctx context.Context, branch string) error {
	head, err := r.outer.commitOf(ctx, "HEAD")
	if err != nil || head == "" {
		return err
	}
	if tip, err := r.commitOf(ctx, branch); err != nil || r.pairs()[tip] == head {
		return err
	}
	commits, err := readCommits(ctx, r.outer.git, "--first-parent", head, "--", r.prefix)
	if err != nil {
		return err
	}
	var names, parents, reals []string
	for _, c := range commits {
		names = append(names, c.id+":"+r.prefix)
	}
	trees, err := r.outer.git.given(names, "\n").text(ctx, "cat-file", "--batch-check=%(objectname) %(objecttype)")
	if err != nil {
		return err
	}
	var w rewriter
	for i, line := range records(trees, "\n") {
		if tree, exists := strings.CutSuffix(line, " tree"); exists && i < len(commits) {
			commits[i].tree = tree
			parents, reals = []string{w.add(commits[i], parents, "", "")}, append(reals, commits[i].id)
		}
	}
	if len(reals) == 0 {
		return nil
	}
	ids, err := w.run(ctx, r.git)
	if err != nil {
		return err
	}
	reals[len(reals)-1] = head // so that commits on top of the last one fast-forward HEAD
	return errors.Join(r.addPairs(ids, reals), r.git.run(ctx, "update-ref", branch, ids[len(ids)-1]))
}

// graft makes real commits of a tip that came from the sandbox, and returns the last.
func (r *Repository) graft(ctx context.Context, tip string) (string, error) {
	pairs := r.pairs()
	commits, err := readCommits(ctx, r.git.given(negated(slices.Collect(maps.Keys(pairs))), "\n"), "--ignore-missing", "--stdin", tip, "--")
	if err != nil || len(commits) == 0 {
		return pairs[tip], err
	}
	var w rewriter
	var own []string
	outside := map[string]string{} // the real commit from which each new one has the rest of the repository
	for _, c := range commits {
		var parents []string
		for parent := range strings.FieldsSeq(c.parents) {
			parents, outside[c.id] = append(parents, pairs[parent]), cmp.Or(outside[parent], pairs[parent]) // a merge brings in the host's
		}
		if len(parents) == 0 {
			return "", errors.New("they do not descend from the project's history")
		}
		rest, err := r.git.text(ctx, "rev-parse", outside[c.id]+"^{tree}")
		if err != nil {
			return "", err
		}
		pairs[c.id], own = w.add(c, parents, rest, strings.TrimSuffix(r.prefix, "/")), append(own, c.id)
	}
	reals, err := w.run(ctx, r.git)
	if err != nil {
		return "", err
	}
	real := reals[len(reals)-1]
	pack, err := r.git.given([]string{real}, "\n").output(ctx, "pack-objects", "--quiet", "--stdout", "--revs", "--local")
	if err == nil {
		err = r.outer.git.reading(bytes.NewReader(pack)).run(ctx, "index-pack", "--stdin")
	}
	if err != nil {
		return "", err
	}
	return real, r.addPairs(own, reals)
}
