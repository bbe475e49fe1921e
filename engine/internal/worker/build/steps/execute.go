package steps

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/dockerfile"
	"example.com/space/engine/internal/worker/buildvm"
	"example.com/space/engine/internal/worker/gateway/mask"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

func (s *stageRun) execute(ctx context.Context, step dockerfile.Step, downloads map[*dockerfile.Download]download, report *reporter) error {
	if step.Run != nil {
		return s.runCommand(ctx, *step.Run, report)
	}
	if step.MakeDir != nil {
		return s.vm.MakeDir(ctx, step.MakeDir.Path, step.MakeDir.Owner)
	}
	for _, part := range step.Copies {
		if err := s.copyFiles(ctx, part, downloads[part.Download]); err != nil {
			return err
		}
	}
	return nil
}

func (s *stageRun) copyFiles(ctx context.Context, part dockerfile.Copy, fetched download) (err error) {
	if part.From != dockerfile.NoStage {
		return s.vm.CopyFromDisk(ctx, s.vm.diskOf(part.From), part.Copy)
	}
	files := s.Contexts[part.Context]
	// A download or a heredoc is alone in its folder. It is matched with * because its name could be read as a pattern.
	if part.Download != nil {
		files, part.Sources = fetched.files, []string{"*"}
	} else if part.Inline != nil {
		part.Sources = []string{"*"}
		if files, err = s.oneFile(part.Inline.Name, part.Inline.Content); err != nil {
			return err
		}
	}
	return s.vm.CopyFiles(ctx, files, part.Copy)
}

func (b *build) oneFile(name, content string) (fs.FS, error) {
	const mode = 0o644
	dir := b.cache.scratchPath()
	path := filepath.Join(dir, name)
	return os.DirFS(dir), errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(path, []byte(content), mode), os.Chmod(path, mode))
}

func (s *stageRun) runCommand(ctx context.Context, run dockerfile.Run, report *reporter) error {
	output, flush := s.client.masked(report)
	exit, err := s.vm.Run(ctx, s.runOf(run, report), output)
	_ = flush() // a reporter takes everything
	if exit.Code == 0 {
		return err
	}
	if err == nil {
		err = exitError(run, exit, report.lastOutput())
	}
	if exit.Code != engine.ExitCodeUnknown {
		report.exitCode = &exit.Code
	}
	return err
}

// masked keeps the file secrets out of a step's output.
func (c Client) masked(output io.Writer) (masked io.Writer, flush func() error) {
	var secrets []mask.Secret
	for id, value := range c.Files {
		if text := strings.TrimSpace(string(value)); text != "" {
			secrets = append(secrets, mask.Secret{Name: id, Value: text})
		}
	}
	if len(secrets) == 0 {
		return output, func() error { return nil }
	}
	return mask.NewSet(secrets...).Log(output)
}

// secret returns a file secret's value, or else the placeholder of one of the engine's secrets.
func (s *stageRun) secret(id string) (value []byte, given bool) {
	if value, given := s.client.Files[id]; given {
		return value, true
	}
	i := slices.IndexFunc(s.Secrets, func(secret workerapi.SecretBinding) bool { return secret.Name == id })
	if i < 0 {
		return nil, false
	}
	return []byte(s.Secrets[i].Placeholder), true
}

// lacks reports whether a mount is of a secret or an SSH agent that the build was not given.
func (s *stageRun) lacks(mount dockerfile.Mount) bool {
	_, given := s.secret(mount.ID)
	return mount.Kind == dockerfile.MountSecret && !given || mount.Kind == dockerfile.MountSSH && !slices.Contains(s.client.SSHAgents, mount.ID)
}

func (s *stageRun) runOf(run dockerfile.Run, report *reporter) buildvm.Run {
	request := buildvm.Run{Command: run.Command, Env: s.environment(run), User: run.User, Cwd: run.Cwd, Insecure: run.Insecure}
	if !run.Offline {
		request.OpenGate = func(m *machine.Machine) (func(), error) {
			return s.OpenGate(m, report.step, func() { report.refused.Store(true) })
		}
	}
	for _, mount := range run.Mounts {
		if mount.Target != "" && !s.lacks(mount) {
			request.Mounts = append(request.Mounts, s.mount(mount))
		}
	}
	return request
}

func (s *stageRun) environment(run dockerfile.Run) map[string]string {
	env := map[string]string{}
	maps.Copy(env, run.Proxies)
	maps.Copy(env, run.Env)
	for _, secret := range s.Secrets {
		env[secret.Name] = secret.Placeholder
	}
	for _, mount := range run.Mounts {
		if value, given := s.secret(mount.ID); given && mount.Env != "" {
			env[mount.Env] = string(value)
		} else if mount.Kind == dockerfile.MountSSH && s.lacks(mount) && env["SSH_AUTH_SOCK"] == mount.Target {
			delete(env, "SSH_AUTH_SOCK")
		}
	}
	return env
}

func (s *stageRun) mount(wanted dockerfile.Mount) buildvm.Mount {
	mount := buildvm.Mount{
		Target: wanted.Target, ReadOnly: wanted.ReadOnly, Source: wanted.Source, Disk: s.vm.diskOf(wanted.From),
		UID: wanted.UID, GID: wanted.GID, Mode: wanted.Mode, SizeBytes: wanted.SizeBytes,
	}
	switch wanted.Kind {
	case dockerfile.MountCache:
		mount.Kind, mount.ID = buildvm.MountCache, wanted.ID
		if mount.Seeded = wanted.From != dockerfile.NoStage; mount.Seeded { // as in BuildKit, another seed is another cache
			mount.ID = fmt.Sprintf("%q %q %s", wanted.ID, wanted.Source, s.runs[wanted.From].result.id)
		}
	case dockerfile.MountTmpfs:
		mount.Kind = buildvm.MountTmpfs
	case dockerfile.MountBind:
		if mount.Kind = buildvm.MountDisk; wanted.From == dockerfile.NoStage {
			mount.Kind, mount.Files = buildvm.MountFiles, s.Contexts[wanted.Context]
		}
	case dockerfile.MountSecret:
		mount.Kind, mount.ReadOnly = buildvm.MountMemory, true
		mount.Content, _ = s.secret(wanted.ID)
	case dockerfile.MountScript:
		mount.Kind, mount.Content, mount.Mode = buildvm.MountMemory, []byte(wanted.Script), 0o755
	case dockerfile.MountSSH:
		ask := s.client.AskAgent
		mount.Kind = buildvm.MountAgent
		mount.Agent = func(ctx context.Context, request []byte) ([]byte, error) { return ask(ctx, wanted.ID, request) }
	}
	return mount
}

// permissionError only decides whether a failed step's message gets a hint. It matches what arbitrary programs print.
var permissionError = regexp.MustCompile(
	`(?i)permission denied|not permitted|are you root|(must|need to) be (run as )?root|superuser|EACCES`)

func exitError(run dockerfile.Run, exit engine.Exit, output string) error {
	message := fmt.Sprintf("the command ended with code %d", exit.Code)
	if exit.Message != "" && exit.Reason != engine.ReasonOutOfMemory { // a build reports its shortages itself
		message += ": " + exit.Message
	}
	user, _, _ := strings.Cut(run.User, ":")
	isRoot := user == "" || user == "root" || user == "0"
	if !isRoot && run.InheritedUser && permissionError.MatchString(output+exit.Message) {
		message += fmt.Sprintf("; it ran as %s, the user of its base: if it needs root, put `USER root` before it", user)
	}
	return engine.Errorf(engine.CodeFailedPrecondition, "%s", message).WithReason(exit.Reason)
}
