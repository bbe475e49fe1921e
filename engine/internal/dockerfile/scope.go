package dockerfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"example.com/space/engine"
	"example.com/space/engine/internal/tree"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// scope is the state of a stage between two instructions.
type scope struct {
	file    *File
	planner *planner
	stage   *definition
	config  engine.ImageConfig
	// vars has both ENV and ARG.
	vars            variables
	setUser, setCmd bool
}

func (f *File) newScope(stage *definition, base engine.ImageConfig, baseKnown bool) *scope {
	s := &scope{file: f, stage: stage, config: base}
	s.config.Env, s.config.Labels, s.config.OnBuild = copyOf(base.Env), copyOf(base.Labels), nil
	if _, set := base.Env["PATH"]; !set && baseKnown {
		s.config.Env["PATH"] = defaultPath
	}
	s.vars = variables{values: copyOf(s.config.Env), partial: !baseKnown}
	return s
}

// child starts a stage from this one. It inherits the arguments too.
func (s *scope) child(stage *definition) *scope {
	child := s.file.newScope(stage, s.config, !s.vars.partial)
	child.vars.values, child.setUser = copyOf(s.vars.values), s.setUser
	return child
}

// copyOf is maps.Clone, with a result that is never nil.
func copyOf(values map[string]string) map[string]string { return maps.Collect(maps.All(values)) }

func (s *scope) expand(word string) (string, error) {
	return s.vars.expand(shell.NewLex(s.file.escape), word)
}

// expandHeredoc leaves quotes alone, and always escapes with a backslash.
func (s *scope) expandHeredoc(text string) (string, error) {
	lexer := shell.NewLex('\\')
	lexer.SkipProcessQuotes = true
	return s.vars.expand(lexer, text)
}

