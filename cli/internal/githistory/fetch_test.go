package githistory

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
)

var dev = Sandbox{ID: "sb-1", Name: "dev"}

func fetch(host, guest folder) Fetched {
	host.t.Helper()
	fetched, err := host.open().Fetch(host.t.Context(), guest.run, dev)
	if err != nil {
		host.t.Fatal(err)
	}
	return fetched
}

func pair(t *testing.T) (host, guest folder) {
	host = newFolder(t, initialize+"commit a; commit b")
	guest, _ = host.send(nil)
	return host, guest
}

func TestCommitsComeBackAsOneBranch(t *testing.T) {
	host, guest := pair(t)
	expectPending := func(want ...string) {
		t.Helper()
		if got, err := host.open().Pending(t.Context(), guest.run); err != nil || !slices.Equal(got, want) {
			t.Fatalf("pending: %v, %v, want %v", got, err, want)
		}
	}
	host.sh(`commit meanwhile; printf '#!/bin/sh\ntouch hooked' >.git/hooks/reference-transaction; chmod +x .git/hooks/*`)
	guest.sh("git checkout -q HEAD^")
	expectPending()
	guest.sh("git checkout -qb aside; commit x; git checkout -q main; commit c; commit d; git tag v9; echo e >>a; git stash -q")
	expectPending("main", "aside")

	if got := fetch(host, guest); got.Branch != "space/dev" || got.Commits != 2 || !slices.Equal(got.Left, []string{"aside"}) {
		t.Errorf("fetched %+v", got)
	}
	host.expect("git for-each-ref --format='%(refname) %(subject)'; git status --porcelain", "refs/heads/main meanwhile\nrefs/heads/space/dev d")
	guest.sh("commit e")
	for _, want := range []string{"space/dev", "space/dev.2", ""} {
		if got := fetch(host, guest); got.Branch != want {
			t.Errorf("fetched %+v, want the branch %q", got, want)
		}
	}
	expectPending()
	host.sh("git branch -D space/dev")
	expectPending("main")
	if got := fetch(host, guest); got.Branch != "space/dev" || got.Commits != 3 {
		t.Errorf("fetched again %+v", got)
	}
}

func TestABranchInTheUsersHandsIsNotMoved(t *testing.T) {
	for name, change := range map[string]struct{ host, guest string }{
		"checked out":     {host: "git checkout -q space/dev"},
		"in a worktree":   {host: "git worktree add -q other space/dev"},
		"being rebased":   {host: "git checkout -q space/dev; ! git rebase --exec false main"},
		"added to":        {host: "git checkout -q space/dev; commit mine; git checkout -q main"},
		"moved back":      {host: "git branch -f space/dev main"},
		"another sandbox": {host: `id=$(git rev-parse space/dev); git branch -D space/dev; git update-ref -m 'space: commits of sandbox sb-2' refs/heads/space/dev $id`},
		"rewritten":       {guest: "git commit -q --amend -m other"},
	} {
		t.Run(name, func(t *testing.T) {
			host, guest := pair(t)
			guest.sh("commit c")
			fetch(host, guest)
			host.sh(change.host)
			before := host.sh("git rev-parse space/dev")
			commit := guest.sh(change.guest + "\ncommit d; git rev-parse HEAD")
			fetch(host, guest)
			host.expect("git rev-parse space/dev space/dev.2", before+"\n"+commit)
		})
	}
}

func TestABranchCalledSpaceIsNoObstacle(t *testing.T) {
	host, guest := pair(t)
	host.sh("git branch space")
	guest.sh("commit c")
	if got := fetch(host, guest); got.Branch != "space-dev" {
		t.Errorf("fetched %+v", got)
	}
}

func TestEverySandboxNameMakesABranch(t *testing.T) {
	host, guest := pair(t)
	for name, want := range map[string]string{"v1.2": "space/v1.2", "a..b": "space/a--b", "a.": "space/a-", "a.lock": "space/a-lock", "": "space/sb-1"} {
		guest.sh("commit c")
		if got, err := host.open().Fetch(t.Context(), guest.run, Sandbox{ID: "sb-1", Name: name}); err != nil || got.Branch != want {
			t.Errorf("%q: %+v, %v, want %s", name, got, err, want)
		}
	}
}

func TestABadPackLeavesNoTrace(t *testing.T) {
	const withGitFolder = `tree=$(printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:a) | git mktree); git update-ref HEAD $(git commit-tree -p HEAD -m x $tree)`
	for name, test := range map[string]struct {
		prepare, list, pack, want string
		tighten                   func(*bounds)
	}{
		"a file called .git": {prepare: withGitFolder, want: "hasDotgit"},
		"not a pack":         {pack: "echo this is some other text", want: "not a git pack"},
		"cut short":          {pack: "(" + packCommits + ") | head -c 60", want: "index-pack"},
		"without its files":  {pack: "git rev-parse HEAD | git pack-objects -q --stdout", want: "index-pack"},
		"without the commit": {pack: "git pack-objects -q --stdout </dev/null", want: "did not send"},
		"a tree as the tip":  {list: "echo $(git rev-parse HEAD^{tree}) HEAD", want: "did not send"},
		"an option as a tip": {list: "echo --all HEAD", want: "not a commit's id"},
		"an endless list":    {list: "yes", want: "too long"},
		"an endless pack":    {pack: "yes", tighten: func(b *bounds) { b.packSize = 1 << 20 }, want: "more than 1 MiB"},
		"too many objects":   {tighten: func(b *bounds) { b.objects = 2 }, want: "more than 2 objects"},
		"a huge object":      {prepare: "head -c 9000000 /dev/zero >big; commit big", tighten: func(b *bounds) { b.allocation = 4 << 20 }, want: "over limit"},
	} {
		t.Run(name, func(t *testing.T) {
			host, guest := pair(t)
			guest.sh("commit c\n" + test.prepare)
			lying := func(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) error {
				if instead := map[string]string{listTips: test.list, packCommits: test.pack}[script]; instead != "" {
					script = instead
				}
				return guest.run(ctx, script, stdin, stdout)
			}
			limits := defaultBounds
			if test.tighten != nil {
				test.tighten(&limits)
			}
			before := host.sh("find . | sort")
			if _, err := host.open().fetch(t.Context(), lying, dev, limits); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
			host.expect("find . | sort", before)
		})
	}
}

func TestASandboxWithoutGitHasNothingPending(t *testing.T) {
	host, guest := pair(t)
	withoutGit := func(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) error {
		return guest.run(ctx, "PATH=/nowhere\n"+script, stdin, stdout)
	}
	if pending, err := host.open().Pending(t.Context(), withoutGit); err != nil || len(pending) > 0 {
		t.Errorf("pending: %v, %v", pending, err)
	}
	if stranded, err := host.open().Stranded(t.Context(), withoutGit, nil); err != nil || len(stranded.Phrases()) > 0 {
		t.Errorf("stranded: %+v, %v", stranded, err)
	}
}
