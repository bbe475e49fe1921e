package cli

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// takesThenPaths checks the arguments before "--" against their names. Those after it are paths.
func takesThenPaths(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		before, paths := splitAtDash(cmd, args)
		if len(before) > len(names) {
			return usageErrorf("unexpected argument %q: paths go after --", before[len(names)])
		} else if slices.Contains(paths, "") {
			return emptyValue("PATH")
		}
		return takes(names...)(cmd, before)
	}
}

func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if at := cmd.ArgsLenAtDash(); at >= 0 {
		return args[:at], args[at:]
	}
	return args, nil
}

// pathspecs select files of a workspace as git's do: each is a file, a folder, or a pattern whose * also matches slashes.
// With none, all files are selected.
type pathspecs []string

// parsePathspecs reads paths from the current folder if that is in the workspace's, and otherwise from its top.
func parsePathspecs(hostDir string, paths []string) (specs pathspecs, err error) {
	from, _ := currentDir()
	if below, err := filepath.Rel(hostDir, from); err != nil || !filepath.IsLocal(below) {
		from = hostDir
	}
	for _, given := range paths {
		whole := given
		if !filepath.IsAbs(given) {
			whole = filepath.Join(from, given)
		}
		spec, err := filepath.Rel(hostDir, whole)
		if err != nil || !filepath.IsLocal(spec) {
			return nil, usageErrorf("%.200q is outside the workspace %s", given, hostDir)
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

func (p pathspecs) exclude(name string) bool {
	flat := func(text string) string { return strings.ReplaceAll(text, "/", "\x00") }
	return len(p) > 0 && !slices.ContainsFunc(p, func(spec string) bool {
		matches, _ := path.Match(flat(spec), flat(name)) // a malformed pattern is only a name
		return matches || spec == "." || spec == name || strings.HasPrefix(name, spec+"/")
	})
}
