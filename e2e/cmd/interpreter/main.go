// Command interpreter makes the template code-interpreter-v1 for an engine that has no route out.
//
//	interpreter fetch        installs the recipe's wheels in SPACE_CACHE, through the host's pip
//	interpreter build SPACE  has that CLI build the recipe, with a copy of those in place of the step that installs them
package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"example.com/space/e2e/internal/hosttool"
	"example.com/space/templates"
)

const (
	guestPython = "3.13"
	installStep = "RUN sh /opt/code-interpreter/install.sh\n"
	copyStep    = "COPY . /usr/local/lib/python" + guestPython + "/dist-packages/\n"
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal("interpreter: ", err)
	}
}

func run(args []string) error {
	requirements, err := templates.StockFile(templates.CodeInterpreter, "requirements.txt")
	if err != nil {
		return err
	}
	cache, err := hosttool.DefaultCache()
	if err != nil {
		return err
	}
	sum := sha256.Sum256([]byte(guestPython + requirements))
	packages := filepath.Join(cache, fmt.Sprintf("interpreter-%x", sum[:8]))
	switch {
	case len(args) == 1 && args[0] == "fetch":
		return fetch(requirements, packages)
	case len(args) == 2 && args[0] == "build":
		return build(args[1], packages)
	}
	return errors.New("usage: interpreter fetch | interpreter build SPACE")
}

func fetch(requirements, packages string) error {
	if _, err := os.Stat(packages); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(packages), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(packages), "interpreter-partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	target := filepath.Join(scratch, "packages")
	pip := command("python3", "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--only-binary", ":all:",
		"--python-version", guestPython, "--ignore-requires-python", "--target", target, "--requirement", "/dev/stdin")
	for _, glibc := range []string{"2014", "_2_24", "_2_26", "_2_27", "_2_28", "_2_34"} {
		pip.Args = append(pip.Args, "--platform", "manylinux"+glibc+"_x86_64")
	}
	pip.Stdin = strings.NewReader(requirements)
	if err := pip.Run(); err != nil {
		return fmt.Errorf("pip install: %w", err)
	}
	if err := trim(target); err != nil {
		return err
	}
	compile(target, scratch)
	if err := os.Rename(target, packages); !errors.Is(err, fs.ErrExist) { // Another fetch may have come first.
		return err
	}
	return nil
}

// trim removes the packages' own tests. It also gives each file a modification time that a copy preserves exactly,
// since cached bytecode depends on it.
func trim(packages string) error {
	whole := time.Now().Truncate(time.Second)
	return filepath.WalkDir(packages, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "tests":
			if err := os.RemoveAll(path); err != nil {
				return err
			}
			return fs.SkipDir
		}
		return os.Chtimes(path, whole, whole)
	})
}

// compile writes bytecode for the modules that the interpreter imports at startup, if the host has the guest's version
// of Python. Without the bytecode, startup is slower.
func compile(packages, scratch string) {
	python := exec.Command("python"+guestPython, "-S", "-c",
		"import bash_kernel.kernel, ipykernel.kernelapp, matplotlib.backends.backend_agg, matplotlib.pyplot, pandas, tornado.web")
	python.Env = append(os.Environ(), "PYTHONPATH="+packages, "PYTHONDONTWRITEBYTECODE=", "MPLCONFIGDIR="+scratch, "PYENV_VERSION="+guestPython)
	if output, err := python.CombinedOutput(); err != nil {
		log.Printf("interpreter: no bytecode, so the template will start slowly: %v\n%s", err, output)
	}
}

func build(space, packages string) error {
	if _, err := os.Stat(packages); err != nil {
		return fmt.Errorf("%w: run `interpreter fetch` first", err)
	}
	recipe := templates.StockFrom(templates.CodeInterpreter, templates.E2BBase) // which has its Debian packages
	if !strings.Contains(recipe.Dockerfile, installStep) {
		return fmt.Errorf("the recipe no longer has the step %q", installStep)
	}
	cli := command(space, "template", "build", packages, "--file", "-", "--tag", templates.CodeInterpreter,
		"--net", "none", "--start", recipe.Start, "--ready", recipe.Ready)
	cli.Stdin = strings.NewReader(strings.Replace(recipe.Dockerfile, installStep, copyStep, 1))
	return cli.Run()
}

func command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}
