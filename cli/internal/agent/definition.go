// Package agent puts a coding agent into a sandbox and starts it. What differs between agents is data.
package agent

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/space/engine"
	"example.com/space/engine/lib/textfile"
)

//go:embed definitions
var builtIn embed.FS

// Name is an agent's name, and that of its definition's file.
type Name string

// Definition says how to get and run an agent. Its paths are relative to the home folder.
type Definition struct {
	Name     Name      `yaml:"-"`
	Title    string    `yaml:"title"`
	Version  string    `yaml:"version"`
	Packages []Package `yaml:"packages"`
	// Keys are the variables that it takes an API key from.
	Keys  []string `yaml:"keys"`
	Hosts []string `yaml:"hosts"`
	// Copy are the user's files and folders that come along, and Settings the files of which only some keys do.
	Copy     []string            `yaml:"copy"`
	Settings map[string][]string `yaml:"settings"`
	// Logins are its own login files in the sandbox, which a rewind keeps.
	Logins []string `yaml:"logins"`
	// Run is a shell script that ends by executing it with "$@". Resume are the arguments that continue its last conversation.
	Run    string   `yaml:"run"`
	Resume []string `yaml:"resume"`
}

// Package is a release on npm. In its version, VERSION stands for the agent's.
type Package struct {
	Name    string `yaml:"name"`
	Version string `yaml:"version"`
	// Integrity is its checksum. If it is empty, the registry's is used.
	Integrity string `yaml:"integrity"`
	// Dir is where it goes in the agent's folder.
	Dir string `yaml:"dir"`
}

// UserDir is the folder of the user's own definitions, which take precedence.
func UserDir() string {
	config, _ := os.UserConfigDir() // without it there are none
	return filepath.Join(cmp.Or(config, os.DevNull), "space", "agents")
}

func sources() []fs.FS {
	own, _ := fs.Sub(builtIn, "definitions")
	return []fs.FS{os.DirFS(UserDir()), own}
}

// Names lists the agents that have a definition.
func Names() (names []string) {
	for _, source := range sources() {
		files, _ := fs.Glob(source, "*.yaml")
		for _, file := range files {
			names = append(names, strings.TrimSuffix(file, ".yaml"))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Text returns an agent's definition as it is written.
func Text(name Name) (string, error) {
	if regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,39}$`).MatchString(string(name)) {
		for _, source := range sources() {
			if data, err := fs.ReadFile(source, string(name)+".yaml"); err == nil {
				return textfile.Decode(data)
			} else if errors.Is(err, fs.ErrPermission) {
				return "", err
			}
		}
	}
	return "", fmt.Errorf("there is no agent %.40q: choose from %s, or define one in %s", name, strings.Join(Names(), ", "), UserDir())
}

// Load reads a definition. A version other than its own is checked against the registry's checksums.
func Load(name Name, version string) (*Definition, error) {
	text, err := Text(name)
	if err != nil {
		return nil, err
	}
	d := &Definition{Name: name, Title: string(name)}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(d); err != nil {
		return nil, fmt.Errorf("cannot read %s.yaml: %w", filepath.Join(UserDir(), string(name)), err)
	}
	for i := range d.Packages {
		p := &d.Packages[i]
		if p.Version = cmp.Or(p.Version, "VERSION"); version != "" && version != d.Version && strings.Contains(p.Version, "VERSION") {
			p.Integrity = ""
		}
		p.Version = strings.ReplaceAll(p.Version, "VERSION", cmp.Or(version, d.Version))
	}
	d.Version = cmp.Or(version, d.Version)
	if err := d.validate(); err != nil {
		return nil, fmt.Errorf("the agent %s: %w", name, err)
	}
	return d, nil
}

func (d *Definition) validate() error {
	if strings.TrimSpace(d.Run) == "" {
		return errors.New("run is missing")
	}
	paths := slices.Concat(d.Copy, d.Logins, slices.Collect(maps.Keys(d.Settings)))
	for _, p := range d.Packages {
		if paths = append(paths, cmp.Or(p.Dir, ".")); !regexp.MustCompile(`^\d+\.\d+\.\d+[\w.+-]*$`).MatchString(p.Version) {
			return fmt.Errorf("%.40q is not an exact version, like 1.2.3", p.Version)
		}
	}
	if i := slices.IndexFunc(paths, func(name string) bool { return !filepath.IsLocal(name) || name[0] == '~' }); i >= 0 {
		return fmt.Errorf("%.80q is not a relative path, like .config/agent", paths[i])
	}
	_, err := d.Destinations()
	return err
}

// Destinations are the agent's hosts.
func (d *Definition) Destinations() (destinations []engine.Destination, err error) {
	for _, host := range d.Hosts {
		destination, err := engine.ParseDestination(host)
		if destinations = append(destinations, destination); err != nil {
			return nil, err
		}
	}
	return destinations, nil
}

// dir is the agent's folder in a sandbox. It depends on all that goes there.
func (d *Definition) dir() string {
	content := fmt.Sprint(d.Packages, d.hook())
	return path.Join("/opt/space/agents", fmt.Sprintf("%s-%.8s", d.Name, engine.DigestOf([]byte(content)).Hex()))
}
