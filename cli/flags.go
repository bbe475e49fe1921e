package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/space/cli/internal/envfile"
	"example.com/space/cli/internal/flagvalue"
	"example.com/space/cli/internal/tty"
	"example.com/space/engine"
)

// envFlags set environment variables.
type envFlags struct {
	pairs, files []string
}

func (f *envFlags) addTo(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.pairs, "env", "e", nil, "set an environment variable, as `NAME=VALUE`; NAME alone copies the local value")
	flags.StringArrayVar(&f.files, "env-file", nil, "read variables from a `FILE` of NAME=VALUE lines; -e takes precedence")
}

func (f *envFlags) read() (map[string]string, error) {
	env := map[string]string{}
	for _, file := range f.files {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("cannot read --env-file: %w", err)
		}
		variables, err := envfile.Parse(data, os.LookupEnv)
		if err != nil {
			return nil, fmt.Errorf("--env-file %s: %w", file, err)
		}
		maps.Copy(env, variables)
	}
	for _, pair := range f.pairs {
		name, value, set := strings.Cut(pair, "=")
		if name == "" {
			return nil, usageErrorf("a variable has no name: write -e NAME=VALUE")
		}
		if !set {
			value, set = os.LookupEnv(name)
		}
		if !utf8.ValidString(name + value) {
			return nil, usageErrorf("the variable %q is not UTF-8 text: encode it, or send it on stdin", name)
		}
		if set {
			env[name] = value
		}
	}
	return env, nil
}

// sizeFlags describe the size of a VM.
type sizeFlags struct {
	cpus         int
	memory, disk flagvalue.MiB
}

func (f *sizeFlags) addTo(flags *pflag.FlagSet) {
	flags.IntVar(&f.cpus, "cpus", 0, "the `NUMBER` of virtual CPUs")
	flags.VarP(&f.memory, "memory", "m", "memory, like 512m or 2GiB")
	flags.Var(&f.disk, "disk", "disk space, like 20GiB")
}

func (f *sizeFlags) resources() engine.Resources {
	return engine.Resources{VCPU: f.cpus, MemoryMiB: int(f.memory), DiskMiB: int(f.disk)}
}

// createFlags describe a new sandbox, for every command that makes one.
type createFlags struct {
	template string
	name     string
	size     sizeFlags
	labels   []string
	env      envFlags
	network  networkFlags
	secrets  []string
	idle     idleFlags
	deadline deadlineFlags
	volumes  []string
	snapshot string
}

func (f *createFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.name, "name", "", "the sandbox's `NAME`")
	flags.StringVar(&f.snapshot, "from-snapshot", "", "start from this `SNAPSHOT` instead of a template")
	f.addSettingsTo(flags)
}

func (f *createFlags) addSettingsTo(flags *pflag.FlagSet) {
	f.size.addTo(flags)
	flags.StringArrayVarP(&f.labels, "label", "l", nil, "label the sandbox with `KEY=VALUE`")
	f.env.addTo(flags)
	f.network.addTo(flags)
	flags.StringArrayVar(&f.secrets, "secret", nil,
		"set the variable `NAME` to a placeholder for that secret, and allow the secret's hosts")
	f.idle.addTo(flags)
	f.deadline.addTo(flags)
	flags.StringArrayVarP(&f.volumes, "volume", "v", nil, "mount a volume, as `NAME:PATH`")
}

func (f *createFlags) request() (engine.CreateSandbox, error) {
	env, err := f.env.read()
	if err != nil {
		return engine.CreateSandbox{}, err
	}
	create := engine.CreateSandbox{
		Template:     f.template,
		FromSnapshot: f.snapshot,
		IdleTimeout:  f.idle.timeout.Value,
		IdleAction:   engine.IdleAction(f.idle.action),
		Name:         f.name,
		Env:          env,
		Metadata:     engine.Metadata{},
		Resources:    f.size.resources(),
		Secrets:      f.secrets,
	}
	if f.snapshot == "" {
		create.Template = cmp.Or(f.template, engine.DefaultTemplate)
	}
	if err := f.network.applyTo(&create); err != nil {
		return create, err
	}
	if create.Deadline, err = f.deadline.request(); err != nil {
		return create, err
	}
	if create.Volumes, err = parseMounts(f.volumes); err != nil {
		return create, err
	}
	for _, label := range f.labels {
		key, value, _ := strings.Cut(label, "=")
		create.Metadata[key] = engine.StringValue(value)
	}
	if err := create.Validate(); err != nil {
		return create, usageError{err}
	}
	return create, nil
}

// execFlags describe a process, for every command that starts one.
type execFlags struct {
	command                 []string
	input, terminal, detach bool
	workdir, user           string
	timeout                 flagvalue.Duration
}

func (f *execFlags) addTo(flags *pflag.FlagSet) {
	flags.BoolVarP(&f.input, "interactive", "i", false, "keep stdin open, and forward it to the command")
	flags.BoolVarP(&f.terminal, "tty", "t", false, "allocate a terminal for the command")
	flags.BoolVarP(&f.detach, "detach", "d", false, "leave the command running in the background")
	flags.Var(&f.timeout, "timeout", "kill the command after this long, like 30s, and exit with 124")
	f.addPlaceTo(flags)
}

func (f *execFlags) addPlaceTo(flags *pflag.FlagSet) {
	flags.StringVarP(&f.workdir, "workdir", "w", "", "the command's working directory, `DIR`")
	flags.StringVarP(&f.user, "user", "u", "", "run as this `USER`: a name or uid, with an optional :group")
}

func (f *execFlags) request(app *app, env map[string]string) (engine.CreateCommand, error) {
	command := engine.CreateCommand{
		Command: f.command,
		Cwd:     f.workdir,
		User:    f.user,
		Env:     map[string]string{},
		Timeout: engine.Duration(f.timeout),
		Stdin:   f.input,
	}
	if f.terminal {
		command.PTY = new(app.terminalSize())
		maps.Copy(command.Env, tty.Env())
	}
	maps.Copy(command.Env, env)
	for _, text := range append([]string{f.workdir}, f.command...) {
		if !utf8.ValidString(text) { // JSON would silently replace the invalid bytes
			return command, usageErrorf("%.80q is not UTF-8 text: encode it, or send it on stdin", text)
		}
	}
	if err := command.Validate(); err != nil {
		return command, usageError{err}
	}
	return command, nil
}

func (a *app) terminalSize() engine.TerminalSize { return tty.Size(a.Out, a.In, a.Err) }

// splitCommand reads "[SUBJECT] [flags] [--] COMMAND..." for a cmd whose flags stop at its first argument.
// All that follows the command's first word is the command's.
func splitCommand(cmd *cobra.Command, args []string) (subject string, command []string, err error) {
	flags := cmd.Flags()
	if len(args) == 0 || flags.ArgsLenAtDash() == 0 {
		return "", args, nil
	}
	if args[0] == "" {
		return "", nil, emptyValue("the first argument")
	}
	if len(args) == 1 {
		return args[0], nil, nil
	}
	if err := flags.Parse(args[1:]); err != nil {
		return "", nil, usageErrorf("%w\nIf it belongs to the command, put -- before the command", explainFlag(cmd, err))
	}
	if help, _ := flags.GetBool("help"); help {
		return "", nil, pflag.ErrHelp
	}
	return args[0], flags.Args(), refuseEmptyFlags(cmd, nil)
}
