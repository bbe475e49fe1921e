package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"example.com/space/cli/internal/project"
	"example.com/space/cli/internal/templatebuild"
	"example.com/space/cli/internal/workspace"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/templates"
)

// projectCreation makes a project's sandbox.
type projectCreation struct {
	*app
	api     *client.Client
	project *project.Project
	flags   projectFlags
	// request has what the file and the flags say together.
	request engine.CreateSandbox
	// key stands for all that decides the state after set-up, except the project's files.
	key string
}

func (c *projectCreation) create(ctx context.Context) (created engine.Sandbox, err error) {
	if c.request, err = c.mergedRequest(); err != nil {
		return created, err
	}
	source, err := c.readDockerfile(ctx)
	if err != nil {
		return created, err
	}
	if err := c.askForGrants(ctx, source.Dockerfile); err != nil {
		return created, err
	}
	if len(c.project.Unsupported) > 0 {
		c.Noticef("Left out of %s, as not supported: %s.", c.project.File, strings.Join(c.project.Unsupported, ", "))
	}
	base, err := c.baseTemplate(ctx, source)
	if err != nil {
		return created, err
	}
	settings := c.request
	settings.Name, settings.Metadata, settings.Deadline = "", nil, nil
	_, noGit := os.Lstat(filepath.Join(c.project.Dir, ".git")) // a set-up from before git init has no repository
	c.key = fingerprint([]string{fingerprint(c.project), fingerprint(settings), string(base.Digest), fmt.Sprint(noGit == nil)})
	if created, found, err := c.fromSavedSetup(ctx); found || err != nil {
		return created, err
	}
	return c.fromScratch(ctx, base)
}

func (c *projectCreation) mergedRequest() (engine.CreateSandbox, error) {
	flags, p := c.flags.create, c.project
	flags.template = cmp.Or(flags.template, p.Template)
	flags.secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(flags.secrets, p.Secrets))))
	if flags.network.file == nil && flags.network.preset == "" {
		flags.network.preset, flags.network.allow = p.Network, slices.Concat(p.Allow, flags.network.allow)
	}
	flags.network.deny = slices.Concat(p.Deny, flags.network.deny)
	request, err := flags.request()
	size := &request.Resources
	size.VCPU, size.MemoryMiB = cmp.Or(size.VCPU, p.Resources.VCPU), cmp.Or(size.MemoryMiB, p.Resources.MemoryMiB)
	if c.flags.forAgent != nil {
		size.VCPU, size.MemoryMiB = cmp.Or(size.VCPU, min(agentCPUs, runtime.NumCPU())), cmp.Or(size.MemoryMiB, agentMemoryMiB)
	}
	size.DiskMiB = cmp.Or(size.DiskMiB, p.Resources.DiskMiB)
	return request, err
}

// readDockerfile returns the zero value if the project starts from a template.
func (c *projectCreation) readDockerfile(ctx context.Context) (source templatebuild.Source, err error) {
	switch build := c.project.Build; {
	case build == nil || c.flags.create.template != "":
		return source, nil
	case build.Dockerfile != "":
		return templatebuild.Read(ctx, build.Context, build.Dockerfile, nil)
	case strings.ContainsAny(build.Image, " \t\n$"):
		return source, fmt.Errorf("%s: %.80q is not the name of an image", c.project.File, build.Image)
	default:
		return templatebuild.Source{Dockerfile: "FROM " + build.Image + "\n"}, nil
	}
}

func (c *projectCreation) askForGrants(ctx context.Context, dockerfile string) error {
	dir, err := stateDir(approvalsDir)
	if err != nil {
		return err
	}
	grants := c.project.Grants(dockerfile)
	return project.Approvals(dir).Require(c.project, grants, func(isNew func(project.Grant) bool) error {
		question := c.project.File + " asks for what is outside the project:\n"
		for _, grant := range grants {
			if question += "  " + string(grant); !isNew(grant) {
				question += " (as before)"
			}
			question += "\n"
		}
		return c.Confirm(ctx, question+"Give this to the project's sandbox?", c.flags.yes)
	})
}

func (c *projectCreation) baseTemplate(ctx context.Context, source templatebuild.Source) (engine.Template, error) {
	if source.Dockerfile != "" {
		request := engine.CreateBuild{Dockerfile: source.Dockerfile, Target: c.project.Build.Target, Args: c.project.Build.Args}
		return c.buildTemplate(ctx, "base", client.BuildOptions{Request: request, ContextDir: source.ContextDir, IgnoreFile: source.Ignore})
	}
	template, err := c.api.Template(ctx, c.request.Template)
	if _, isStock := templates.Stock(c.request.Template); isStock && engine.CodeOf(err) == engine.CodeNotFound {
		// The build makes the stock template first.
		if _, err = c.buildTemplate(ctx, "base", client.BuildOptions{Request: engine.CreateBuild{Dockerfile: "FROM " + c.request.Template}}); err == nil {
			return c.api.Template(ctx, c.request.Template)
		}
	}
	return template, err
}

