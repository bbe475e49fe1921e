// Package recipe finds and reads a build's Dockerfile and its ignore file.
package recipe

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/patternmatcher/ignorefile"

	"example.com/space/cli/internal/textfile"
	"example.com/space/engine"
)

// Stdin stands for the standard input, as a folder or as a file.
const Stdin = "-"

// Recipe is what a build takes from the user's files, besides the context.
type Recipe struct {
	Dockerfile string
	// ContextDir is empty if there is no context.
	ContextDir string
	Ignore     []string
}

// Read reads the recipe for a folder. With no file, it looks for one there.
func Read(dir, file string, stdin io.Reader) (recipe Recipe, err error) {
	if dir == Stdin {
		recipe.Dockerfile, err = readDockerfile(Stdin, stdin)
		return recipe, err
	}
	if info, err := os.Stat(dir); err != nil {
		return recipe, fmt.Errorf("cannot read the build's folder: %w", err)
	} else if !info.IsDir() {
		return recipe, fmt.Errorf("%s is not a folder: name a Dockerfile with -f", dir)
	}
	if file == "" {
		if file = firstOf(filepath.Join(dir, "Dockerfile"), filepath.Join(dir, "dockerfile"), filepath.Join(dir, "Containerfile")); file == "" {
			return recipe, fmt.Errorf("there is no Dockerfile or Containerfile in %q: name another folder, or the file with -f", dir)
		}
	}
	recipe.ContextDir = dir
	if recipe.Dockerfile, err = readDockerfile(file, stdin); err != nil {
		return recipe, err
	}
	candidates := []string{file + ".dockerignore", filepath.Join(dir, ".dockerignore"), filepath.Join(dir, ".containerignore")}
	if file == Stdin {
		candidates = candidates[1:]
	}
	if ignore := firstOf(candidates...); ignore != "" {
		text, err := readText(ignore, nil)
		if err != nil {
			return recipe, err
		}
		if recipe.Ignore, err = ignorefile.ReadAll(strings.NewReader(text)); err != nil {
			return recipe, fmt.Errorf("cannot read %s: %w", ignore, err)
		}
	}
	return recipe, nil
}

// firstOf counts a broken link as there: to pass over an ignore file would upload what it hides.
func firstOf(names ...string) string {
	for _, name := range names {
		if _, err := os.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			return name
		}
	}
	return ""
}

func readDockerfile(name string, stdin io.Reader) (string, error) {
	text, err := readText(name, stdin)
	if err == nil && strings.TrimSpace(text) == "" {
		err = fmt.Errorf("%s is empty: a Dockerfile starts with FROM, as in `FROM base`", label(name))
	}
	return text, err
}

func readText(name string, from io.Reader) (string, error) {
	const maxBytes = 4 * engine.MaxDockerfileBytes // room for UTF-16 and CRLF
	if name != Stdin {
		file, err := os.Open(name)
		if err != nil {
			return "", fmt.Errorf("cannot read %s: %w", name, errors.Unwrap(err))
		}
		defer file.Close()
		from = file
	}
	data, err := io.ReadAll(io.LimitReader(from, maxBytes+1))
	if len(data) > maxBytes {
		return "", fmt.Errorf("%s is over the limit of %d KiB", label(name), engine.MaxDockerfileBytes>>10)
	}
	var lines []string
	if err == nil {
		lines, err = textfile.Lines(data)
	}
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", label(name), err)
	}
	return strings.Join(lines, "\n"), nil
}

func label(name string) string {
	if name == Stdin {
		return "the Dockerfile on stdin"
	}
	return name
}
