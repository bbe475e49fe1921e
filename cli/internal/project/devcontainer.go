package project

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"example.com/space/cli/internal/flagvalue"
	"example.com/space/cli/internal/ports"
	"example.com/space/cli/internal/workspace"
	"example.com/space/engine"
)

// Container has the settings of a devcontainer.json that features and the image's label can have too.
type Container struct {
	ContainerEnv  map[string]scalar `json:"containerEnv"`
	RemoteEnv     map[string]scalar `json:"remoteEnv"`
	ContainerUser string            `json:"containerUser"`
	RemoteUser    string            `json:"remoteUser"`
	Entrypoint    string            `json:"entrypoint"`
	OnCreate      lifecycle         `json:"onCreateCommand"`
	UpdateContent lifecycle         `json:"updateContentCommand"`
	PostCreate    lifecycle         `json:"postCreateCommand"`
	PostStart     lifecycle         `json:"postStartCommand"`
	PostAttach    lifecycle         `json:"postAttachCommand"`
}

type devcontainer struct {
	Container
	Image string `json:"image"`
	Build struct {
		Dockerfile string            `json:"dockerfile"`
		Context    string            `json:"context"`
		Target     string            `json:"target"`
		Args       map[string]scalar `json:"args"`
		Options    []string          `json:"options"`
	} `json:"build"`
	Dockerfile       string                     `json:"dockerFile"`
	Context          string                     `json:"context"`
	Features         map[string]json.RawMessage `json:"features"`
	FeatureOrder     []string                   `json:"overrideFeatureInstallOrder"`
	ForwardPorts     []scalar                   `json:"forwardPorts"`
	AppPort          scalars                    `json:"appPort"`
	WorkspaceFolder  string                     `json:"workspaceFolder"`
	UserEnvProbe     string                     `json:"userEnvProbe"`
	HostRequirements struct {
		CPUs    int    `json:"cpus"`
		Memory  string `json:"memory"`
		Storage string `json:"storage"`
	} `json:"hostRequirements"`
}

// moot are the keys that ask for what a VM has anyway, or that only editors use.
var moot = []string{
	"$schema", "name", "customizations", "settings", "extensions", "portsAttributes", "otherPortsAttributes", "privileged", "capAdd",
	"securityOpt", "init", "updateRemoteUserUID", "overrideCommand", "waitFor",
}

// scalar is a string, or a number or a boolean as it is written.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == '[' || data[0] == '{' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

// scalars is a list, or one value.
type scalars []scalar

func (s *scalars) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]scalar)(s))
}

// lifecycle is a shell command, a program with its arguments, or an object of those.
type lifecycle []Command

func (l *lifecycle) UnmarshalJSON(data []byte) error {
	var script string
	var argv []string
	var named map[string]lifecycle
	switch {
	case json.Unmarshal(data, &script) == nil:
		if script != "" {
			*l = lifecycle{shell(script)}
		}
	case json.Unmarshal(data, &argv) == nil:
		if len(argv) > 0 {
			*l = lifecycle{{Argv: argv}}
		}
	case json.Unmarshal(data, &named) == nil:
		for _, name := range slices.Sorted(maps.Keys(named)) {
			*l = append(*l, named[name]...)
		}
	default:
		return fmt.Errorf("%.60s is not a command: write a string, a list of strings, or an object of those", data)
	}
	return nil
}

// decodeJSONC decodes JSON with comments. It passes each string through expand first.
func decodeJSONC[T any](text string, expand func(string) string) (decoded T, keys []string, err error) {
	tree, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		return decoded, nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if top, isObject := tree.Value.(*hujson.Object); isObject {
		for i, member := range top.Members {
			if keys = append(keys, member.Name.Value.(hujson.Literal).String()); !hasKey[T](keys[i]) {
				top.Members[i].Value.Value = hujson.Literal("null") // so that its variables are not asked for
			}
		}
	}
	for value := range tree.All() {
		if literal, isLiteral := value.Value.(hujson.Literal); isLiteral && literal.Kind() == '"' {
			value.Value = hujson.String(expand(literal.String()))
		}
	}
	tree.Standardize()
	err = json.Unmarshal(tree.Pack(), &decoded)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(strings.TrimPrefix(wrong.Field, "Container."), "the file"), wrong.Value)
	}
	return decoded, keys, err
}

func hasKey[T any](key string) bool {
	return reflect.TypeFor[T]().Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(reflect.TypeFor[T]()), func(field reflect.StructField) bool {
		return strings.EqualFold(field.Tag.Get("json"), key)
	})
}

// substitute replaces each ${NAME} or ${NAME:ARGUMENT:DEFAULT} for which lookUp has a value.
func substitute(text string, lookUp func(name, argument, fallback string) (string, bool)) string {
	return regexp.MustCompile(`\$\{[^{}]*\}`).ReplaceAllStringFunc(text, func(whole string) string {
		parts := append(strings.SplitN(whole[2:len(whole)-1], ":", 3), "", "")
		if value, known := lookUp(parts[0], parts[1], parts[2]); known {
			return value
		}
		return whole
	})
}