// buildTemplate builds one of the project's own templates, under the sandbox's network policy.
func (c *projectCreation) buildTemplate(ctx context.Context, tag string, options client.BuildOptions) (engine.Template, error) {
	request := &options.Request
	request.Template = fmt.Sprintf("project-%s-%.6s:%s", c.project.Name(), fingerprint(c.project.Dir), tag)
	request.NetworkPolicy, request.NetworkDeny, request.Resources = c.request.NetworkPolicy, c.request.NetworkDeny, c.request.Resources
	if err := c.keepIgnoredFilesOut(ctx, &options); err != nil {
		return engine.Template{}, err
	}
	digest, err := c.runBuild(ctx, options, buildRun{})
	if err != nil {
		return engine.Template{}, err
	}
	name, _, _ := strings.Cut(request.Template, ":")
	return c.api.Template(ctx, name+"@"+string(digest))
}

// keepIgnoredFilesOut stops a Dockerfile from copying what the workspace leaves out, such as .env.
func (c *projectCreation) keepIgnoredFilesOut(ctx context.Context, options *client.BuildOptions) error {
	registry, err := workspaceRegistry()
	if err != nil || options.ContextDir == "" {
		return err
	}
	excluded, err := registry.Excluded(ctx, c.project.Dir)
	options.IgnoreFile = append(options.IgnoreFile, excluded.Patterns(options.ContextDir)...)
	for name, folder := range options.Contexts {
		options.Contexts[name] = client.ContextFolder{Dir: folder.Dir, Ignore: excluded.Patterns(folder.Dir)}
	}
	return err
}

// start creates a sandbox and waits for it. Unless the user has named it, it takes the project's name, with a number if
// that is taken.
func (c *projectCreation) start(ctx context.Context, request engine.CreateSandbox) (sandbox, error) {
	if request.Name == "" {
		existing, err := c.api.Sandboxes(ctx)
		if err != nil {
			return sandbox{}, err
		}
		request.Name = c.project.Name()
		for n := 2; slices.ContainsFunc(existing, func(s engine.Sandbox) bool { return s.Label() == request.Name }); n++ {
			request.Name = fmt.Sprint(c.project.Name(), "-", n)
		}
	}
	started, ref, err := c.startCreating(ctx, request)
	if err != nil {
		return started, err
	}
	if _, err = c.api.Wait(ctx, ref); err != nil {
		c.discard(ctx, started, request.Volumes)
	}
	return started, err
}

// fromSavedSetup starts from the folder's snapshot. Whether the lock files are still the same shows when it is synced.
func (c *projectCreation) fromSavedSetup(ctx context.Context) (created engine.Sandbox, found bool, err error) {
	registry, err := workspaceRegistry()
	if err != nil {
		return created, false, err
	}
	prepared, found := registry.FindPrepared(c.project.Dir, c.key)
	if !found {
		return created, false, nil
	}
	started, err := c.start(ctx, engine.CreateSandbox{
		FromSnapshot: string(prepared.Snapshot), Annotations: prepared.Annotations,
		Name: c.request.Name, Metadata: c.request.Metadata, Deadline: c.request.Deadline,
	})
	if engine.CodeOf(err) == engine.CodeNotFound {
		return created, false, nil
	} else if err != nil {
		return created, false, err
	}
	var synced workspace.Synced
	created, opened, err := c.open(ctx, started)
	if err == nil {
		defer opened.Close()
		synced, err = opened.Sync(ctx, workspace.Overwrite)
	}
	outdated := slices.ContainsFunc(synced.Written, func(change workspace.Change) bool { return c.project.AffectsSetup(change.Path) })
	if err == nil && !outdated && len(syncProblems(synced, "")) == 0 {
		c.Noticef("Created %s from the project's saved set-up.", started.label)
		return created, true, c.finish(ctx, started, created, false)
	}
	// Without its workspace it is not kept for recovery, and the wait frees its name.
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), unmountTimeout)
	defer cancel()
	_, _ = c.api.UpdateSandbox(cleanup, started.id, engine.UpdateSandbox{Annotations: engine.Annotations{engine.WorkspaceAnnotation: ""}})
	deletion, err := c.api.DeleteSandbox(cleanup, started.id)
	if err == nil {
		_, err = c.api.Wait(cleanup, deletion)
	}
	return created, false, cmp.Or(ctx.Err(), err)
}

func (c *projectCreation) open(ctx context.Context, in sandbox) (engine.Sandbox, *workspace.Workspace, error) {
	details, err := c.api.Sandbox(ctx, in.id)
	if err != nil {
		return details, nil, err
	}
	opened, err := openWorkspaceOf(c.api, details)
	return details, opened, err
}

