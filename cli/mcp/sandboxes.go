package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/space/cli/internal/templatebuild"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
)

func (s *server) addSandboxTools(protocol *sdk.Server) {
	add(s, protocol, tool{
		name: "create_sandbox", title: "Create a sandbox", effect: adds,
		description: "Create an isolated Linux virtual machine to run commands in, from a template or from one of this session's snapshots. " +
			"It is ready when this returns. Reuse a sandbox rather than create one for each command. " +
			"The operator sets its size, network and secrets.",
		refine: func(arguments properties) { arguments.oneOf("template", s.Templates...) },
	}, s.createSandbox)
	add(s, protocol, tool{
		name: "list_sandboxes", title: "List sandboxes and snapshots", effect: reads,
		description: "List the sandboxes and snapshots that this session has made. A paused or suspended sandbox wakes when it is used.",
	}, s.listSandboxes)
	add(s, protocol, tool{
		name: "fork_sandbox", title: "Fork a sandbox", effect: adds,
		description: "Copy a sandbox as it is now, with its files, memory and running processes. The original keeps running, and the copies are independent. " +
			"Use it to try several approaches from one prepared state, and then delete those that failed.",
		refine: func(arguments properties) { arguments.between("count", 1, min(s.MaxSandboxes, engine.MaxForks)) },
	}, s.forkSandbox)
	add(s, protocol, tool{
		name: "delete_sandbox", title: "Delete a sandbox", effect: replaces,
		description: "Delete a sandbox with its files and processes, permanently. Its forks and snapshots remain.",
	}, s.deleteSandbox)
}

type inSandbox struct {
	Sandbox string `json:"sandbox" jsonschema:"The sandbox's id or name."`
}

type sandboxInfo struct {
	ID         engine.SandboxID    `json:"id"`
	Name       *string             `json:"name,omitempty"`
	State      engine.SandboxState `json:"state"`
	Template   *string             `json:"template,omitempty"`
	Resources  engine.Resources    `json:"resources"`
	ForkedFrom engine.SandboxID    `json:"forked_from,omitempty"`
}

func describeSandbox(sandbox engine.Sandbox) sandboxInfo {
	return sandboxInfo{sandbox.ID, sandbox.Name, sandbox.State, sandbox.Template, sandbox.Resources, sandbox.Parent}
}

type createArguments struct {
	Name     string `json:"name,omitempty" jsonschema:"A name to use in place of the id: letters, digits, '_', '.' and '-'."`
	Template string `json:"template,omitempty" jsonschema:"The image to start from. The first is the default."`
	Snapshot string `json:"snapshot,omitempty" jsonschema:"The id or name of a snapshot to start from, instead of a template."`
}

func (s *server) createSandbox(ctx context.Context, api *client.Client, in createArguments) (sandboxInfo, error) {
	create, err := s.request(in)
	if err == nil {
		err = refuseInheritedSecrets(ctx, api, create)
	}
	if err != nil {
		return sandboxInfo{}, err
	}
	started, err := templatebuild.RetryAfterStockBuild(func() ([]engine.OperationRef, error) {
		return s.start(ctx, api, 1, in.Name, func(ctx context.Context) ([]engine.OperationRef, error) {
			ref, err := api.CreateSandbox(ctx, create, client.NoWait())
			return []engine.OperationRef{ref}, err
		})
	}, func(build engine.BuildID) error {
		_, err := api.WaitBuild(ctx, build, nil)
		return err
	})
	if err != nil {
		return sandboxInfo{}, err
	}
	return s.await(ctx, api, started[0])
}

// request returns the operator's create request. The model chooses only the name, and the template or snapshot.
func (s *server) request(in createArguments) (engine.CreateSandbox, error) {
	create := s.Sandbox
	create.Name, create.Template = in.Name, cmp.Or(in.Template, s.Templates[0])
	switch {
	case !slices.Contains(s.Templates, create.Template):
		return create, fmt.Errorf("the operator allows only the templates %q", s.Templates)
	case in.Snapshot == "":
		return create, nil
	case in.Template != "":
		return create, errors.New("a snapshot fixes the template: leave out one of them")
	}
	snapshot, err := s.snapshots.find(in.Snapshot)
	create.FromSnapshot, create.Template, create.Resources = string(snapshot), "", engine.Resources{}
	return create, err
}

// refuseInheritedSecrets guards against a template that is a snapshot, which brings its own secrets unless others are named.
func refuseInheritedSecrets(ctx context.Context, api *client.Client, create engine.CreateSandbox) error {
	if create.Template == "" || len(create.Secrets) > 0 {
		return nil
	}
	template, err := api.Template(ctx, create.Template)
	switch {
	case engine.CodeOf(err) == engine.CodeNotFound: // a stock template that is yet to be built, or else the create says so
		return nil
	case err == nil && template.Manifest.Snapshot != "":
		return fmt.Errorf("template %s is a snapshot, which may bring secrets of its own: the operator must replace them with --secret, "+
			"or name a built template", create.Template)
	default:
		return err
	}
}

