package githistory

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/space/engine/lib/termtext"
)

// Guest runs a shell script in the sandbox's copy of the workspace, and fails if the script does. stdin may be nil.
// What it answers is hostile.
type Guest func(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) error

// tip is a commit that the sandbox has a name for.
type tip struct {
	commit, name string
	isHead       bool
}

const (
	maxListSize = 16 << 20

	withGit = "[ -e .git ] && command -v git >/dev/null || exit 0\n"

	// show-ref exits with 1 where there is no commit yet.
	listTips = withGit + `git --git-dir=.git show-ref --head --heads || [ $? = 1 ] || exit
[ ! -e .git/` + sentFile + ` ] || cat .git/` + sentFile
)

var objectID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`) })

// Pending names the sandbox's branches, and its detached HEAD, that have commits which no ref of the host reaches.
func (r *Repository) Pending(ctx context.Context, guest Guest) ([]string, error) {
	tips, _, err := askTips(ctx, guest)
	if err == nil {
		tips, err = r.lacking(ctx, tips)
	}
	return namesOf(tips), err
}

// askTips returns the tips that differ from those that went in, with HEAD's first, and the commits that went in.
func askTips(ctx context.Context, guest Guest) (tips []tip, sent []string, err error) {
	answer, err := ask(ctx, guest, listTips)
	if err != nil {
		return nil, nil, fmt.Errorf("read the sandbox's git branches: %w", err)
	}
	wentIn := map[string]bool{}
	for _, line := range records(answer, "\n") {
		commit, ref, named := strings.Cut(line, " ")
		switch {
		case !objectID().MatchString(commit):
			return nil, nil, fmt.Errorf("read the sandbox's git branches: %.80q is not a commit's id", commit)
		case !named:
			sent, wentIn[commit] = append(sent, commit), true
		case len(tips) > 0 && tips[0] == tip{commit, "HEAD", true}:
			tips[0].name = branchName(ref)
		default:
			tips = append(tips, tip{commit, branchName(ref), ref == "HEAD"})
		}
	}
	return slices.DeleteFunc(tips, func(t tip) bool { return wentIn[t.commit] }), sent, nil
}

func branchName(ref string) string {
	return shown(strings.TrimPrefix(ref, "refs/heads/"))
}

func shown(name string) string { return termtext.Line(fmt.Sprintf("%.100s", name)) }

// ask returns what a script prints in the sandbox.
func ask(ctx context.Context, guest Guest, script string) (string, error) {
	var answer strings.Builder
	limited := &limitedWriter{to: &answer, limit: maxListSize, full: errors.New("their list is too long")}
	err := limited.explain(guest(ctx, script, nil, limited))
	return answer.String(), err
}

func namesOf(tips []tip) []string {
	var names []string
	for _, t := range tips {
		names = append(names, t.name)
	}
	return names
}

// lacking returns the tips that no ref of the host reaches. An object that exists but is unreachable does not count,
// because `git gc` may delete it.
func (r *Repository) lacking(ctx context.Context, tips []tip) ([]tip, error) {
	real, _ := r.real("")
	realID := func(t tip) string { _, id := r.real(t.commit); return id }
	var ids []string
	for _, t := range tips {
		ids = append(ids, realID(t))
	}
	present, err := commitsAmong(ctx, real.git, ids)
	if err != nil || len(present) == 0 {
		return tips, err
	}
	unreached, err := real.git.given(present, "\n").text(ctx, "rev-list", "--stdin", "--not", "--all")
	if err != nil {
		return nil, err
	}
	reached := setOf(present)
	for _, id := range records(unreached, "\n") {
		delete(reached, id)
	}
	return slices.DeleteFunc(slices.Clone(tips), func(t tip) bool { return reached[realID(t)] }), nil
}

// commitsAmong keeps the ids that are commits in g's repository.
func commitsAmong(ctx context.Context, g git, ids []string) ([]string, error) {
	return objectsAmong(ctx, g, "commit", ids)
}

func objectsAmong(ctx context.Context, g git, kind string, ids []string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	listed, err := g.given(ids, "\n").text(ctx, "cat-file", "--batch-check=%(objectname) %(objecttype)")
	var found []string
	for _, line := range records(listed, "\n") {
		if id, matches := strings.CutSuffix(line, " "+kind); matches {
			found = append(found, id)
		}
	}
	return found, err
}

// limitedWriter returns the error full once more than limit bytes have been written.
type limitedWriter struct {
	to    io.Writer
	limit int64
	full  error
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	if w.limit -= int64(len(p)); w.limit < 0 {
		return 0, w.full
	}
	return w.to.Write(p)
}

// explain replaces err with the limit's error if the limit was exceeded.
func (w *limitedWriter) explain(err error) error {
	if w.limit < 0 {
		return w.full
	}
	return err
}
