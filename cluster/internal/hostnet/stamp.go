package hostnet

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/space/engine"
)

// cacheTTL limits how long a change goes unnoticed if it is in none of the usual configuration sources.
const cacheTTL = time.Hour

// sources is where a tool usually finds its settings. Asking the tools takes seconds, and looking at these does not.
type sources struct {
	programs []string
	// variables are prefixes of names, in upper case. If a value is a file's path, that file is a source too.
	variables []string
	// files are patterns, in which ~ is the user's home, CONFIG their folder of settings, and PREFIX the program's.
	files []string
}

var (
	aptSources = sources{[]string{"apt-get"}, []string{"APT_", "SPACE_DEBIAN_"},
		[]string{"/etc/apt/*", "/etc/apt/*.d/*", "/var/lib/apt/lists"}}
	pipSources = sources{[]string{"pip", "pip3"}, []string{"PIP_", "PYENV_", "VIRTUAL_ENV"},
		[]string{"/etc/pip.conf", "/etc/xdg/pip/pip.conf", "~/.pip/pip.conf", "CONFIG/pip/pip.conf", "PREFIX/pip.conf"}}
	npmSources = sources{[]string{"npm"}, []string{"NPM_"}, []string{"/etc/npmrc", "~/.npmrc", "PREFIX/etc/npmrc"}}
	goSources  = sources{[]string{"go"}, []string{"GOPROXY", "GOSUMDB", "GOENV", "GOROOT"}, []string{"CONFIG/go/env", "PREFIX/go.env"}}

	yarnSources  = sources{[]string{"yarn"}, []string{"YARN_"}, []string{"~/.yarnrc*"}}
	cargoSources = sources{[]string{"cargo"}, []string{"CARGO_"}, []string{"~/.cargo/config*"}}
	mavenSources = sources{[]string{"mvn"}, []string{"MAVEN_"}, []string{"~/.m2/settings.xml"}}
	condaSources = sources{condaPrograms, []string{"CONDA", "MAMBA"},
		[]string{"/etc/conda/.condarc", "~/.condarc", "~/.mambarc", "CONFIG/conda/.condarc", "PREFIX/.condarc"}}
)

// stamp changes when one of the sources does.
func (s sources) stamp(userDir string) string {
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, engine.Version()) // another build may ask other questions
	var files []string
	prefix := ""
	for _, program := range slices.Backward(s.programs) {
		if path, err := exec.LookPath(program); err == nil {
			files, prefix = append(files, path), filepath.Dir(filepath.Dir(path))
		}
	}
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		if slices.ContainsFunc(s.variables, func(start string) bool { return strings.HasPrefix(strings.ToUpper(variable), start) }) {
			_, value, _ := strings.Cut(variable, "=")
			_, _ = fmt.Fprintln(hash, variable)
			files = append(files, value)
		}
	}
	for _, config := range []string{filepath.Join(userDir, ".config"), os.Getenv("XDG_CONFIG_HOME")} {
		fileLocations := strings.NewReplacer("~", userDir, "CONFIG", config, "PREFIX", prefix)
		for _, pattern := range s.files {
			matches, _ := filepath.Glob(fileLocations.Replace(pattern))
			files = append(files, matches...)
		}
	}
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			_, _ = fmt.Fprintln(hash, file, info.Size(), info.ModTime().UnixNano())
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
