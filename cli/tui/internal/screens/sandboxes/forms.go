package sandboxes

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/shlex"

	"example.com/space/cli/internal/describe"
	"example.com/space/cli/internal/flagvalue"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

const templatesOwn = "the template's"

func (s *Screen) create(from string) {
	const sizeHelp = "Like 512MiB or 2g. A size other than the default starts more slowly, since no warm VM has it."
	var (
		label    = &ui.Field{Label: "Name", Placeholder: "optional", Help: "Commands take the name in place of the id."}
		template = &ui.Field{Label: "Template", Value: from,
			Choices: s.templates(from), Help: "Build more on the Templates screen."}
		cpus    = &ui.Field{Label: "vCPUs", Placeholder: "default", Help: "A whole number."}
		memory  = &ui.Field{Label: "Memory", Placeholder: "default", Help: sizeHelp}
		disk    = &ui.Field{Label: "Disk", Placeholder: "default", Help: sizeHelp}
		network = &ui.Field{
			Label: "Network", Choices: []string{templatesOwn, string(engine.NetworkOpen),
				string(engine.NetworkPackages), string(engine.NetworkNone)},
			Help: "open is the public internet, and packages only the package registries. Allow more hosts on the Network screen.",
		}
		folder    = &ui.Field{Label: "Workspace", Placeholder: "none", Help: "A project's folder to copy in, or . for the current one."}
		secrets   = &ui.Field{Label: "Secrets", Placeholder: "NAME ...", Help: "Each sets that variable to a placeholder. Store them on the Secrets screen."}
		variables = &ui.Field{Label: "Variables", Placeholder: "NAME=VALUE ...", Help: "Put a value that has spaces in quotes."}
		published = portsField()
	)
	form := &ui.Form{Title: "New sandbox", Verb: "create", Fields: []*ui.Field{label, template, cpus, memory, disk, network, folder, secrets, variables, published}}
	form.Submit = func() error {
		create := engine.CreateSandbox{Name: label.Value, GenerateName: label.Value == "", Template: template.Value, Secrets: secrets.Words()}
		mappings, portsErr := readPorts(published)
		dir, folderErr := readFolder(folder)
		if err := cmp.Or(folderErr, readVariables(variables, &create.Env), portsErr); err != nil {
			return err
		}
		if network.Value != templatesOwn {
			create.NetworkPolicy = new(engine.NetworkPreset(network.Value).Policy())
		}
		size := &create.Resources
		if err := cmp.Or(readCount(cpus, &size.VCPU), readSize(memory, &size.MemoryMiB), readSize(disk, &size.DiskMiB)); err != nil {
			return err
		} else if err := create.Validate(); err != nil {
			return err
		}
		what := cmp.Or(create.Name, "a sandbox")
		s.submit(form, "create "+what, "Created "+what+". Press s for a shell.",
			func(ctx context.Context, c *client.Client) ([]engine.OperationRef, error) {
				ref, err := c.CreateSandbox(ctx, create, client.NoWait())
				if err == nil {
					s.env.Post(func() { s.awaited = ref.SandboxID; s.Refresh() })
				}
				if err == nil && (dir != "" || len(mappings) > 0) {
					if _, err = c.Wait(ctx, ref); err == nil {
						err = s.env.Laptop.Equip(ctx, c, ref.SandboxID, dir, mappings)
					}
				}
				return []engine.OperationRef{ref}, err
			})
		return nil
	}
	s.env.Open(form)
}

func (s *Screen) templates(chosen string) []string {
	refs := []string{engine.DefaultTemplate, chosen}
	for ref := range s.env.State.Templates {
		refs = append(refs, ref.String())
	}
	slices.Sort(refs)
	return slices.Compact(refs)
}

