package steps

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/dockerfile"
	"example.com/space/engine/internal/worker/buildvm"
)

func (b *build) execute(ctx context.Context, step dockerfile.Step, downloads map[*dockerfile.Download]download, report *reporter) error {
	if step.Run != nil {
		return b.runCommand(ctx, *step.Run, report)
	}
	if step.MakeDir != nil {
		return b.buildVM.MakeDir(ctx, step.MakeDir.Path, step.MakeDir.Owner)
	}
	for _, part := range step.Copies {
		if err := b.copyFiles(ctx, part, downloads[part.Download]); err != nil {
			return err
		}
	}
	return nil
}

func (b *build) copyFiles(ctx context.Context, part dockerfile.Copy, fetched download) (err error) {
	if part.From != dockerfile.NoStage {
		return b.buildVM.CopyFromDisk(ctx, b.buildVM.diskOf(part.From), part.Copy)
	}
	files := b.Context
	// A download or a heredoc is alone in its folder. It is matched with * because its name could be read as a pattern.
	if part.Download != nil {
		files, part.Sources = fetched.files, []string{"*"}
	} else if part.Inline != nil {
		part.Sources = []string{"*"}
		if files, err = b.oneFile(part.Inline.Name, part.Inline.Content, 0o644); err != nil {
			return err
		}
	}
	return b.buildVM.CopyFiles(ctx, files, part.Copy)
}

func (b *build) oneFile(name, content string, mode fs.FileMode) (fs.FS, error) {
	dir := b.cache.scratchPath()
	path := filepath.Join(dir, name)
	return os.DirFS(dir), errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(path, []byte(content), mode), os.Chmod(path, mode))
}

func (b *build) runCommand(ctx context.Context, run dockerfile.Run, report *reporter) error {
	request := buildvm.Run{Command: run.Command, Env: b.environment(run), User: run.User, Cwd: run.Cwd, Offline: run.Offline}
	for _, mount := range run.Mounts {
		if _, given := b.placeholder(mount.ID); mount.Kind == dockerfile.MountSecret && (!given || mount.Target == "") {
			continue
		}
		made, err := b.mount(mount)
		if err != nil {
			return err
		}
		request.Mounts = append(request.Mounts, made)
	}
	exit, err := b.buildVM.Run(ctx, request, report)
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

func (b *build) environment(run dockerfile.Run) map[string]string {
	env := map[string]string{}
	maps.Copy(env, run.Proxies)
	maps.Copy(env, run.Env)
	for _, secret := range b.Secrets {
		env[secret.Name] = secret.Placeholder
	}
	for _, mount := range run.Mounts {
		if placeholder, given := b.placeholder(mount.ID); given && mount.Env != "" {
			env[mount.Env] = placeholder
		}
	}
	return env
}

func (b *build) mount(wanted dockerfile.Mount) (mount buildvm.Mount, err error) {
	const name = "file"
	mount = buildvm.Mount{
		Kind: buildvm.MountFiles, Target: wanted.Target, ReadOnly: wanted.ReadOnly, Source: wanted.Source,
		UID: wanted.UID, GID: wanted.GID, Mode: wanted.Mode, SizeBytes: wanted.SizeBytes,
	}
	switch wanted.Kind {
	case dockerfile.MountCache:
		mount.Kind, mount.ID = buildvm.MountCache, wanted.ID
	case dockerfile.MountTmpfs:
		mount.Kind = buildvm.MountTmpfs
	case dockerfile.MountBind:
		if wanted.From == dockerfile.NoStage {
			mount.Files = b.Context
		} else {
			mount.Kind, mount.Disk = buildvm.MountDisk, b.buildVM.diskOf(wanted.From)
		}
	case dockerfile.MountSecret:
		placeholder, _ := b.placeholder(wanted.ID)
		mount.Source = name
		mount.Files, err = b.oneFile(name, placeholder, 0o400)
	case dockerfile.MountScript:
		mount.Source = name
		mount.Files, err = b.oneFile(name, wanted.Script, 0o755)
	}
	return mount, err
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