func (c *projectCreation) fromScratch(ctx context.Context, base engine.Template) (created engine.Sandbox, err error) {
	template, layer, err := c.addLayer(ctx, base)
	if err != nil {
		return created, err
	}
	upload, err := packWorkspace(ctx, c.project.Dir)
	if err != nil {
		return created, err
	}
	defer upload.Close()
	request := c.request
	if request.Env = c.project.Environment(template.Manifest.Config); template.Digest != base.Digest || c.project.Build != nil {
		request.Template = template.Name + "@" + string(template.Digest)
	}
	maps.Copy(request.Env, c.request.Env)
	started, err := c.start(ctx, request)
	if err != nil {
		return created, err
	}
	c.Noticef("Created %s from %s.", started.label, cmp.Or(c.project.File, "what is in the folder, as `space init` would write it"))
	if err = c.deliverWorkspace(ctx, upload, started); err == nil {
		err = c.setUp(ctx, started, layer)
	}
	if err == nil {
		note := projectNote{Settings: fingerprint(c.project), Start: slices.Concat(layer.Entrypoints, layer.Start), DefaultNetwork: request.NetworkPolicy == nil && template.Manifest.Config.Network == nil}
		created, err = c.api.UpdateSandbox(ctx, started.id, engine.UpdateSandbox{Annotations: noting(projectAnnotation, note)})
	}
	if err != nil {
		c.discard(ctx, started, request.Volumes)
		return created, err
	}
	return created, c.finish(ctx, started, created, slices.ContainsFunc(layer.Setup, func(command project.Command) bool { return !command.Quiet }))
}

// finish adds the agent, if there is one, and saves the state if it took work to reach.
func (c *projectCreation) finish(ctx context.Context, in sandbox, created engine.Sandbox, unsaved bool) error {
	if c.flags.forAgent != nil {
		added, err := c.flags.forAgent(ctx, in)
		if unsaved = unsaved || added; err != nil {
			return err
		}
	}
	if unsaved && len(c.request.Volumes) == 0 {
		if err := c.saveSetup(ctx, created); err != nil {
			c.Noticef("space: the set-up is not saved for the next sandbox: %v", err)
		}
	}
	return nil
}

func (c *projectCreation) addLayer(ctx context.Context, base engine.Template) (engine.Template, project.Layer, error) {
	dir, err := os.MkdirTemp("", "space-features-")
	if err != nil {
		return base, project.Layer{}, err
	}
	defer os.RemoveAll(dir)
	layer, err := c.project.Layer(ctx, base.Manifest.Config, dir)
	if err != nil || layer.Instructions == "" {
		return base, layer, err
	}
	options := client.BuildOptions{ContextDir: dir, Contexts: map[engine.ContextName]client.ContextFolder{}}
	options.Request.Dockerfile = fmt.Sprintf("FROM %s@%s\n%s", base.Name, base.Digest, layer.Instructions)
	options.Request.Contexts = map[engine.ContextName]string{}
	for name, folder := range layer.Contexts {
		options.Request.Contexts[name], options.Contexts[name] = "", client.ContextFolder{Dir: folder}
	}
	template, err := c.buildTemplate(ctx, engine.DefaultTag, options)
	return template, layer, err
}

func (c *projectCreation) setUp(ctx context.Context, in sandbox, layer project.Layer) error {
	requests := projectCommands{in, c.project}
	for _, entrypoint := range layer.Entrypoints {
		if _, err := c.api.Spawn(ctx, in.id, requests.request(ctx, entrypoint)); err != nil {
			return err
		}
	}
	for _, step := range layer.Setup {
		if !step.Quiet {
			c.Noticef("$ %s", step)
		}
		session, err := c.api.Exec(ctx, in.id, requests.request(ctx, step))
		if err != nil {
			return err
		}
		exit, err := session.Copy(c.Err, c.Err)
		if _ = session.Close(); err != nil {
			return cmp.Or(ctx.Err(), err)
		} else if exit.Code != 0 {
			return fmt.Errorf("the set-up failed with code %d, so %s is deleted. %s\n"+
				"If it lacks a compiler or a library, list that under packages in %s. To look at its files: space recover %[2]s",
				exit.Code, in.label, exit.Message, project.FileName)
		}
	}
	return nil
}

func (c *projectCreation) saveSetup(ctx context.Context, of engine.Sandbox) error {
	opened, err := openWorkspaceOf(c.api, of)
	if err != nil {
		return err
	}
	defer opened.Close()
	started, err := c.api.CreateSnapshot(ctx, of.ID, engine.CreateSnapshot{Name: fmt.Sprintf("setup-%s-%.8s", c.project.Name(), fingerprint(of.ID))})
	if err == nil {
		_, err = c.api.Wait(ctx, started.OperationRef)
	}
	if err != nil {
		return err
	}
	return opened.SetPrepared(ctx, workspace.Prepared{Key: c.key, Snapshot: started.SnapshotID, Annotations: of.Annotations})
}
