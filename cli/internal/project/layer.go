package project

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/space/engine"
)

// Layer is what a project adds to its base template.
type Layer struct {
	// Instructions follow a FROM line. They are empty if the base template will do.
	Instructions string
	// Contexts are the local folders that the instructions copy from.
	Contexts map[engine.ContextName]string
	// Setup has all set-up commands. Start has only those that come on top of the project's own.
	Setup, Start []Command
	// Entrypoints are start commands too, and are started before the set-up.
	Entrypoints []Command
}

const installPackages = `apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"`

// installFeature takes the feature's folder, the container's user, the remote user, and the options.
const installFeature = `home() { awk -F: -v user="${1%%:*}" '$1 == user || $3 == user { print $6 }' /etc/passwd; }
export _CONTAINER_USER="$1" _REMOTE_USER="$2" _CONTAINER_USER_HOME="$(home "$1")" _REMOTE_USER_HOME="$(home "$2")"
shift 2 && cd "$0" && chmod -R 0755 . && env "$@" ./install.sh && rm -rf "$0"`

// entrypointDone and a number name the file that says that an entrypoint has started its services.
const entrypointDone = "/dev/shm/.space-entrypoint-"

// awaitFile gives up after a minute, since an entrypoint may never return.
const awaitFile = `i=0; while [ ! -e "$0" ] && [ $((i += 1)) -le 60 ]; do sleep 1; done`

// linkWorkspace leaves a folder of the image alone, unless it is empty.
const linkWorkspace = `rmdir "$0" 2>/dev/null; [ -e "$0" ] || { mkdir -p "$(dirname "$0")" && ln -s "$PWD" "$0"; }`

// Layer works out what goes on top of the base template. It downloads features to contextDir, the build's context.
func (p *Project) Layer(ctx context.Context, base engine.ImageConfig, contextDir string) (layer Layer, err error) {
	features, err := p.loadFeatures(ctx, contextDir)
	if err != nil {
		return layer, err
	}
	containerUser, user := cmp.Or(base.User, "root"), p.User
	layer.Setup = p.Setup
	if p.Container != nil {
		containers := p.labelled(base)
		for _, feature := range features {
			containers = append(containers, feature.Container)
		}
		p.addCommands(&layer, containers)
		for _, c := range append(containers, *p.Container) {
			containerUser, user = cmp.Or(c.ContainerUser, containerUser), cmp.Or(c.RemoteUser, user)
		}
	}
	user = cmp.Or(user, containerUser)
	var lines []string
	if len(p.Packages) > 0 {
		lines = append(lines, run(installPackages, "sh", p.Packages...))
	}
	layer.Contexts = map[engine.ContextName]string{}
	for i, feature := range features {
		dir := fmt.Sprint("/tmp/feature-", i)
		if name := fmt.Sprint("feature-", i); feature.Dir != "" {
			layer.Contexts[engine.ContextName(name)], lines = feature.Dir, append(lines, "COPY --from="+name+" . "+dir+"/")
		} else {
			lines = append(lines, "ADD "+feature.archive+" "+dir+"/")
		}
		for _, name := range slices.Sorted(maps.Keys(feature.ContainerEnv)) {
			lines = append(lines, "ENV "+name+"="+quote(string(feature.ContainerEnv[name])))
		}
		lines = append(lines, run(installFeature, dir, append([]string{containerUser, user}, feature.variables()...)...))
	}
	if len(lines) == 0 && user == cmp.Or(base.User, "root") {
		return layer, nil
	} else if strings.ContainsAny(user, " \t\n\\\"'$") || slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "\n") }) {
		return layer, fmt.Errorf("the user %q, or a feature's variable, has a character that a Dockerfile cannot hold", user)
	}
	layer.Instructions = "USER root\n" + strings.Join(append(lines, "USER "+user), "\n") + "\n"
	return layer, nil
}

// labelled returns the settings that a dev container image carries, such as its user.
func (p *Project) labelled(image engine.ImageConfig) []Container {
	label := strings.TrimSpace(image.Labels["devcontainer.metadata"])
	if !strings.HasPrefix(label, "[") {
		label = "[" + label + "]"
	}
	containers, _, _ := decodeJSONC[[]Container](label, p.expandFolders) // a broken label counts as none
	return containers
}

// addCommands puts the commands of the image and the features before the project's own, stage by stage.
func (p *Project) addCommands(to *Layer, others []Container) {
	quietly := func(script, argument string) Command {
		return Command{Argv: append(shell(script).Argv, argument), User: "root", Quiet: true}
	}
	to.Setup = []Command{quietly(linkWorkspace, p.WorkspaceLink)}
	for i, c := range others {
		if done := fmt.Sprint(entrypointDone, i); c.Entrypoint != "" {
			to.Entrypoints = append(to.Entrypoints, Command{Argv: shell(c.Entrypoint + "; touch " + done + "; exec sleep infinity").Argv, User: "root"})
			to.Setup = append(to.Setup, quietly(awaitFile, done))
		}
		to.Start = slices.Concat(to.Start, c.PostStart, c.PostAttach)
	}
	var stages [3][]Command
	for _, c := range append(slices.Clone(others), *p.Container) {
		stages[0], stages[1], stages[2] = append(stages[0], c.OnCreate...), append(stages[1], c.UpdateContent...), append(stages[2], c.PostCreate...)
	}
	to.Setup = slices.Concat(to.Setup, stages[0], stages[1], stages[2])
}

func run(script, name string, args ...string) string {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(append([]string{"/bin/sh", "-c", script, name}, args...)) // strings always encode
	return "RUN " + strings.TrimSpace(line.String())
}

// quote leaves $ alone, since a feature's variables extend those of the image.
func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}
