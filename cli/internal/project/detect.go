package project

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/space/engine"
)

// toolchain is what a file at the top of a project calls for.
type toolchain struct {
	file, template string
	packages       []string
	setup          string
}

// toolchains has a group for each language, of which the first match counts.
var toolchains = [][]toolchain{{
	{file: "pnpm-lock.yaml", template: "nodejs", setup: "npm install --global pnpm@10 && pnpm install --frozen-lockfile"},
	{file: ".yarnrc.yml", template: "nodejs", setup: "npm install --global --force corepack@0.34 && yarn install --immutable"},
	{file: "yarn.lock", template: "nodejs", setup: "npm install --global yarn && yarn install --frozen-lockfile"},
	{file: "bun.lock", template: "nodejs", setup: "npm install --global bun && bun install --frozen-lockfile"},
	{file: "package-lock.json", template: "nodejs", setup: "npm ci"},
	{file: "package.json", template: "nodejs", setup: "npm install --no-package-lock"},
}, {
	{file: "uv.lock", setup: "pip install uv && uv sync --frozen"},
	{file: "poetry.lock", setup: "pip install poetry && poetry install"},
	{file: "Pipfile.lock", setup: "pip install pipenv && pipenv sync --dev"},
	{file: "requirements.txt", setup: "pip install -r requirements.txt"},
	{file: "setup.py", setup: "pip install -e ."},
	{file: "pyproject.toml", setup: "! grep -q '^.project.$' pyproject.toml || pip install -e ."},
}, {
	{file: "go.mod", packages: []string{"golang-go"}, setup: "go mod download"},
}, {
	{file: "Cargo.toml", packages: []string{"build-essential", "cargo"}, setup: "cargo fetch"},
}, {
	{file: "Gemfile", packages: []string{"build-essential", "ruby-dev", "bundler"}, setup: "bundle config set path ~/.gems && bundle install"},
}, {
	{file: "composer.json", packages: []string{"composer"}, setup: "composer install --no-interaction"},
}, {
	{file: "pom.xml", packages: []string{"default-jdk-headless", "maven"}, setup: "mvn --batch-mode --fail-never dependency:go-offline"},
	{file: "gradlew", packages: []string{"default-jdk-headless"}, setup: "./gradlew --no-daemon dependencies"},
}}

// Detect returns a project file for what is at the top of a folder.
func Detect(dir string) string {
	template := engine.DefaultTemplate
	var packages, setup []string
	for _, group := range toolchains {
		i := slices.IndexFunc(group, func(t toolchain) bool { _, err := os.Lstat(filepath.Join(dir, t.file)); return err == nil })
		if i >= 0 {
			template, packages = cmp.Or(group[i].template, template), append(packages, group[i].packages...)
			setup = append(setup, fmt.Sprintf("  - %q\n", group[i].setup))
		}
	}
	text := "# The sandbox that `space dev` makes for this project. `space init --schema` lists all keys.\ntemplate: " + template + "\n"
	if slices.Sort(packages); len(packages) > 0 {
		text += "packages: [" + strings.Join(slices.Compact(packages), ", ") + "]\n"
	}
	if len(setup) > 0 {
		text += "cpus: 2\nmemory: 2GiB\n\n# These run once, and their result is saved until a lock file changes.\nsetup:\n" + strings.Join(setup, "")
	}
	return text + `
# network: packages
# allow: [api.github.com]
# secrets: [GITHUB_TOKEN]
# env: {LOG_LEVEL: debug}
# ports: [3000]
# start: [npm run dev]
`
}
