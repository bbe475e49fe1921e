// Package project reads what a project says of its sandbox, from space.yaml or devcontainer.json. A project is not trusted:
// nothing here runs a command, and Grants lists all that it would get from outside its folder.
package project

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"example.com/space/cli/internal/ports"
	"example.com/space/engine"
	"example.com/space/engine/lib/textfile"
)

// FileName is the project file's name.
const FileName = "space.yaml"

const maxFileBytes = 256 << 10

// fileNames are tried in order.
var fileNames = []string{FileName, "space.yml", ".devcontainer/devcontainer.json", ".devcontainer.json", ".devcontainer/*/devcontainer.json"}

// Project describes a project's sandbox. The fields that JSON shows decide the state after set-up.
type Project struct {
	Dir string
	// File is empty if the settings were detected.
	File string
	// Template is used unless there is a Build.
	Template    string
	Build       *Build
	Packages    []string
	Features    []Feature
	User        string
	Resources   engine.Resources
	Network     engine.NetworkPreset
	Allow, Deny []engine.Destination
	Secrets     []string
	Env         map[string]string
	// HostEnv names the host's variables whose values are somewhere in the project.
	HostEnv []string
	Setup   []Command
	// SetupInputs are patterns for the files that set-up depends on, besides lock files.
	SetupInputs []string
	Start       []Command       `json:"-"`
	Ports       []ports.Mapping `json:"-"`
	// Unsupported names the settings that have no effect.
	Unsupported []string `json:"-"`
	// Container and WorkspaceLink are set for a devcontainer.json. Its scripts expect the workspace at that path.
	Container     *Container
	WorkspaceLink string
	// Workdir is the folder of the workspace that the commands run in.
	Workdir string
	// UsesLoginPath gives the commands the PATH that the user's shell sets up.
	UsesLoginPath bool
}

// Build makes the project's image, from a registry's Image or else from a Dockerfile. Its paths are absolute.
type Build struct {
	Image               string
	Dockerfile, Context string
	Target              string
	Args                map[string]string
}

// Command runs in the workspace, as the sandbox's user unless it names one.
type Command struct {
	Argv []string `json:"argv"`
	User string   `json:"user,omitempty"`
	// Quiet is set if the command is not the project's, and need not be shown.
	Quiet bool `json:"-"`
}

// String shows a shell command as it was written.
func (c Command) String() string {
	if len(c.Argv) == 3 && c.Argv[1] == "-c" {
		return c.Argv[2]
	}
	return shellescape.QuoteCommand(c.Argv)
}

func shell(script string) Command { return Command{Argv: []string{"/bin/sh", "-c", script}} }

// Root returns the project that a folder is in: the nearest folder with a project file, or else the top of its git
// repository, or else the folder itself.
func Root(dir string) string {
	home, _ := os.UserHomeDir()
	for above := dir; above != "/" && above != home; above = filepath.Dir(above) {
		if _, err := os.Lstat(filepath.Join(above, ".git")); err == nil || findFile(above) != "" {
			return above
		}
	}
	return dir
}

func findFile(dir string) string {
	for _, pattern := range fileNames {
		if found, _ := fs.Glob(os.DirFS(dir), pattern); len(found) > 0 {
			return found[0]
		}
	}
	return ""
}

// Load reads the project in dir, which has no symbolic links in its path.
func Load(dir string) (*Project, error) {
	p := &Project{Dir: dir, File: findFile(dir), Env: map[string]string{}}
	if p.File == "" {
		return p, p.parseFile(Detect(dir))
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	text, err := readText(root, p.File)
	if err == nil && path.Ext(p.File) == ".json" {
		err = p.parseDevcontainer(text)
	} else if err == nil {
		err = p.parseFile(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, p.File), err)
	}
	return p, nil
}

// readText follows no link out of root.
func readText(root *os.Root, name string) (string, error) {
	if info, err := root.Stat(name); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", errors.New("it is not a file")
	}
	file, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return decodeText(file)
}

func decodeText(from io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(from, maxFileBytes+1))
	if err != nil {
		return "", err
	} else if len(data) > maxFileBytes {
		return "", fmt.Errorf("it is over the limit of %d KiB", maxFileBytes>>10)
	}
	text, err := textfile.Decode(data)
	return strings.ReplaceAll(text, "\r\n", "\n"), err
}

// Name is the folder's name, as far as it suits a sandbox and a template.
func (p *Project) Name() string {
	const longest = 40
	name := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(filepath.Base(p.Dir)), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), longest)], "-"), "project")
}

// hostVariable returns a variable of the host, and notes that the project has asked for it.
func (p *Project) hostVariable(name string) (string, bool) {
	if !slices.Contains(p.HostEnv, name) {
		p.HostEnv = append(p.HostEnv, name)
		slices.Sort(p.HostEnv)
	}
	return os.LookupEnv(name)
}

// resolve returns the real path of a name that is relative to the project's file.
func (p *Project) resolve(name string) (string, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(p.Dir, filepath.Dir(p.File), name)
	}
	return filepath.EvalSymlinks(name)
}

// lockFiles decide what a set-up installs, in any folder. The ignore files decide what the workspace holds.
var lockFiles = []string{
	"*.lock", "*.lockb", "*.lockfile", "*-lock.*", "*.lock.json", "package.json", "npm-shrinkwrap.json", ".npmrc", ".nvmrc", ".tool-versions",
	"requirements*.txt", "constraints*.txt", "pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "environment.y*ml", ".python-version",
	"go.mod", "go.sum", "go.work", "Cargo.toml", "rust-toolchain*", "Gemfile", "composer.json", "pom.xml", "*.gradle", "*.gradle.kts",
	"*.versions.toml", "*.csproj", "mix.exs", ".gitmodules", ".gitignore", ".spaceignore",
}

// AffectsSetup reports whether a change to a file of the project outdates the state after set-up.
func (p *Project) AffectsSetup(name string) bool {
	matches := func(subject string) func(string) bool {
		return func(pattern string) bool { matched, _ := path.Match(pattern, subject); return matched }
	}
	for above := name; above != "."; above = path.Dir(above) {
		if above == ".devcontainer" || above == "requirements" || slices.ContainsFunc(p.SetupInputs, matches(above)) {
			return true
		}
	}
	return slices.ContainsFunc(lockFiles, matches(path.Base(name))) ||
		slices.ContainsFunc(p.Setup, func(c Command) bool { return strings.Contains(strings.Join(c.Argv, " "), name) })
}
