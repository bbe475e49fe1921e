package githistory

import (
	"errors"
	"strings"
	"testing"
)

func TestTheSandboxSeesWhatTheHostSees(t *testing.T) {
	const origin = "mkdir origin; cd origin\n" + initialize + "commit a; mkdir d; commit d/b; git tag -am one v1; git branch side; commit c; cd ..\n"
	const clone = origin + "git clone -q origin w; cd w; git config user.name T; git config user.email t@example.com\n"
	for name, script := range map[string]string{
		"staged and not": clone + "echo x >>a; git add a; echo y >>a; git mv c e; rm d/b; echo n >new; echo i >intended; git add -N intended",
		"detached":       clone + "git checkout -q --detach; commit loose",
		"unborn":         "mkdir w; cd w\n" + initialize + "echo a >a; git add a; echo b >b",
		"empty":          "mkdir w; cd w\n" + initialize,
		"conflict":       clone + "commit a; git checkout -q side; echo other >a; git commit -qam other; ! git merge main",
		"worktree":       origin + "git -C origin worktree add -q ../w side; cd w; commit f; echo x >>a; git add a",
		"shallow":        origin + `git clone -q --depth 1 "file://$PWD/origin" w`,
		"alternates":     origin + "git clone -q --shared origin w",
		"split index":    clone + "git config core.untrackedCache true; git update-index --split-index; echo x >>a; git add a; git status",
		"sparse":         clone + "git sparse-checkout set --cone --sparse-index nothing",
		"excludes":       clone + "echo mine >>.git/info/exclude; printf '*.swp' >../ignore; git config core.excludesFile ../ignore; touch mine a.swp other",
		"crlf":           clone + "git config core.autocrlf true; rm a; git checkout -q a",
		"sha256":         "mkdir w; cd w; git init -q -b main --object-format=sha256\n" + initialize + "commit a",
		"submodule":      clone + "git -c protocol.file.allow=always submodule -q add ../origin sub; git commit -qm sub",
		"partial": origin + `git -C origin config uploadpack.allowFilter true; (cd origin; commit a); git clone -q --filter=blob:none "file://$PWD/origin" w
			git -C w remote set-url origin https://git.example.com/w`,
	} {
		t.Run(name, func(t *testing.T) {
			host := newFolder(t, script).in("w")
			guest, _ := host.send(nil)
			const view = `git status --porcelain=v2; git symbolic-ref -q HEAD || git rev-parse HEAD; git diff --cached
				git for-each-ref --format='%(objectname) %(refname) %(symref)'; git log --all --format='%H %P'`
			guest.expect(view, host.sh(view))
			guest.sh("git fsck --no-dangling; ! grep -r '" + host.dir + "' .git")
			if pending, err := host.open().Pending(t.Context(), guest.run); err != nil || len(pending) > 0 {
				t.Errorf("pending at the start: %v, %v", pending, err)
			}

			commit := guest.sh("git config user.name T; git config user.email t@example.com; git add -u; commit made; git rev-parse HEAD")
			if fetched := fetch(host, guest); fetched.Commit != commit || fetched.Commits != 1 {
				t.Errorf("fetched %+v, want only %s", fetched, commit)
			}
			host.sh("git fsck --no-dangling")
		})
	}
}

func TestOnlyListedSettingsLeaveTheHost(t *testing.T) {
	host := newFolder(t, initialize+`commit a
		echo SECRET >a; git stash -q; commit SECRET; git reset -q --hard HEAD^
		echo 'echo SECRET' >.git/hooks/pre-commit
		git config user.name 'A "quoted" \ name
[core]'
		git remote add origin https://me:SECRET@git.example.com/p.git?token=SECRET
		git config remote.origin.pushurl https://SECRET@git.example.com/p.git
		git config branch.main.remote origin; git config branch.main.merge refs/heads/main
		git config branch.other.remote https://SECRET@git.example.com/p.git
		git config credential.helper '!echo SECRET'; git config http.extraHeader 'Authorization: SECRET'
		git config url.https://SECRET@git.example.com/.insteadOf https://git.example.com/`)
	guest, _ := host.send(nil)
	guest.expect("git config --local --list", `branch.main.merge=refs/heads/main
branch.main.remote=origin
core.bare=false
core.filemode=true
core.repositoryformatversion=0
remote.origin.fetch=+refs/heads/*:refs/remotes/origin/*
remote.origin.url=https://git.example.com/p.git
user.email=tester@example.com
user.name=A "quoted" \ name
[core]`)
	guest.expect("grep -r SECRET .git || git cat-file --batch-all-objects --batch | grep -a SECRET || echo none", "none")
}