// fork starts from a snapshot, if it is given one.
func (s actor) fork(sandbox engine.Sandbox, from engine.SnapshotID) {
	label := &ui.Field{Label: "Name", Placeholder: "optional",
		Help: "A fork has its parent's files and running processes. Leave the name empty to create several."}
	count := &ui.Field{Label: "Count", Placeholder: "1", Help: fmt.Sprintf("Up to %d.", engine.MaxForks)}
	form := &ui.Form{Title: "Fork " + describe.Sandbox(sandbox), Verb: "fork", Fields: []*ui.Field{label, count}}
	form.Submit = func() error {
		fork := engine.Fork{Name: label.Value, GenerateName: label.Value == "", Snapshot: string(from)}
		if err := readCount(count, &fork.Count); err != nil {
			return err
		} else if err := fork.Validate(); err != nil {
			return err
		}
		s.submit(form, "fork "+describe.Sandbox(sandbox), "Forked "+describe.Sandbox(sandbox)+".",
			func(ctx context.Context, c *client.Client) ([]engine.OperationRef, error) {
				forked, err := c.ForkSandbox(ctx, sandbox.ID, fork, client.NoWait())
				return forked.Children, err
			})
		return nil
	}
	s.env.Open(form)
}

func (s *Screen) snapshot(sandbox engine.Sandbox) {
	label := &ui.Field{Label: "Name", Placeholder: "optional", Help: "A snapshot saves memory and disk. The sandbox keeps running."}
	form := &ui.Form{Title: "Snapshot " + describe.Sandbox(sandbox), Verb: "take it", Fields: []*ui.Field{label}}
	form.Submit = func() error {
		create := engine.CreateSnapshot{Name: label.Value}
		if err := create.Validate(); err != nil {
			return err
		}
		done := "Took a snapshot of " + describe.Sandbox(sandbox) + ". Press b to roll back."
		s.submit(form, "snapshot "+describe.Sandbox(sandbox), done,
			func(ctx context.Context, c *client.Client) ([]engine.OperationRef, error) {
				ref, err := c.CreateSnapshot(ctx, sandbox.ID, create, client.NoWait())
				return []engine.OperationRef{ref.OperationRef}, err
			})
		return nil
	}
	s.env.Open(form)
}

// submit brings the form back if the engine refuses it. A failure that comes later is only reported: the user has moved on.
func (s actor) submit(form *ui.Form, what, done string, start func(context.Context, *client.Client) ([]engine.OperationRef, error)) {
	var refs []engine.OperationRef
	s.env.Try(func(ctx context.Context, c *client.Client) (err error) {
		refs, err = start(ctx, c)
		return err
	}, func(err error) {
		if err != nil {
			form.Reopen(s.env, err)
			return
		}
		s.env.Do(what, func(ctx context.Context, c *client.Client) error {
			for _, ref := range refs {
				if _, err := c.Wait(ctx, ref); err != nil {
					return err
				}
			}
			return nil
		}, func() { s.env.Notify(done) })
	})
}

func readCount(field *ui.Field, count *int) (err error) {
	if field.Value == "" {
		return nil
	}
	if *count, err = strconv.Atoi(field.Value); err != nil || *count < 1 {
		return fmt.Errorf("%s: write a whole number from 1, not %q", field.Label, field.Value)
	}
	return nil
}

func readSize(field *ui.Field, mib *int) error {
	if field.Value == "" {
		return nil
	}
	if err := (*flagvalue.MiB)(mib).Set(field.Value); err != nil {
		return fmt.Errorf("%s: %w", field.Label, err)
	}
	return nil
}

func readFolder(field *ui.Field) (string, error) {
	if field.Value == "" {
		return "", nil
	}
	dir := ui.PathFrom(".", field.Value)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s: %q is not a folder", field.Label, field.Value)
	}
	return dir, nil
}

func readVariables(field *ui.Field, env *map[string]string) error {
	pairs, err := shlex.Split(field.Value)
	if err != nil {
		return fmt.Errorf("%s: a quote is not closed", field.Label)
	}
	*env = map[string]string{}
	for _, pair := range pairs {
		name, value, hasValue := strings.Cut(pair, "=")
		if (*env)[name] = value; !hasValue {
			return fmt.Errorf("%s: write NAME=VALUE, not %q", field.Label, pair)
		}
	}
	return nil
}
