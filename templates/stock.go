package templates

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"
)

// CodeInterpreter is the stock template that E2B's code interpreter SDKs ask for.
const CodeInterpreter = "code-interpreter-v1"

// Docker is the stock template that runs containers.
const Docker = "docker"

//go:embed */Dockerfile */install.sh */requirements.txt */code_interpreter/*.py docker/daemon.json docker/runc.sh docker/trust.py
var stock embed.FS

// StockRecipe describes a template that is built on first use.
type StockRecipe struct {
	Dockerfile   string // needs no context
	Start, Ready string
}

// Stock returns the recipe of that name.
func Stock(name string) (recipe StockRecipe, ok bool) {
	text, err := StockFile(name, "Dockerfile")
	if err != nil {
		return recipe, false
	}
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 2 && words[0] == "COPY" {
			line = inlineCopy(name, words[1:len(words)-1], words[len(words)-1])
		}
		recipe.Dockerfile += line
	}
	switch name {
	case Docker:
		recipe.Start = "exec sudo dockerd"
		recipe.Ready = "curl -fs --unix-socket /run/docker.sock http://localhost/_ping"
	case CodeInterpreter:
		recipe.Start = "cd /opt/code-interpreter && exec python3 -m code_interpreter.server"
		// Waiting in bash spares an emulated guest the start of a program for each try.
		recipe.Ready = "bash -c 'until : </dev/tcp/127.0.0.1/49999; do sleep 2; done' 2>/dev/null"
	}
	return recipe, true
}

// StockFile returns a file of a stock template's folder.
func StockFile(name, file string) (string, error) {
	text, err := stock.ReadFile(name + "/" + file)
	return string(text), err
}

// inlineCopy returns a COPY that carries the files which match the patterns, as heredocs.
func inlineCopy(name string, patterns []string, destination string) string {
	var instruction, bodies strings.Builder
	for _, pattern := range patterns {
		files, _ := fs.Glob(stock, name+"/"+pattern) // only a malformed pattern fails
		for _, file := range files {
			text, _ := stock.ReadFile(file) // it was just listed
			fmt.Fprintf(&instruction, " <<'%s'", path.Base(file))
			fmt.Fprintf(&bodies, "%s%s\n", text, path.Base(file))
		}
	}
	return fmt.Sprintf("COPY%s %s\n%s", &instruction, destination, &bodies)
}

// StockNames lists the names that Stock knows, sorted.
func StockNames() []string {
	names, _ := fs.Glob(stock, "*/Dockerfile") // only a malformed pattern fails
	for i, name := range names {
		names[i] = path.Dir(name)
	}
	return names
}
