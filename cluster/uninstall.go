package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/kind"
	"example.com/space/cluster/internal/service"
	"example.com/space/cluster/internal/step"
	"example.com/space/cluster/internal/sudo"
	"example.com/space/cluster/internal/uninstall"
	"example.com/space/engine"
)

var clearCache = sudo.Job[string, struct{}]{Name: "clear-cache",
	Work: func(ctx context.Context, dir string, report step.Reporter) (struct{}, error) {
		return struct{}{}, uninstall.ClearCache(ctx, dir, func() { report.Detail("waiting for another process that is filling it") })
	}}

// Uninstall asks, and then deletes the home, its service, Kind's node image and what the cache has of space's own.
// It reports whether there was any of that.
func (h Home) Uninstall(ctx context.Context, operator Operator) (found bool, err error) {
	cacheDir, err := h.user.CacheDir()
	if err != nil {
		return false, err
	}
	record, err := h.files.Inspect()
	if err != nil && !errors.Is(err, home.ErrNoRecord) {
		return false, err
	}
	hasHome, hasCache := err == nil, len(uninstall.InCache(cacheDir)) > 0
	hasImage := record.Mode == engine.ModeKind && record.Kind.Runtime != "" && record.Kind.NodeImage == ""
	var targets []string
	list := func(present bool, what string) {
		if present {
			targets = append(targets, what)
		}
	}
	list(hasHome, h.describePurge())
	list(service.Installed(h.files), "the service "+service.Name(h.files))
	list(hasImage, "Kind's node image, unless a container uses it")
	list(hasCache, "what space keeps in "+cacheDir)
	if len(targets) == 0 {
		return false, nil
	}
	if err := operator.Confirm(ctx, "This deletes:\n  "+strings.Join(targets, "\n  ")+"\nContinue?"); err != nil {
		return true, err
	}
	operator.Confirm = func(context.Context, string) error { return nil }
	if err := h.removeService(ctx, operator); err != nil {
		return true, err
	}
	if err := h.Down(ctx, true, operator); err != nil && !errors.Is(err, ErrNoHome) {
		return true, err
	}
	return true, step.Run(ctx, operator.Progress,
		step.Step{Name: "Delete Kind's node image", Skip: !hasImage, Run: func(ctx context.Context) (string, error) {
			if err := (kind.Mode{Files: h.files}).DeleteNodeImage(ctx, record, operator.root()); err != nil {
				operator.Progress.Note(fmt.Sprintf("The image was not deleted: %v", err))
				return "kept", ctx.Err()
			}
			return "", nil
		}},
		step.Step{Name: "Clear the cache", Skip: !hasCache, Run: func(ctx context.Context) (string, error) {
			if _, err := sudo.Call(ctx, operator.root(), "clear the cache", clearCache, cacheDir); err != nil {
				return "", err
			}
			if others := uninstall.Others(cacheDir); len(others) > 0 {
				operator.Progress.Note(fmt.Sprintf("%s was kept, because it has files that space did not create, such as %q.",
					cacheDir, others[0]))
			}
			return "", nil
		}},
	)
}
