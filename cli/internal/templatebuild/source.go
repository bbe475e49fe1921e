// Package templatebuild is the client's side of a template build, for the CLI, the dashboard and the MCP server.
// It reads the Dockerfile and its ignore file, finds registry credentials, and waits for stock templates.
package templatebuild

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/patternmatcher/ignorefile"

	"example.com/space/cli/internal/console"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/textfile"
)

// Stdin stands for the standard input, as a folder or as a file.
const Stdin = "-"

// Source is what a build reads from the user's files, besides its context.
type Source struct {
	Dockerfile string
	// ContextDir is empty if there is no context.
	ContextDir string
	Ignore     []string
}

// NoDockerfileError means that the user has to name the Dockerfile. The caller's message says how.
type NoDockerfileError struct{ error }

// Read reads the source of a build in dir. If file is empty, it looks for the Dockerfile there.
func Read(ctx context.Context, dir, file string, stdin io.Reader) (Source, error) {
	return console.Interruptible(ctx, func() (Source, error) { return read(dir, file, stdin) })
}

func read(dir, file string, stdin io.Reader) (source Source, err error) {
	if dir == Stdin {
		source.Dockerfile, err = readDockerfile(Stdin, stdin)
		return source, err
	}
	if info, err := os.Stat(dir); err != nil {
		return source, fmt.Errorf("cannot read the build's folder: %w", err)
	} else if !info.IsDir() {
		return source, NoDockerfileError{fmt.Errorf("%s is not a folder", dir)}
	}
	if file == "" {
		if file = firstOf(filepath.Join(dir, "Dockerfile"), filepath.Join(dir, "dockerfile"), filepath.Join(dir, "Containerfile")); file == "" {
			return source, NoDockerfileError{fmt.Errorf("there is no Dockerfile or Containerfile in %q", dir)}
		}
	}
	source.ContextDir = dir
	if source.Dockerfile, err = readDockerfile(file, stdin); err != nil {
		return source, err
	}
	candidates := []string{file + ".dockerignore", filepath.Join(dir, ".dockerignore"), filepath.Join(dir, ".containerignore")}
	if file == Stdin {
		candidates = candidates[1:]
	}
	source.Ignore, err = readIgnoreFile(firstOf(candidates...))
	return source, err
}

// NamedContext reads the folder of a --build-context.
func NamedContext(dir string) (folder client.ContextFolder, err error) {
	folder.Dir = dir
	folder.Ignore, err = readIgnoreFile(firstOf(filepath.Join(dir, ".dockerignore"), filepath.Join(dir, ".containerignore")))
	return folder, err
}

func readIgnoreFile(name string) ([]string, error) {
	if name == "" {
		return nil, nil
	}
	text, err := readText(name, nil)
	if err != nil {
		return nil, err
	}
	patterns, err := ignorefile.ReadAll(strings.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	return patterns, nil
}

// firstOf returns the first name that exists. A broken link counts, because skipping an ignore file would upload what
// it excludes.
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
	var text string
	if err == nil {
		text, err = textfile.Decode(data)
	}
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", label(name), err)
	}
	if text = strings.ReplaceAll(text, "\r\n", "\n"); strings.ContainsAny(text, "\x00\r") {
		return "", fmt.Errorf("%s has a NUL or a lone carriage return: save it as UTF-8, with LF or CRLF line ends", label(name))
	}
	return text, nil
}

func label(name string) string {
	if name == Stdin {
		return "the Dockerfile on stdin"
	}
	return name
}
