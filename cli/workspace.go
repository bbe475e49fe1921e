package cli

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/space/cli/internal/workspace"
	"example.com/space/cluster"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func addWorkspaceFlag(flags *pflag.FlagSet, dir *string) {
	flags.StringVar(dir, "workspace", "", "copy the project in `DIR` in, and start there; space apply brings changes back")
	_ = cobra.MarkFlagDirname(flags, "workspace") // it fails only for a flag that is not there
}

// workspaceShelf returns where this user keeps the baselines of workspaces.
func workspaceShelf() (shelf workspace.Shelf, err error) {
	config, err := connection()
	if err != nil {
		return shelf, err
	}
	shelf.Viewer = fmt.Sprintf("%x", sha256.Sum256([]byte(config.Token)))
	if home, err := cluster.DefaultHome(); err == nil {
		if own, err := home.Connection(); err == nil && own.APIURL == strings.TrimRight(config.APIURL, "/") {
			shelf.Home = home.Dir()
		}
	}
	shelf.Dir, err = workspace.DefaultDir()
	return shelf, err
}

// packWorkspace comes before the sandbox, so that a bad folder costs none. Without a folder it returns nil.
func packWorkspace(ctx context.Context, dir string) (*workspace.Parcel, error) {
	if dir == "" {
		return nil, nil
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, usageErrorf("--workspace %s is not a folder: give a project's folder, or . for this one", dir)
	}
	shelf, err := workspaceShelf()
	if err != nil {
		return nil, err
	}
	parcel, err := shelf.Pack(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("cannot read the workspace %s: %w", dir, err)
	}
	return parcel, nil
}

func (a *app) deliverWorkspace(ctx context.Context, parcel *workspace.Parcel, to sandbox) error {
	if err := parcel.Deliver(ctx, to.api, to.id); err != nil {
		return fmt.Errorf("cannot copy the workspace in: %w", err)
	}
	for _, note := range parcel.Notes {
		a.Noticef("%s", note)
	}
	a.sweepWorkspaces(ctx)
	return nil
}

// sweepWorkspaces drops the baselines of sandboxes that are gone. What it fails at is left for the next time.
func (a *app) sweepWorkspaces(ctx context.Context) {
	api, err := a.client()
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if shelf, err := workspaceShelf(); err == nil {
		_ = shelf.Sweep(ctx, api)
	}
}

func purgeWorkspaces(home cluster.Home) error {
	dir, err := workspace.DefaultDir()
	if err != nil {
		return nil // then nothing was ever kept
	}
	return workspace.Shelf{Dir: dir, Home: home.Dir()}.Purge()
}

// openWorkspace also returns what the person would type to mean the sandbox.
func (a *app) openWorkspace(ctx context.Context, ref string) (_ *workspace.Workspace, label string, err error) {
	api, err := a.client()
	if err != nil {
		return nil, "", err
	}
	found, err := api.FindSandbox(ctx, ref)
	if err != nil {
		return nil, "", err
	}
	opened, err := openWorkspaceOf(api, found)
	return opened, found.Label(), err
}

func openWorkspaceOf(api *client.Client, of engine.Sandbox) (*workspace.Workspace, error) {
	shelf, err := workspaceShelf()
	if err != nil {
		return nil, err
	}
	return shelf.Open(api, of)
}

// checkTimeout bounds a look for unapplied work, which a sandbox can stall.
const checkTimeout = 2 * time.Minute

// unappliedWork returns a sentence about what deleting a sandbox would lose, or nothing. A check that fails counts as a loss.
func unappliedWork(ctx context.Context, api *client.Client, of engine.Sandbox) string {
	if !workspace.Has(of) || of.State == engine.StateDeleting || of.State == engine.StateDeleted {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	work, err := listUnapplied(ctx, api, of)
	switch {
	case len(work) > 0:
		return fmt.Sprintf("%s has work that is not applied: %s.", of.Label(), strings.Join(work, ", and "))
	case err != nil:
		return mayHaveWork(of.Label(), err)
	default:
		return ""
	}
}

func mayHaveWork(label string, failure error) string {
	return fmt.Sprintf("%s may have work that is not applied. The check failed: %v", label, failure)
}

func listUnapplied(ctx context.Context, api *client.Client, of engine.Sandbox) (work []string, err error) {
	opened, err := openWorkspaceOf(api, of)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	review, err := opened.Review(ctx)
	if err != nil {
		return nil, err
	}
	if len(review.Pending) > 0 {
		work = append(work, english.Plural(len(review.Pending), "changed file", ""))
	}
	branches, err := opened.PendingCommits(ctx)
	if len(branches) > 0 {
		work = append(work, "commits on "+strings.Join(branches, ", "))
	}
	return work, err
}

// keepsWork reports whether a throwaway sandbox has to stay, and says why. It looks even after an interruption. A further one keeps it.
func (f *foreground) keepsWork(in sandbox) bool {
	ctx, cancel := context.WithCancel(context.WithoutCancel(f.ctx))
	defer cancel()
	go func() {
		select {
		case <-f.signals:
			cancel()
		case <-ctx.Done():
		}
	}()
	var reason string
	if found, err := in.api.Sandbox(ctx, in.id); err == nil {
		reason = unappliedWork(ctx, in.api, found)
	} else if engine.CodeOf(err) != engine.CodeNotFound {
		reason = mayHaveWork(in.label, err)
	}
	if reason != "" {
		f.app.Noticef("%s\nTo see it: space diff %s\nTo bring it back: space apply %[2]s", reason, in.label)
	}
	return reason != ""
}

// confirmLoss asks once before sandboxes with unapplied work are deleted. One that cannot be found is left for the deletion to report.
func (a *app) confirmLoss(ctx context.Context, refs []string) error {
	api, err := a.client()
	if err != nil {
		return err
	}
	check := func(ctx context.Context, ref string) (string, error) {
		found, err := api.FindSandbox(ctx, ref)
		if code := engine.CodeOf(err); code == engine.CodeNotFound || code == engine.CodeInvalidRequest || code == engine.CodeConflict {
			return "", nil
		} else if err != nil {
			return "", err
		}
		if loss := unappliedWork(ctx, api, found); loss != "" {
			return fmt.Sprintf("%s\nTo keep it: space apply %s\n", loss, found.Label()), nil
		}
		return "", nil
	}
	var losses string
	for _, checked := range inParallel(ctx, refs, check) {
		if err := errors.Join(checked.err, ctx.Err()); err != nil {
			return err
		}
		losses += checked.value
	}
	return a.Confirm(ctx, losses+"Delete it all the same?", losses == "")
}
