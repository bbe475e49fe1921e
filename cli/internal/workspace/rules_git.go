package workspace

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// git asks the host's git, whatever repository the environment names. It starts at the top, or outside the folder:
// left to search, it would take files that a sandbox wrote for a bare repository, and obey their config and index.
func (r *hostRules) git(ctx context.Context, args ...string) (string, error) {
	inert := []string{"-C", cmp.Or(r.top, "/"), "-c", "core.fsmonitor=", "-c", "safe.bareRepository=explicit"}
	cmd := exec.CommandContext(ctx, "git", append(inert, args...)...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_") && !strings.HasPrefix(variable, "GIT_CONFIG")
	}), "GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1")
	output, err := cmd.Output()
	return string(output), err
}

// resolve reads a path as git does when it runs in dir.
func resolve(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}
