package templates

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"example.com/space/engine"
)

// The stock templates that need more than a Dockerfile, or that other packages name.
const (
	Browser = "browser"
	Docker  = "docker"
	// E2BBase, CodeInterpreter and Desktop are what E2B's three kinds of SDK get by default.
	E2BBase         = engine.DefaultE2BTemplate
	CodeInterpreter = "code-interpreter-v1"
	Desktop         = "desktop"
)

//go:embed */Dockerfile */packages */install.sh */requirements.txt */code_interpreter/*.py */code_interpreter/*.js
//go:embed docker/daemon.json docker/runc.sh docker/trust.py browser/start.sh browser/reseeding.py
var stock embed.FS

// fromBase starts each stock Dockerfile. The packages in its folder are installed right after it.
const fromBase = "FROM base\nUSER root\n"

// A build's disk is thrown away if the build fails, so dpkg need not sync.
const installPackages = `RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends -o Dpkg::Options::=--force-unsafe-io %s \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/*
`

// StockPackages returns the Debian packages that a stock template adds to the base template, if any.
func StockPackages(name string) []string {
	if name == "base" {
		return nil
	}
	text, _ := StockFile(name, "packages")
	return strings.Fields(text)
}

// Stock returns the build of a template that is made on first use. It needs no context.
func Stock(name string) (recipe engine.CreateBuild, ok bool) {
	start := fromBase
	if packages := StockPackages(name); len(packages) > 0 {
		start += fmt.Sprintf(installPackages, strings.Join(packages, " "))
	}
	recipe = stockRecipe(name, start)
	return recipe, recipe.Dockerfile != ""
}

// StockFrom is Stock for a build from a template that already has the packages.
func StockFrom(name, template string) engine.CreateBuild {
	return stockRecipe(name, "FROM "+template+"\nUSER root\n")
}

func stockRecipe(name, start string) engine.CreateBuild {
	recipe := engine.CreateBuild{Template: name}
	text, _ := StockFile(name, "Dockerfile")
	text = strings.Replace(text, fromBase, start, 1)
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 2 && words[0] == "COPY" {
			line = inlineCopy(name, words[1:len(words)-1], words[len(words)-1])
		}
		recipe.Dockerfile += line
	}
	switch name {
	case Browser:
		recipe.Start, recipe.Ready = "exec sh /opt/browser/start.sh", "curl -fs localhost:9222/json/list | grep -q '\"title\": \"ready\"'"
		recipe.Resources.MemoryMiB = 2048
	case Desktop:
		recipe.Resources.MemoryMiB = 2048
	case Docker:
		recipe.Start = "exec sudo dockerd"
		recipe.Ready = "curl -fs --unix-socket /run/docker.sock http://localhost/_ping"
	case CodeInterpreter:
		recipe.Start = "cd /opt/code-interpreter && exec python3 -m code_interpreter.server"
		// Waiting in bash spares an emulated guest the start of a program for each try.
		recipe.Ready = "bash -c 'until : </dev/tcp/127.0.0.1/49999; do sleep 2; done' 2>/dev/null"
	}
	return recipe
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
