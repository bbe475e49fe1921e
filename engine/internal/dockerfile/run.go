package dockerfile

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

// scriptDir is where Docker puts a heredoc with a shebang.
const scriptDir = "/dev/pipes"

// defaultAgent is the id of an ssh mount that names none.
const defaultAgent = "default"

func (s *scope) run(command *instructions.RunCommand) (*Run, error) {
	switch {
	case slices.ContainsFunc(instructions.GetDevices(command), func(d *instructions.Device) bool { return d.Required }):
		return nil, errors.New("a required --device is not supported: a build has none of the host's devices")
	case len(command.CmdLine) == 0:
		return nil, errors.New("RUN needs a command")
	}
	mounts, err := s.mounts(command)
	if err != nil {
		return nil, err
	}
	line, script := withHeredocs(command.ShellDependantCmdLine)
	if script != nil {
		mounts = append(mounts, *script)
	}
	run := s.environment()
	run.Command, run.Mounts = s.commandLine(line), mounts
	run.Offline = instructions.GetNetwork(command) == instructions.NetworkNone
	run.Insecure = instructions.GetSecurity(command) == instructions.SecurityInsecure
	if i := slices.IndexFunc(mounts, func(m Mount) bool { return m.Kind == MountSSH }); i >= 0 && run.Env["SSH_AUTH_SOCK"] == "" {
		run.Env["SSH_AUTH_SOCK"] = mounts[i].Target
	}
	return &run, nil
}

// environment returns a Run that has no command yet.
func (s *scope) environment() Run {
	return Run{Env: copyOf(s.vars.values), Proxies: s.file.proxies(), User: s.config.User, InheritedUser: !s.setUser, Cwd: s.absolute(".")}
}

// withHeredocs folds heredocs into the command. One that stands alone is the script; others are left to the shell.
func withHeredocs(line instructions.ShellDependantCmdLine) (instructions.ShellDependantCmdLine, *Mount) {
	if len(line.Files) == 0 {
		return line, nil
	}
	if parser.MustParseHeredoc(line.CmdLine[0]) == nil {
		lines := []string{line.CmdLine[0]}
		for _, heredoc := range line.Files {
			lines = append(lines, heredoc.Data+heredoc.Name)
		}
		line.CmdLine = []string{strings.Join(lines, "\n")}
		return line, nil
	}
	script := line.Files[0].Data
	if line.Files[0].Chomp {
		script = parser.ChompHeredocContent(script)
	}
	if !strings.HasPrefix(script, "#!") {
		line.CmdLine = []string{script}
		return line, nil
	}
	mount := &Mount{
		Kind: MountScript, From: NoStage, Target: path.Join(scriptDir, fileName(line.Files[0].Name)),
		ReadOnly: true, Script: script,
	}
	line.CmdLine = []string{mount.Target}
	return line, mount
}

func (s *scope) mounts(command *instructions.RunCommand) ([]Mount, error) {
	guessed := false
	err := command.Expand(func(word string) (string, error) {
		expanded, err := s.expand(word)
		guessed = guessed || expanded == unknown
		return expanded, err
	})
	if err != nil && guessed {
		// A type or a number is not known yet, so any of the context may be read.
		return []Mount{{Kind: MountBind, From: NoStage, Source: "."}}, nil
	}
	if err != nil {
		return nil, err
	}
	var mounts []Mount
	agents := 0
	for _, written := range instructions.GetMounts(command) {
		if written.Type == instructions.MountTypeSSH {
			written.Target = cmp.Or(written.Target, fmt.Sprintf("/run/buildkit/ssh_agent.%d", agents))
			agents++
		}
		mount, err := s.mount(written)
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, mount)
	}
	return mounts, nil
}

func (s *scope) mount(written *instructions.Mount) (Mount, error) {
	mount := Mount{
		Kind: MountKind(written.Type), From: NoStage, Target: s.absolute(written.Target), ReadOnly: written.ReadOnly,
		UID: int(valueOf(written.UID)), GID: int(valueOf(written.GID)), Mode: uint32(valueOf(written.Mode)), SizeBytes: written.SizeLimit,
	}
	switch written.Type {
	case instructions.MountTypeBind:
		mount.From, mount.Context = s.sourceOf(written.From)
		mount.Source = contextPath(written.Source)
	case instructions.MountTypeSSH:
		mount.ID, mount.Required, mount.Mode = cmp.Or(written.CacheID, defaultAgent), written.Required, cmp.Or(mount.Mode, 0o600)
	case instructions.MountTypeCache, instructions.MountTypeTmpfs:
		if written.From != "" && written.Type == instructions.MountTypeCache {
			mount.From, _ = s.sourceOf(written.From)
			mount.Source = contextPath(written.Source)
		}
		// One VM at a time has the caches, which satisfies every kind of sharing.
		mount.ID = cmp.Or(written.CacheID, path.Clean(written.Target))
	case instructions.MountTypeSecret:
		mount.ID = cmp.Or(written.Source, written.CacheID, path.Base(written.Target))
		mount.Env, mount.Required, mount.Mode = valueOf(written.Env), written.Required, cmp.Or(mount.Mode, 0o400)
		if written.Target == "" {
			mount.Target = ""
			if mount.Env == "" {
				mount.Target = path.Join("/run/secrets", fileName(mount.ID))
			}
		}
	default:
		return mount, fmt.Errorf("a mount of type %s is not supported", written.Type)
	}
	// In a draft, the base's working folder is not known.
	if mount.Target == "/" && (!s.vars.partial || path.IsAbs(written.Target)) {
		return mount, errors.New("a mount needs a target other than /")
	}
	return mount, nil
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
