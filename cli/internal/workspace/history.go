package workspace

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"example.com/space/cli/internal/githistory"
	"example.com/space/engine"
)

// exportHistory packs a folder's git history. If that fails, it returns a note for the user, and the files are sent
// without it.
func exportHistory(ctx context.Context, dir string) (export *githistory.Export, notes []string) {
	repository, err := githistory.Open(ctx, dir)
	if err == nil {
		export, err = repository.Export(ctx)
	}
	if err != nil && !errors.Is(err, githistory.ErrNoRepository) {
		return nil, []string{fmt.Sprintf("The workspace has no git history: %v", err)}
	}
	return export, nil
}

func (p *Upload) packHistory(ctx context.Context, archive *tar.Writer) error {
	if p.history == nil {
		return nil
	}
	var omits func(path string) bool // stays nil without a .spaceignore, which spares a search of the whole history
	for name := range p.entries {
		if path.Base(name) == spaceignore {
			omits = p.omits
		}
	}
	err := p.history.WriteTar(ctx, archive, omits)
	p.Notes = append(p.Notes, p.history.Notes()...)
	return err
}

// PendingCommits names the sandbox's branches with commits that the host lacks.
func (w *Workspace) PendingCommits(ctx context.Context) ([]string, error) {
	if !w.HasHistory {
		return nil, nil
	}
	repository, err := githistory.Open(ctx, w.HostDir)
	if err != nil {
		return nil, err
	}
	return repository.Pending(ctx, w.runScript)
}

// Stranded finds the git work that neither applying the review nor FetchCommits brings back.
func (w *Workspace) Stranded(ctx context.Context, review Review) (githistory.Stranded, error) {
	if !w.HasHistory {
		return githistory.Stranded{}, nil
	}
	repository, err := githistory.Open(ctx, w.HostDir)
	if err != nil {
		return githistory.Stranded{}, err
	}
	return repository.Stranded(ctx, w.runScript, func(path string) bool { return review.files[path].Kind != Absent })
}

// FetchCommits brings the sandbox's commits back, a branch for each of its branches. It returns those that arrived also with an error.
func (w *Workspace) FetchCommits(ctx context.Context, pending []string) (branches []githistory.Fetched, err error) {
	if len(pending) == 0 {
		return nil, nil
	}
	repository, err := githistory.Open(ctx, w.HostDir)
	if err != nil {
		return nil, err
	}
	for range pending {
		fetched, err := repository.Fetch(ctx, w.runScript, githistory.Sandbox{ID: string(w.sandbox), Name: w.name})
		if err != nil || fetched.Branch == "" {
			return branches, err
		}
		if branches = append(branches, fetched); len(fetched.Left) == 0 {
			break
		}
	}
	return branches, nil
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
