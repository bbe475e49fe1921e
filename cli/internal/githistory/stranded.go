package githistory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
)

const (
	// An annotated tag goes by what it points at, so that the user can make the same one on the host.
	refFormat = "--format=%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end) %(refname)"

	// Its answer has four parts, with a NUL between them: refs, the tags that went in, what is staged, and the
	// files that differ from the index. The last can take a read of every file, so it is left out if nothing is staged.
	listStranded = withGit + `set -e
git --git-dir=.git for-each-ref '` + refFormat + `' refs/stash refs/tags
printf '\0'
[ ! -e .git/` + sentTagsFile + ` ] || cat .git/` + sentTagsFile + `
printf '\0'
changes() { git --git-dir=.git diff --no-ext-diff --no-renames "$@"; }
changes --cached --quiet && exit
changes --cached --raw -z --no-abbrev --diff-filter=AMT
printf '\0'
changes --name-only -z`
)

// Stranded is work in the sandbox's repository that the host lacks, and that Fetch does not bring.
type Stranded struct {
	Stash  bool     `json:"stash,omitempty"`
	Tags   []string `json:"tags,omitempty"`
	Staged []string `json:"staged,omitempty"` // the paths whose staged content is in no file that comes back
}

// Phrases names each kind of work that there is.
func (s Stranded) Phrases() (phrases []string) {
	if s.Stash {
		phrases = append(phrases, "a stash")
	}
	if len(s.Tags) > 0 {
		phrases = append(phrases, english.PluralWord(len(s.Tags), "the tag", "")+" "+someOf(s.Tags))
	}
	if len(s.Staged) > 0 {
		phrases = append(phrases, "what is staged of "+someOf(s.Staged))
	}
	return phrases
}

func someOf(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Stranded looks at the sandbox's stash, tags and index. carried says whether a file of its work tree comes back by other means.
func (r *Repository) Stranded(ctx context.Context, guest Guest, carried func(path string) bool) (stranded Stranded, err error) {
	answer, err := ask(ctx, guest, listStranded)
	if err != nil {
		return stranded, fmt.Errorf("read the sandbox's git tags and index: %w", err)
	}
	refs, answer, _ := strings.Cut(answer, "\x00")
	sent, index, _ := strings.Cut(answer, "\x00")
	own, err := r.tags(ctx)
	if err != nil {
		return stranded, err
	}
	known := setOf(append(own, records(sent, "\n")...))
	for _, line := range records(refs, "\n") {
		if _, ref, _ := strings.Cut(line, " "); ref == "refs/stash" {
			stranded.Stash = true
		} else if !known[line] {
			stranded.Tags = append(stranded.Tags, shown(strings.TrimPrefix(ref, "refs/tags/")))
		}
	}
	stranded.Staged, err = r.onlyStaged(ctx, records(index, "\x00"), carried)
	return stranded, err
}

func (r *Repository) tags(ctx context.Context) ([]string, error) {
	listed, err := r.git.text(ctx, "for-each-ref", refFormat, "refs/tags")
	return records(listed, "\n"), err
}

// onlyStaged returns the paths whose content exists only in the sandbox's index. It skips content that the host has,
// which includes everything that was staged when the history was sent.
func (r *Repository) onlyStaged(ctx context.Context, index []string, carried func(string) bool) (paths []string, err error) {
	end := slices.Index(index, "")
	if end < 0 {
		end = len(index)
	}
	differs := setOf(index[end:])
	var candidates, ids []string
	for entry := range slices.Chunk(index[:end], 2) {
		facts := strings.Split(entry[0], " ") // two modes, two ids and a status
		if len(entry) != 2 || len(facts) != 5 || !objectID().MatchString(facts[3]) {
			return nil, fmt.Errorf("read the sandbox's git index: %.80q is not an entry", entry[0])
		}
		if path := entry[1]; differs[path] || !carried(path) {
			candidates, ids = append(candidates, path), append(ids, facts[3])
		}
	}
	blobs, err := objectsAmong(ctx, r.git, "blob", ids)
	onHost := setOf(blobs)
	for i, path := range candidates {
		if !onHost[ids[i]] {
			paths = append(paths, shown(path))
		}
	}
	return paths, err
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