// expandFolders gives the sandbox's folder for the local one too, since all commands run there.
func (p *Project) expandFolders(text string) string {
	return substitute(text, func(name, _, _ string) (string, bool) {
		value, known := map[string]string{
			"containerWorkspaceFolder": workspace.GuestDirFor(p.Dir), "containerWorkspaceFolderBasename": filepath.Base(p.Dir),
			"localWorkspaceFolder": workspace.GuestDirFor(p.Dir), "localWorkspaceFolderBasename": filepath.Base(p.Dir), "devcontainerId": p.Name(),
		}[name]
		return value, known
	})
}

func (p *Project) expandAll(text string) string {
	return substitute(p.expandFolders(text), func(name, variable, fallback string) (string, bool) {
		if name != "localEnv" && name != "env" {
			return "", false
		}
		value, _ := p.hostVariable(variable)
		return cmp.Or(value, fallback), true
	})
}

func (p *Project) parseDevcontainer(text string) error {
	file, keys, err := decodeJSONC[devcontainer](text, p.expandAll)
	if err != nil {
		return err
	} else if slices.Contains(keys, "dockerComposeFile") {
		return errors.New("dockerComposeFile is not supported: write a space.yaml with `template: docker` and `start: docker compose up`")
	}
	p.Unsupported = slices.DeleteFunc(keys, func(key string) bool { return hasKey[devcontainer](key) || slices.Contains(moot, key) })
	if len(file.Build.Options) > 0 {
		p.Unsupported = append(p.Unsupported, "build.options")
	}
	p.Container, p.Resources.VCPU = &file.Container, file.HostRequirements.CPUs
	p.Setup, p.Start = slices.Concat(file.OnCreate, file.UpdateContent, file.PostCreate), slices.Concat(file.PostStart, file.PostAttach)
	p.UsesLoginPath = file.UserEnvProbe != "none"
	p.readWorkspaceFolder(file.WorkspaceFolder)
	for _, port := range slices.Concat(file.ForwardPorts, file.AppPort) {
		if mapping, err := ports.ParseMapping(strings.TrimPrefix(string(port), "localhost:")); err == nil {
			p.Ports = append(p.Ports, mapping)
		} else {
			p.Unsupported = append(p.Unsupported, "the port "+string(port))
		}
	}
	for _, size := range []struct {
		text string
		mib  *int
	}{{cmp.Or(file.HostRequirements.Memory, "2GiB"), &p.Resources.MemoryMiB}, {file.HostRequirements.Storage, &p.Resources.DiskMiB}} {
		if err := (*flagvalue.MiB)(size.mib).Set(size.text); size.text != "" && err != nil {
			return fmt.Errorf("hostRequirements: %w", err)
		}
	}
	return errors.Join(p.readBuild(file), p.readFeatures(file.Features, file.FeatureOrder))
}

// readWorkspaceFolder takes the place of the workspace, or of one of its subfolders.
func (p *Project) readWorkspaceFolder(folder string) {
	p.WorkspaceLink = path.Join("/workspaces", filepath.Base(p.Dir))
	if below, isInside := strings.CutPrefix(path.Clean(folder), p.WorkspaceLink+"/"); isInside {
		p.Workdir = below
	} else if path.Clean(folder) == path.Dir(workspace.GuestDirFor(p.Dir)) {
		p.Unsupported = append(p.Unsupported, "workspaceFolder (the project is in "+workspace.GuestDirFor(p.Dir)+")")
	} else if folder != "" {
		p.WorkspaceLink = folder
	}
}

func (p *Project) readBuild(file devcontainer) (err error) {
	dockerfile := cmp.Or(file.Build.Dockerfile, file.Dockerfile)
	if p.Build = (&Build{Image: file.Image}); dockerfile == "" {
		return check(file.Image != "", "it has neither image nor build.dockerfile")
	}
	p.Build = &Build{Target: file.Build.Target, Args: texts(file.Build.Args)}
	onHost := func(name string) (string, error) { // undoes expandFolders
		if inside, below := strings.CutPrefix(name, workspace.GuestDirFor(p.Dir)); below {
			name = p.Dir + inside
		}
		return p.resolve(name)
	}
	if p.Build.Dockerfile, err = onHost(dockerfile); err == nil {
		p.Build.Context, err = onHost(cmp.Or(file.Build.Context, file.Context, "."))
	}
	return err
}

func texts(values map[string]scalar) map[string]string {
	converted := map[string]string{}
	for name, value := range values {
		converted[name] = string(value)
	}
	return converted
}

// Environment returns the sandbox's variables, which may refer to those of its template.
func (p *Project) Environment(image engine.ImageConfig) map[string]string {
	env := maps.Clone(p.Env)
	if p.Container == nil {
		return env
	}
	var containerEnv, remoteEnv []map[string]scalar
	for _, c := range append(p.labelled(image), *p.Container) {
		containerEnv, remoteEnv = append(containerEnv, c.ContainerEnv), append(remoteEnv, c.RemoteEnv)
	}
	for _, layer := range append(containerEnv, remoteEnv...) {
		below := maps.Clone(env)
		for name, value := range layer {
			env[name] = substitute(string(value), func(kind, variable, fallback string) (string, bool) {
				return cmp.Or(below[variable], image.Env[variable], fallback), kind == "containerEnv"
			})
		}
	}
	return env
}
