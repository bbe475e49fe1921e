package githistory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"example.com/space/engine/lib/termtext"
)

// git runs the host's git in one folder, with no hooks, no monitor and no network.
type git struct {
	dir   string
	env   []string
	stdin io.Reader
}

func (g git) with(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g git) reading(stdin io.Reader) git {
	g.stdin = stdin
	return g
}

// given feeds items to the command, each followed by end.
func (g git) given(items []string, end string) git {
	return g.reading(strings.NewReader(joined(items, end)))
}

func (g git) run(ctx context.Context, args ...string) error {
	_, err := g.text(ctx, args...)
	return err
}

// text returns what the command prints, less the last newline.
func (g git) text(ctx context.Context, args ...string) (string, error) {
	output, err := g.output(ctx, args...)
	if err != nil {
		return "", err
	}
	return strings.TrimSuffix(string(output), "\n"), nil
}

// output returns what the command prints, also with an error.
func (g git) output(ctx context.Context, args ...string) ([]byte, error) {
	// Hooks may live in the working tree, where a sandbox's changes land.
	inert := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor="}
	cmd := exec.CommandContext(ctx, "git", append(inert, args...)...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = g.dir, g.stdin, time.Second
	cmd.Env = slices.Concat(slices.DeleteFunc(os.Environ(), redirectsGit),
		[]string{"GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1", "GIT_OPTIONAL_LOCKS=0"}, g.env)
	var stdout bytes.Buffer
	var stderr Excerpt
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return stdout.Bytes(), fmt.Errorf("git %s: %s (%w)", args[0], termtext.Line(strings.TrimSpace(string(stderr))), err)
	}
	return stdout.Bytes(), nil
}

// redirectsGit reports whether a variable could turn git to another repository, as those that a hook inherits do.
func redirectsGit(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	harmless := []string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"}
	return strings.HasPrefix(name, "GIT_") && !slices.Contains(harmless, name)
}

// answeredNo reports whether git exited with 1, which its queries use for "no" and "none".
func answeredNo(err error) bool {
	exit, exited := errors.AsType[*exec.ExitError](err)
	return exited && exit.ExitCode() == 1
}

func records(text, end string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, end), end)
}

func joined(items []string, end string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, end) + end
}

// negated marks commits as those that a walk stops at.
func negated(commits []string) (names []string) {
	for _, commit := range commits {
		names = append(names, "^"+commit)
	}
	return names
}

// Excerpt is a writer that keeps as much of git's stderr as belongs in an error.
type Excerpt []byte

func (e *Excerpt) Write(data []byte) (int, error) {
	*e = append(*e, data[:min(len(data), 1024-len(*e))]...)
	return len(data), nil
}