// steps evaluates the stage's instructions.
func (s *scope) steps() ([]Step, error) {
	def := s.stage
	steps := []Step{{Line: def.line, Text: def.text}}
	if def.context != engine.MainContext {
		whole := Copy{Copy: tree.Copy{Sources: []string{"."}, Dest: "/"}, From: NoStage, Context: def.context}
		steps = append(steps, Step{Line: def.line, Text: fmt.Sprintf("COPY --from=%s / /", def.context), Copies: []Copy{whole}})
	}
	for i, node := range slices.Concat(def.triggers, def.nodes) {
		if i == len(def.triggers) {
			s.setCmd = false // a trigger's CMD counts as the base's
		}
		step, err := s.evaluate(node)
		if err == nil {
			err = s.checkSize()
		}
		if err != nil {
			return nil, errorAt(node.StartLine, err)
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func (s *scope) evaluate(node *parser.Node) (Step, error) {
	step := Step{Line: node.StartLine, Text: textOf(node)}
	command, err := instructions.ParseCommand(node)
	if err != nil {
		return step, err
	}
	switch command := command.(type) {
	case *instructions.ArgCommand:
		err = s.file.declare(command, &s.vars)
	case *instructions.RunCommand:
		step.Run, err = s.run(command)
	case *instructions.CopyCommand:
		step.Copies, err = s.copy(command)
	case *instructions.AddCommand:
		step.Copies, err = s.add(command, node.StartLine)
	case *instructions.WorkdirCommand:
		step.MakeDir, err = s.workdir(command)
	default:
		err = s.configure(command)
	}
	if step.MakeDir != nil || len(step.Copies) > 0 {
		step.Environment = s.environment()
	}
	return step, err
}

func (s *scope) checkSize() error {
	if len(s.vars.values)+len(s.config.Labels)+len(s.config.ExposedPorts)+len(s.config.Volumes) > maxSettings {
		return fmt.Errorf("the stage has more than %d variables, labels, ports and volumes", maxSettings)
	}
	if len(s.config.Shell) > maxShellWords {
		return fmt.Errorf("SHELL has more than %d words: put them in a script", maxShellWords)
	}
	if len(s.config.Workdir) > maxWorkdirBytes {
		return fmt.Errorf("the working folder's path is over the limit of %d bytes", maxWorkdirBytes)
	}
	return nil
}

// absolute resolves a path against the working folder.
func (s *scope) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join("/", s.config.Workdir, name)
}

func (s *scope) workdir(command *instructions.WorkdirCommand) (*MakeDir, error) {
	if err := command.Expand(s.expand); err != nil {
		return nil, err
	}
	if command.Path == "" {
		return nil, errors.New("the path of WORKDIR is empty")
	}
	if s.config.Workdir = s.absolute(command.Path); s.config.Workdir == "/" {
		return nil, nil
	}
	made := &MakeDir{Path: s.config.Workdir, Owner: s.config.User}
	if path.IsAbs(command.Path) && strings.HasSuffix(command.Path, "/") { // as BuildKit records it
		s.config.Workdir += "/"
	}
	return made, nil
}

func (s *scope) commandLine(line instructions.ShellDependantCmdLine) []string {
	switch {
	case !line.PrependShell:
		return line.CmdLine
	case len(s.config.Shell) > 0:
		return slices.Concat(s.config.Shell, line.CmdLine)
	default:
		return slices.Concat([]string{"/bin/sh", "-c"}, line.CmdLine)
	}
}

// configure applies an instruction that changes no files.
func (s *scope) configure(command instructions.Command) error {
	if expandable, ok := command.(instructions.SupportsSingleWordExpansion); ok {
		if err := expandable.Expand(s.expand); err != nil {
			return err
		}
	}
	config := &s.config
	switch command := command.(type) {
	case *instructions.EnvCommand:
		for _, pair := range command.Env {
			if pair.Key == "" || strings.Contains(pair.Key, "=") {
				return fmt.Errorf("%q is not the name of a variable", pair.Key)
			}
			config.Env[pair.Key], s.vars.values[pair.Key] = pair.Value, pair.Value
		}
	case *instructions.LabelCommand:
		for _, pair := range command.Labels {
			config.Labels[pair.Key] = pair.Value
		}
	case *instructions.MaintainerCommand:
		config.Author = command.Maintainer
	case *instructions.OnbuildCommand:
		config.OnBuild = append(slices.Clip(config.OnBuild), command.Expression)
	case *instructions.UserCommand:
		config.User, s.setUser = command.User, true
	case *instructions.ShellCommand:
		config.Shell = command.Shell
	case *instructions.CmdCommand:
		config.Cmd, s.setCmd = s.commandLine(command.ShellDependantCmdLine), true
	case *instructions.EntrypointCommand:
		config.Entrypoint = s.commandLine(command.ShellDependantCmdLine)
		if !s.setCmd {
			config.Cmd = nil
		}
	case *instructions.HealthCheckCommand:
		check := command.Health
		config.Healthcheck = &engine.Healthcheck{
			Test: check.Test, Retries: check.Retries,
			Interval: engine.Duration(check.Interval), Timeout: engine.Duration(check.Timeout),
			StartPeriod: engine.Duration(check.StartPeriod), StartInterval: engine.Duration(check.StartInterval),
		}
	case *instructions.VolumeCommand:
		config.Volumes = union(config.Volumes, command.Volumes)
	case *instructions.StopSignalCommand:
		config.StopSignal = command.Signal
	case *instructions.ExposeCommand:
		return s.expose(command.Ports)
	default:
		return fmt.Errorf("%s is not supported", strings.ToUpper(command.Name()))
	}
	return nil
}

// union returns a new sorted set, without the empty string.
func union(a, b []string) []string {
	all := slices.DeleteFunc(slices.Concat(a, b), func(item string) bool { return item == "" })
	slices.Sort(all)
	return slices.Compact(all)
}

func (s *scope) expose(words []string) error {
	var ports []string
	for _, word := range words {
		expanded, err := s.expand(word)
		if err != nil {
			return err
		}
		if expanded == unknown {
			continue
		}
		for _, text := range strings.Fields(expanded) {
			port, valid := exposedPort(text)
			if !valid {
				return fmt.Errorf("%q is not a port: write it like 80, 53/udp or 8000-8010", text)
			}
			ports = append(ports, port)
		}
	}
	s.config.ExposedPorts = union(s.config.ExposedPorts, ports)
	return nil
}

// exposedPort returns "port/protocol" or "first-last/protocol". As in Docker, a host's part before a colon is dropped.
func exposedPort(text string) (port string, valid bool) {
	numbers, protocol, _ := strings.Cut(text[strings.LastIndex(text, ":")+1:], "/")
	protocol = cmp.Or(strings.ToLower(protocol), "tcp")
	var previous uint64
	for _, digits := range strings.SplitN(numbers, "-", 2) {
		number, err := strconv.ParseUint(digits, 10, 16)
		if err != nil || number < previous {
			return "", false
		}
		previous = number
	}
	return numbers + "/" + protocol, slices.Contains([]string{"tcp", "udp", "sctp"}, protocol)
}
