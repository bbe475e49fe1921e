package githistory

import (
	"context"
	"io"
	"strings"
	"testing"
)

func TestWorkThatIsNoCommitOnABranchIsFound(t *testing.T) {
	const history = "commit a; commit b; git tag light; git tag -am note heavy; echo half >>b; git add b; echo more >>b"
	for name, c := range map[string]struct{ before, guest, after, want string }{
		"all that went in":          {before: history},
		"tags that the host moved":  {before: history, after: "git tag -d light; git tag -f heavy HEAD^"},
		"a stash":                   {before: "commit a", guest: "echo x >a; git stash -q", want: "a stash"},
		"a stash without its log":   {before: "commit a", guest: "echo x >a; git stash -q; rm -r .git/logs", want: "a stash"},
		"a tag on an old commit":    {before: history, guest: "git tag v1 HEAD^", want: "the tag v1"},
		"a tag that was moved":      {before: history, guest: "git tag -f light HEAD^", want: "the tag light"},
		"a commit with only a tag":  {before: "commit a", guest: "commit c; git tag -am note v1; git reset -q --hard HEAD^", want: "the tag v1"},
		"a tag that the host made":  {before: history, guest: "git tag -am note v1", after: "git tag v1"},
		"many tags":                 {before: history, guest: "for n in 1 2 3 4 5; do git tag v$n; done", want: "the tags v1, v2, v3 and 2 more"},
		"staged as the file is":     {before: history, guest: "echo new >a; git add a; git rm -qf --cached b"},
		"staged and changed back":   {before: history, guest: "echo new >a; git add a; echo a >a", want: "what is staged of a"},
		"staged and ignored":        {before: history, guest: "echo new >ignored; git add -f ignored", want: "what is staged of ignored"},
		"staged before any commit":  {guest: `echo new >"x y"; git add .; rm "x y"`, want: "what is staged of x y"},
		"only a deletion is staged": {before: "commit a; commit b", guest: "git rm -q a; echo x >b"},
	} {
		t.Run(name, func(t *testing.T) {
			host := newFolder(t, initialize+c.before)
			guest, _ := host.send(nil)
			guest.sh(c.guest)
			host.sh(c.after)
			stranded, err := host.open().Stranded(t.Context(), guest.run, func(path string) bool { return path != "ignored" })
			if got := strings.Join(stranded.Phrases(), "; "); err != nil || got != c.want {
				t.Errorf("got %q, %v, want %q", got, err, c.want)
			}
		})
	}
}

func TestAnIndexThatCannotBeReadIsAnError(t *testing.T) {
	host, guest := pair(t)
	guest.sh("echo broken >.git/index")
	lying := func(ctx context.Context, _ string, stdin io.Reader, stdout io.Writer) error {
		return guest.run(ctx, `printf '\0\0:1 1 1 --all M\0a\0'`, stdin, stdout)
	}
	for want, guest := range map[string]Guest{"tags and index": guest.run, "not an entry": lying} {
		if _, err := host.open().Stranded(t.Context(), guest, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