// start sends a request that makes count sandboxes, if they fit within the limit.
func (s *server) start(ctx context.Context, api *client.Client, count int, name string,
	send func(context.Context) ([]engine.OperationRef, error),
) (started []engine.OperationRef, err error) {
	exists := func(id engine.SandboxID) bool {
		sandbox, err := api.Sandbox(ctx, id)
		return engine.CodeOf(err) != engine.CodeNotFound && sandbox.State != engine.StateDeleted
	}
	err = s.sandboxes.admit(count, name, exists, func() (ids []engine.SandboxID, err error) {
		ctx, cancel := retry.WithGrace(ctx, grace)
		defer cancel()
		if started, err = send(ctx); err != nil {
			return nil, err
		}
		for _, ref := range started {
			ids = append(ids, ref.SandboxID)
		}
		return ids, nil
	})
	return started, err
}

// await returns a new sandbox once it runs. Otherwise it deletes it, since the model never learns its id.
func (s *server) await(ctx context.Context, api *client.Client, creation engine.OperationRef) (sandboxInfo, error) {
	var sandbox engine.Sandbox
	_, err := api.Wait(ctx, creation)
	if err == nil {
		sandbox, err = api.Sandbox(ctx, creation.SandboxID)
	}
	if err != nil {
		ctx, cancel := retry.WithGrace(ctx, grace)
		defer cancel()
		if _, err := api.DeleteSandbox(ctx, creation.SandboxID, client.NoWait()); isGone(err) {
			s.sandboxes.forget(creation.SandboxID)
		}
	}
	return describeSandbox(sandbox), err
}

type forkArguments struct {
	inSandbox
	Count int    `json:"count,omitempty" jsonschema:"How many copies to make, all from one moment. By default 1."`
	Name  string `json:"name,omitempty" jsonschema:"A name for a single copy."`
}

type forks struct {
	Sandboxes []sandboxInfo `json:"sandboxes"`
	Note      string        `json:"note,omitempty"`
}

func (s *server) forkSandbox(ctx context.Context, api *client.Client, in forkArguments) (made forks, err error) {
	parent, err := s.sandboxes.find(in.Sandbox)
	if err != nil {
		return made, err
	}
	fork := engine.Fork{Count: max(in.Count, 1), Name: in.Name}
	started, err := s.start(ctx, api, fork.Count, in.Name, func(ctx context.Context) ([]engine.OperationRef, error) {
		forked, err := api.ForkSandbox(ctx, parent, fork, client.NoWait())
		return forked.Children, err
	})
	if err != nil {
		return made, err
	}
	var failure error
	for _, creation := range started {
		child, err := s.await(ctx, api, creation)
		if failure = cmp.Or(failure, err); err == nil {
			made.Sandboxes = append(made.Sandboxes, child)
		}
	}
	if failure != nil && len(made.Sandboxes) > 0 {
		made.Note = fmt.Sprintf("Only %d of %d copies could be made: %.500s", len(made.Sandboxes), fork.Count, failure)
		return made, nil
	}
	return made, failure
}

type inventory struct {
	Sandboxes []sandboxInfo  `json:"sandboxes"`
	Snapshots []snapshotInfo `json:"snapshots"`
}

func (s *server) listSandboxes(ctx context.Context, api *client.Client, _ struct{}) (inventory, error) {
	all := inventory{[]sandboxInfo{}, []snapshotInfo{}}
	sandboxes, err := api.Sandboxes(ctx, Label)
	if err != nil {
		return all, err
	}
	for _, sandbox := range sandboxes {
		if s.sandboxes.has(sandbox.ID) {
			all.Sandboxes = append(all.Sandboxes, describeSandbox(sandbox))
		}
	}
	snapshots, err := api.Snapshots(ctx, "")
	for _, snapshot := range snapshots {
		if s.snapshots.has(snapshot.ID) {
			all.Snapshots = append(all.Snapshots, describeSnapshot(snapshot))
		}
	}
	return all, err
}

type deleted struct {
	Deleted string `json:"deleted"`
}

func (s *server) deleteSandbox(ctx context.Context, api *client.Client, in inSandbox) (deleted, error) {
	id, err := s.sandboxes.find(in.Sandbox)
	if err != nil {
		return deleted{}, err
	}
	deletion, err := api.DeleteSandbox(ctx, id)
	if err == nil {
		_, err = api.Wait(ctx, deletion)
	}
	if !isGone(err) {
		return deleted{}, err
	}
	s.sandboxes.forget(id)
	return deleted{string(id)}, nil
}
