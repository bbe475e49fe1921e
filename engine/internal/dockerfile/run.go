package dockerfile

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

// scriptDir is where Docker puts a heredoc with a shebang.
const scriptDir = "/dev/pipes"

func (s *scope) run(command *instructions.RunCommand) (*Run, error) {
	switch {
	case instructions.GetSecurity(command) != instructions.SecuritySandbox:
		return nil, errors.New("RUN --security=insecure is not supported: leave it out, since a step has a whole VM to itself")
	case instructions.GetNetwork(command) == instructions.NetworkHost:
		return nil, errors.New("RUN --network=host is not supported: allow what the step needs in the build's network policy")
	case len(instructions.GetDevices(command)) > 0:
		return nil, errors.New("RUN --device is not supported: a build has none of the host's devices")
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
	return &Run{
		Command: s.commandLine(line), Env: copyOf(s.vars.values), Proxies: s.file.proxies(), Mounts: mounts,
		User: s.config.User, InheritedUser: !s.setUser, Cwd: s.absolute("."),
		Offline: instructions.GetNetwork(command) == instructions.NetworkNone,
	}, nil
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
	for _, written := range instructions.GetMounts(command) {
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
		mount.From = s.stageOf(written.From)
		source, err := confined(written.Source, mount.From)
		if err != nil {
			return mount, err
		}
		mount.Source = contextPath(source)
	case instructions.MountTypeCache, instructions.MountTypeTmpfs:
		if written.From != "" || contextPath(written.Source) != "." {
			return mount, fmt.Errorf(
				"from and source are not supported in a %s mount: it starts empty, so fill it from a bind mount", written.Type)
		}
		// Each build has the caches to itself while it runs, which satisfies every kind of sharing.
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
		return mount, fmt.Errorf("a mount of type %s is not supported: use HTTPS with a secret", written.Type)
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
