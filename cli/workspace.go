package cli

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/space/cli/internal/workspace"
	"example.com/space/cluster"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func addWorkspaceFlag(flags *pflag.FlagSet, dir *string) {
	flags.StringVar(dir, "workspace", "",
		"copy the project in `DIR` into the sandbox, and start commands there; space apply copies changes back")
	_ = cobra.MarkFlagDirname(flags, "workspace") // it fails only for a flag that is not there
}

// workspaceRegistry returns the registry in which this user's workspace baselines are stored.
func workspaceRegistry() (registry workspace.Registry, err error) {
	config, err := connection()
	if err != nil {
		return registry, err
	}
	registry.Viewer = fmt.Sprintf("%x", sha256.Sum256([]byte(config.Token)))
	if home, own := homeOf(strings.TrimRight(config.APIURL, "/")); own {
		registry.Home = home.Dir()
	}
	registry.Dir, err = workspace.DefaultDir()
	return registry, err
}

// packWorkspace reads the folder before the sandbox is created, so that a bad folder wastes no sandbox. It returns nil
// if dir is empty.
func packWorkspace(ctx context.Context, dir string) (*workspace.Upload, error) {
	if dir == "" {
		return nil, nil
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, usageErrorf("--workspace %s is not a folder: give a project's folder, or . for this one", dir)
	}
	registry, err := workspaceRegistry()
	if err != nil {
		return nil, err
	}
	upload, err := registry.Pack(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("cannot read the workspace %s: %w", dir, err)
	}
	return upload, nil
}

func (a *app) deliverWorkspace(ctx context.Context, upload *workspace.Upload, to sandbox) error {
	if err := upload.Deliver(ctx, to.api, to.id); err != nil {
		return fmt.Errorf("cannot copy the workspace in: %w", err)
	}
	for _, note := range upload.Notes {
		a.Noticef("%s", note)
	}
	a.sweepWorkspaces(ctx)
	return nil
}

// sweepWorkspaces deletes the baselines of sandboxes that can no longer be recovered. After a failure, the next sweep
// tries again.
func (a *app) sweepWorkspaces(ctx context.Context) {
	api, err := a.client()
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if registry, err := workspaceRegistry(); err == nil {
		_ = registry.Sweep(ctx, api)
	}
}

func purgeWorkspaces(home cluster.Home) error {
	dir, err := workspace.DefaultDir()
	if err != nil {
		return nil // then nothing was ever kept
	}
	return workspace.Registry{Dir: dir, Home: home.Dir()}.Purge()
}

// openWorkspace returns a sandbox's workspace, and the sandbox's name or id.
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
	registry, err := workspaceRegistry()
	if err != nil {
		return nil, err
	}
	return registry.Open(api, of)
}
