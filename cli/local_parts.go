package cli

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"example.com/space/cli/internal/ports"
	"example.com/space/cli/internal/workspace"
	"example.com/space/engine"
)

// localFlags name what a new sandbox gets from this machine.
type localFlags struct {
	workspace string
	publish   []ports.Mapping
}

func (f *localFlags) addLocalTo(flags *pflag.FlagSet) {
	addWorkspaceFlag(flags, &f.workspace)
	addPublishFlag(flags, &f.publish)
}

// localParts are prepared before the sandbox is created, so that a bad folder or a taken port wastes no sandbox.
type localParts struct {
	// upload is nil without a workspace.
	upload    *workspace.Upload
	listeners ports.Listeners
}

func (a *app) prepareLocalParts(ctx context.Context, flags localFlags) (parts localParts, err error) {
	if parts.listeners, err = a.bindPorts(ctx, flags.publish); err != nil {
		return parts, err
	}
	if parts.upload, err = packWorkspace(ctx, flags.workspace); err != nil {
		parts.close()
	}
	return parts, err
}

func (p localParts) close() {
	if p.listeners.Close(); p.upload != nil {
		p.upload.Close()
	}
}

// deliverLocalParts needs the sandbox to be running only if there is a workspace.
func (a *app) deliverLocalParts(ctx context.Context, parts localParts, to sandbox) error {
	if parts.upload != nil {
		if err := a.deliverWorkspace(ctx, parts.upload, to); err != nil {
			return err
		}
	}
	return a.publishPorts(to, parts.listeners)
}

func (a *app) bindPorts(ctx context.Context, mappings []ports.Mapping) (ports.Listeners, error) {
	if len(mappings) == 0 {
		return nil, nil
	}
	api, err := a.client()
	if err != nil {
		return nil, err
	}
	registry, err := portRegistry()
	if err != nil {
		return nil, err
	}
	return registry.Bind(ctx, api, mappings)
}

func (a *app) publishPorts(to sandbox, listeners ports.Listeners) error {
	if len(listeners) == 0 {
		return nil
	}
	registry, err := portRegistry()
	if err == nil {
		err = registry.Publish(to.id, listeners)
	}
	if err != nil {
		return fmt.Errorf("cannot publish the ports: %w", err)
	}
	for _, listener := range listeners {
		a.Noticef("The sandbox's %s", listener.Announcement())
	}
	return nil
}

// localSandbox is a sandbox with what only this machine knows of it.
type localSandbox struct {
	engine.Sandbox
	Workspace string          `json:"workspace,omitempty"`
	Ports     []ports.Mapping `json:"ports,omitempty"`
}

func withLocalFacts(sandboxes ...engine.Sandbox) []localSandbox {
	workspaces, _ := workspaceRegistry() // without a home folder there are no records
	published, _ := portRegistry()
	served := published.Served()
	described := make([]localSandbox, len(sandboxes))
	for i, sandbox := range sandboxes {
		described[i] = localSandbox{Sandbox: sandbox, Workspace: workspaces.HostDir(sandbox.Annotations), Ports: served[sandbox.ID]}
	}
	return described
}
