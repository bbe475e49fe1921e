package githistory

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Sandbox says whose commits are fetched. Its name names the branch; its id tells it from an earlier one of that name.
type Sandbox struct{ ID, Name string }

// Fetched is what came back.
type Fetched struct {
	Branch  string   `json:"branch,omitempty"` // empty if there was nothing new
	Commit  string   `json:"commit,omitempty"`
	Commits int      `json:"commits"`
	Left    []string `json:"left,omitempty"` // what is still pending
	// IsHead is set if the sandbox's files are on top of this commit.
	IsHead bool `json:"-"`
}

// bounds limits what a sandbox's pack may cost the host.
type bounds struct {
	packSize   int64
	objects    uint32
	allocation int64 // the most that git may ask for at once, which stops a small delta that unfolds into a huge file
	checkTime  time.Duration
}

var defaultBounds = bounds{packSize: 1 << 30, objects: 1_000_000, allocation: 1 << 30, checkTime: 5 * time.Minute}

// packCommits stores the object list in a variable, because a pipe would hide a failure of rev-list. It skips the blobs
// that the host withheld.
const packCommits = `objects=$(git --git-dir=.git rev-list --objects --ignore-missing --missing=allow-promisor --stdin) || exit
{ [ -z "$objects" ] || printf '%s\n' "$objects"; } | git --git-dir=.git pack-objects --quiet --stdout --delta-base-offset`

// Fetch brings the commits of the sandbox's HEAD to a branch, or if that has none, those of its first branch that has.
// It changes nothing else in the repository.
func (r *Repository) Fetch(ctx context.Context, guest Guest, from Sandbox) (Fetched, error) {
	return r.fetch(ctx, guest, from, defaultBounds)
}

func (r *Repository) fetch(ctx context.Context, guest Guest, from Sandbox, limits bounds) (Fetched, error) {
	tips, sent, err := askTips(ctx, guest)
	if err == nil {
		tips, err = r.lacking(ctx, tips)
	}
	if err != nil || len(tips) == 0 {
		return Fetched{Left: namesOf(tips)}, err
	}

	fetched := Fetched{Commit: tips[0].commit, IsHead: tips[0].isHead}
	if fetched.Commits, err = r.receive(ctx, guest, fetched.Commit, sent, limits); err != nil {
		return Fetched{}, fmt.Errorf("the commits of %s stay in the sandbox: %w", tips[0].name, err)
	}
	if r.outer != nil {
		if fetched.Commit, err = r.graft(ctx, fetched.Commit); err != nil {
			return Fetched{}, fmt.Errorf("the commits of %s stay in the sandbox: %w", tips[0].name, err)
		}
	}
	if fetched.Branch, err = cmp.Or(r.outer, r).setBranch(ctx, from, fetched.Commit); err != nil {
		return Fetched{}, fmt.Errorf("make a branch for the sandbox's commits: %w", err)
	}
	tips, err = r.lacking(ctx, tips)
	fetched.Left = namesOf(tips)
	return fetched, err
}

// receive adds commit and its history to the repository's objects, once they have passed every check in a quarantine
// folder. It returns the number of new commits.
func (r *Repository) receive(ctx context.Context, guest Guest, commit string, sent []string, limits bounds) (int, error) {
	request, err := r.request(ctx, commit, sent)
	if err != nil {
		return 0, err
	}
	quarantine, err := os.MkdirTemp(r.objects(), "tmp_objdir-space-") // `git gc` clears this prefix, should we be killed
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(quarantine)
	if err := os.Mkdir(filepath.Join(quarantine, "pack"), 0o700); err != nil {
		return 0, err
	}
	pack, err := os.Create(filepath.Join(quarantine, "incoming"))
	if err != nil {
		return 0, err
	}
	defer pack.Close()
	if err := download(ctx, guest, request, pack, limits); err != nil {
		return 0, err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, limits.checkTime, fmt.Errorf("checking them took more than %s", limits.checkTime))
	defer cancel()
	apart := r.git.with("GIT_OBJECT_DIRECTORY="+quarantine, borrowing(r.objects()), fmt.Sprint("GIT_ALLOC_LIMIT=", limits.allocation))
	count, err := check(ctx, apart, pack, commit)
	if err != nil {
		return 0, err
	}
	return count, r.admit(filepath.Join(quarantine, "pack"))
}

// request asks for commit, less all that the host is known to have.
func (r *Repository) request(ctx context.Context, commit string, sent []string) (string, error) {
	kept, err := commitsAmong(ctx, r.git, sent)
	if err != nil {
		return "", err
	}
	current, err := r.git.text(ctx, "rev-parse", "--branches", "--tags")
	return strings.Join(slices.Concat([]string{commit}, kept, records(current, "\n")), "\n^") + "\n", err
}

func download(ctx context.Context, guest Guest, request string, pack *os.File, limits bounds) error {
	limited := &limitedWriter{to: pack, limit: limits.packSize, full: fmt.Errorf("they take more than %d MiB", limits.packSize>>20)}
	if err := limited.explain(guest(ctx, packCommits, strings.NewReader(request), limited)); err != nil {
		return err
	}
	var header [12]byte // "PACK", a version and the number of objects
	if _, err := pack.ReadAt(header[:], 0); err != nil || string(header[:4]) != "PACK" {
		return errors.New("what it sent is not a git pack")
	}
	if binary.BigEndian.Uint32(header[8:]) > limits.objects {
		return fmt.Errorf("they hold more than %d objects", limits.objects)
	}
	_, err := pack.Seek(0, io.SeekStart)
	return err
}

// check has git verify each object, and that the history of commit is whole.
func check(ctx context.Context, apart git, pack io.Reader, commit string) (int, error) {
	if err := apart.reading(pack).run(ctx, "index-pack", "--stdin", "--strict"); err != nil {
		return 0, err
	}
	if found, err := commitsAmong(ctx, apart, []string{commit}); err != nil {
		return 0, err
	} else if !slices.Equal(found, []string{commit}) {
		return 0, fmt.Errorf("it did not send the commit %s", commit)
	}
	if err := apart.run(ctx, "rev-list", "--objects", "--quiet", commit, "--not", "--all", "--"); err != nil {
		return 0, err
	}
	count, err := apart.text(ctx, "rev-list", "--count", commit, "--not", "--all", "--")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(count)
}

// admit moves a checked pack into the repository. Its index goes last, since that makes git see it.
func (r *Repository) admit(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	packs := filepath.Join(r.objects(), "pack")
	if err := os.MkdirAll(packs, 0o777); err != nil {
		return err
	}
	for _, suffix := range []string{".pack", ".idx"} {
		for _, file := range files {
			if !strings.HasSuffix(file.Name(), suffix) {
				continue
			}
			if err := os.Rename(filepath.Join(dir, file.Name()), filepath.Join(packs, file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}
