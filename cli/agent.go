package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/agent"
	"example.com/space/cluster"
)

// The size of an agent's sandbox, unless the project or a flag gives one.
const agentCPUs, agentMemoryMiB = 2, 2048

type agentOptions struct {
	projectFlags
	version                string
	noKey, download, print bool
}

const agentHelp = ` in the sandbox of the project that the current folder is in, as space dev opens a shell.
It asks for no permissions there. Arguments after -- go to the agent. Without any, it returns to its last
conversation.
The whole machine is checkpointed after each turn: see space history, space rewind and space fork --at.
An API key stays outside the VM. Unless the project or a flag sets the network, only the agent's hosts and
the package mirrors can be reached. Ctrl-P Ctrl-A allows a host that was refused, and Ctrl-P Ctrl-Q detaches.`

func agentCommands(app *app) []*cobra.Command {
	all := []*cobra.Command{}
	for _, one := range []struct{ name, title, script string }{
		{"claude", "Claude Code", "-p"}, {"codex", "Codex", "exec"}, {"opencode", "opencode", "run"}, {"gemini", "Gemini CLI", "-p"},
	} {
		all = append(all, asAgentCommand(app, agent.Name(one.name), &cobra.Command{
			Use:     one.name + " [-- ARGUMENT...]",
			Short:   "Run " + one.title + " in this project's sandbox",
			Long:    "Run " + one.title + agentHelp,
			Example: fmt.Sprintf("  space %s\n  space %[1]s --name fix-2\n  space %[1]s --yes -- %s 'Fix the failing test'", one.name, one.script),
		}))
	}
	return append(all, asAgentCommand(app, "", &cobra.Command{
		Use:     "agent NAME [-- ARGUMENT...]",
		Short:   "Run any coding agent that has a definition",
		Long:    "Run a coding agent" + agentHelp + "\nYour own definitions go in ~/.config/space/agents/NAME.yaml.",
		Example: "  space agent claude --agent-version 2.1.358\n  space agent claude --definition > ~/.config/space/agents/mine.yaml\n  space agent mine",
		ValidArgsFunction: func(cmd *cobra.Command, args []string, start string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return completeWords(agent.Names()...)(cmd, args, start)
		},
	}))
}

// asAgentCommand takes the agent's name from the first argument if it is given none.
func asAgentCommand(app *app, name agent.Name, cmd *cobra.Command) *cobra.Command {
	var options agentOptions
	options.addTo(cmd, app)
	cmd.Flags().Lookup("yes").Usage += ", and store an API key from the environment"
	cmd.Flags().StringVar(&options.version, "agent-version", "", "run this `VERSION` of the agent")
	cmd.Flags().BoolVar(&options.noKey, "no-key", false, "add no API key to the sandbox, so as to log in there")
	cmd.Flags().BoolVar(&options.download, "download", false, "only download the agent to the cache")
	cmd.Flags().BoolVar(&options.print, "definition", false, "only print the agent's definition")
	cmd.Annotations = map[string]string{processAnnotation: startsProcess}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		names := strings.Fields(strings.TrimSuffix(cmd.Use, "[-- ARGUMENT...]"))[1:]
		before, _ := splitAtDash(cmd, args)
		if len(before) > len(names) {
			return usageErrorf("unexpected argument %q: the agent's arguments go after --", before[len(names)])
		}
		return takes(names...)(cmd, before)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		before, after := splitAtDash(cmd, args)
		name := cmp.Or(name, agent.Name(firstOrEmpty(before)))
		if options.print {
			text, err := agent.Text(name)
			_, writeErr := io.WriteString(app.Out, text)
			return cmp.Or(err, writeErr)
		}
		definition, err := agent.Load(name, options.version)
		if err != nil {
			return err
		}
		cache, err := cluster.AgentCacheDir()
		if err != nil {
			return err
		}
		return app.inForeground(cmd.Context(), func(f *foreground) error {
			run := &agentRun{foreground: f, options: options, agent: definition, cache: agent.Cache(cache), args: after}
			if options.download {
				return run.cache.Download(f.ctx, definition, run.announceDownload)
			}
			return run.run()
		})
	}
	return cmd
}
