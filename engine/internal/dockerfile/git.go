package dockerfile

import (
	"cmp"
	_ "embed" // the script
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"

	"github.com/moby/buildkit/frontend/dockerfile/dfgitutil"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/util/urlutil"

	"example.com/space/engine/internal/tree"
)

// GitBase is the base of the stages that fetch git repositories. It stands for a template that has git and ssh, and no
// FROM can name it.
const GitBase = "(with git)"

//go:embed git.sh
var gitScript string

var commitPrefix = regexp.MustCompile(`^[0-9a-f]+$`)

// gitSource adds a stage that fetches a repository, so that git runs in a VM and under the build's network policy. It
// returns the copy from that stage, or nil for a source that is no repository.
func (s *scope) gitSource(source string, command *instructions.AddCommand, line int) (*Copy, error) {
	ref, isGit, err := dfgitutil.ParseGitRef(source)
	switch {
	case !isGit || err == nil && ref.IndistinguishableFromLocal:
		return nil, nil
	case err != nil:
		return nil, err
	case ref.Checksum != "" && command.Checksum != "" && ref.Checksum != command.Checksum:
		return nil, errors.New("the URL and --checksum name different commits")
	}
	checksum := cmp.Or(ref.Checksum, command.Checksum)
	if checksum != "" && checksum != unknown && !commitPrefix.MatchString(checksum) {
		return nil, fmt.Errorf("--checksum=%s is not a commit: write its hex digits, or the first of them", checksum)
	}
	if _, known := s.planner.bases[GitBase]; !known && s.planner.bases != nil {
		return nil, errors.New("a git URL cannot depend on the base's variables: give them values with ARG")
	}
	run := Run{
		User: "root", Cwd: "/", Proxies: s.file.proxies(),
		Env: map[string]string{
			"PATH": defaultPath, "SSH_AUTH_SOCK": "/run/ssh-agent", "URL": ref.Remote, "REF": ref.Ref, "CHECKSUM": checksum,
			"KEEP_GIT_DIR": strconv.FormatBool(valueOf(cmp.Or(command.KeepGitDir, ref.KeepGitDir))),
			"SUBMODULES":   strconv.FormatBool(ref.Submodules == nil || *ref.Submodules),
		},
		Mounts: []Mount{
			{Kind: MountSSH, From: NoStage, ID: defaultAgent, Target: "/run/ssh-agent", Mode: 0o600},
			{Kind: MountSecret, From: NoStage, ID: "GIT_AUTH_TOKEN", Env: "GIT_AUTH_TOKEN"},
			{Kind: MountSecret, From: NoStage, ID: "GIT_AUTH_HEADER", Env: "GIT_AUTH_HEADER"},
		},
	}
	steps := []Step{{Line: line, Text: "FROM base"}}
	addStep := func(action string) {
		step := run
		step.Command, step.Probe = []string{"/bin/sh", "-c", gitScript, "git", action}, action == "ls-remote"
		steps = append(steps, Step{Line: line, Text: fmt.Sprintf("git %s %.900s", action, urlutil.RedactCredentials(ref.Remote)), Run: &step})
	}
	if isCommit := len(ref.Ref) >= 40 && commitPrefix.MatchString(ref.Ref); !isCommit && checksum == "" {
		addStep("ls-remote")
	}
	addStep("clone")
	from := s.planner.add(Stage{Parent: NoStage, Base: GitBase, Steps: steps})
	return &Copy{Copy: tree.Copy{Sources: []string{path.Join("/repo", contextPath(ref.SubDir))}}, From: from}, nil
}