func TestPublicURL(t *testing.T) {
	for address, want := range map[string]string{
		"https://token@example.com/a%20b.git": "https://example.com/a%20b.git",
		"ssh://git:word@example.com:22/a":     "ssh://git@example.com:22/a",
		"git@example.com:team/a.git":          "git@example.com:team/a.git",
		"https://me:12/34@example.com/a":      "",
		"https://me:12#34@example.com/a":      "",
		"me:word@example.com:a":               "",
		"ext::sh -c word":                     "",
		"helper::https://word@example.com/a":  "",
		"file:///home/me/a":                   "",
		"../a":                                "",
	} {
		if got, ok := publicURL(address); ok != (want != "") || ok && got != want {
			t.Errorf("publicURL(%q) = %q, %v, want %q", address, got, ok, want)
		}
	}
}

func TestFilesThatTheSandboxWouldMisjudgeAreNotCommitted(t *testing.T) {
	host := newFolder(t, initialize+`git config filter.lfs.clean 'tr a-z A-Z'; echo 'big filter=lfs' >.gitattributes
		commit big; commit private; commit a; git add .; git commit -qm attributes`)
	guest, notes := host.send(func(path string) bool { return path == "private" })
	guest.expect("rm private; echo x >>a; git add -A; git status --porcelain", "M  a")
	if !strings.Contains(notes, "LFS") {
		t.Errorf("notes: %s", notes)
	}
}

func TestNoVersionOfAnOmittedFileIsInTheHistory(t *testing.T) {
	host := newFolder(t, initialize+`put() { mkdir -p keys; echo "$2" >"$1"; git add "$1"; git commit -qm put; }
		commit a; put keys/gone SECRET-0; git rm -q keys/gone; put keys/k "$(seq 500) SECRET-1"; put keys/same a
		git checkout -qb side; put keys/k SECRET-2; commit b; git checkout -q main; put keys/k "$(seq 500) SECRET-3"
		git merge -q side || put keys/k SECRET-merged; put public "$(seq 500)"; git gc -q
		git branch other side~; echo SECRET-staged >keys/new; git add keys/new`)
	guest, _ := host.send(func(path string) bool { return strings.HasPrefix(path, "keys/") })
	guest.sh("rm -r keys; git config user.name T; git config user.email t@example.com")
	guest.expect("git cat-file --batch-all-objects --batch | grep -ac SECRET- || true", "0")
	guest.expect("git rev-parse main; git status --porcelain; git remote", host.sh("git rev-parse main; git status --porcelain"))
	guest.expect("! git show HEAD:keys/k; git show HEAD:a; git show HEAD:public | wc -l", "a\n500")

	commit := guest.sh(`git fsck --no-dangling; git log -p --all -- . ':!keys' >/dev/null; git commit -qm staged
		echo x >>a; git stash -q; git stash pop -q; git commit -qam edit; git checkout -q other || git reset -q --hard
		git checkout -qb more main; echo c >c; git add -A; git commit -qm c; git gc -q; git rev-parse HEAD`)
	guest.expect("git status --porcelain", "")
	if fetched := fetch(host, guest); fetched.Commit != commit || fetched.Commits != 3 {
		t.Errorf("fetched %+v, want %s", fetched, commit)
	}
	host.expect("git fsck --no-dangling; git show "+commit+":keys/k "+commit+":keys/new", "SECRET-merged\nSECRET-staged")
}

func TestOpenTakesOnlyAFolderThatGitKnows(t *testing.T) {
	root := newFolder(t, "git init -q --bare bare; git init -q top; mkdir top/part")
	for name, want := range map[string]error{"bare": ErrNoRepository, "top/part": ErrNoRepository, "top": nil} {
		if _, err := Open(t.Context(), root.in(name).dir, t.TempDir()); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", name, err, want)
		}
	}
}
