package project

import (
	"cmp"
	_ "embed" // the schema
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/space/cli/internal/flagvalue"
	"example.com/space/cli/internal/ports"
	"example.com/space/engine"
)

// Schema is the JSON Schema of the project file.
//
//go:embed space.schema.json
var Schema string

// reader takes the value of one key.
type reader func(*yaml.Node) error

// keys returns a reader for each key of the project file.
func (p *Project) keys(build *Build) map[string]reader {
	keep := func(to *string) reader { return one(func(text string) error { *to = text; return nil }) }
	keepPath := func(to *string) reader {
		return one(func(text string) (err error) { *to, err = p.resolve(text); return err })
	}
	commands := func(to *[]Command) reader {
		return collect(to, func(text string) (Command, error) { return shell(text), nil })
	}
	return map[string]reader{
		"template":   keep(&p.Template),
		"image":      keep(&build.Image),
		"dockerfile": keepPath(&build.Dockerfile),
		"context":    keepPath(&build.Context),
		"target":     keep(&build.Target),
		"build_args": variables(build.Args),
		"packages": collect(&p.Packages, func(text string) (string, error) {
			return text, check(regexp.MustCompile(`^[a-z0-9][\w.+:=~-]*$`).MatchString(text), "%.80q is not a Debian package", text)
		}),
		"user": keep(&p.User),
		"cpus": one(func(text string) (err error) {
			p.Resources.VCPU, err = strconv.Atoi(text)
			return cmp.Or(check(err == nil && p.Resources.VCPU > 0, "write a whole number from 1, not %.40q", text), p.Resources.Validate())
		}),
		"memory": one((*flagvalue.MiB)(&p.Resources.MemoryMiB).Set),
		"disk":   one((*flagvalue.MiB)(&p.Resources.DiskMiB).Set),
		"network": one(func(text string) (err error) {
			p.Network, err = flagvalue.ParsePreset(text)
			return err
		}),
		"allow":   collect(&p.Allow, engine.ParseDestination),
		"deny":    collect(&p.Deny, engine.ParseDestination),
		"secrets": collect(&p.Secrets, func(text string) (string, error) { return text, engine.ValidateSecretName(text) }),
		"env":     variables(p.Env),
		"host_env": each(func(name string) error {
			if value, set := p.hostVariable(name); set {
				p.Env[name] = value
			}
			return checkVariable(name)
		}),
		"ports": collect(&p.Ports, ports.ParseMapping),
		"setup": commands(&p.Setup),
		"setup_inputs": collect(&p.SetupInputs, func(text string) (string, error) {
			_, err := path.Match(text, "")
			return path.Clean(text), err
		}),
		"start": commands(&p.Start),
	}
}

func (p *Project) parseFile(text string) error {
	top, err := topMapping(text)
	if err != nil {
		return err
	}
	build := Build{Args: map[string]string{}}
	keys, lines := p.keys(&build), map[string]int{}
	for pair := range slices.Chunk(top, 2) {
		key, value := pair[0], pair[1]
		read, known := keys[key.Value]
		if !known {
			return errorAt(key, "unknown key %.40q: the keys are %s", key.Value, strings.Join(slices.Sorted(maps.Keys(keys)), ", "))
		} else if lines[key.Value] != 0 {
			return errorAt(key, "%s is already on line %d", key.Value, lines[key.Value])
		}
		if err := read(resolved(value)); err != nil {
			return fmt.Errorf("%w (in %s)", err, key.Value)
		}
		lines[key.Value] = key.Line
	}
	sources := slices.DeleteFunc([]string{"template", "image", "dockerfile"}, func(key string) bool { return lines[key] == 0 })
	if len(sources) > 1 {
		return fmt.Errorf("line %d: %s cannot be used with %s", lines[sources[1]], sources[1], sources[0])
	}
	for _, key := range []string{"context", "target", "build_args"} {
		if lines[key] != 0 && build.Dockerfile == "" {
			return fmt.Errorf("line %d: %s needs a dockerfile", lines[key], key)
		}
	}
	if build.Context = cmp.Or(build.Context, p.Dir); build.Image != "" || build.Dockerfile != "" {
		p.Build = &build
	}
	return nil
}

// topMapping returns the keys and values of the file's one document.
func topMapping(text string) (pairs []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return pairs, nil
		case err != nil:
			return nil, fmt.Errorf("it is not YAML (%w): indent with spaces, and put text that has ': ' or starts with '*' in quotes", err)
		case isNull(document.Content[0]):
		case pairs != nil:
			return nil, errorAt(document.Content[0], "a second document starts here: merge the two")
		case document.Content[0].Kind != yaml.MappingNode:
			return nil, errorAt(document.Content[0], "write KEY: VALUE, as in template: base")
		default:
			pairs = document.Content[0].Content
		}
	}
}

// one reads a single value as it is written, so that 1.10 and no stay text.
func one(take func(text string) error) reader {
	return func(node *yaml.Node) error {
		text := strings.TrimSpace(node.Value)
		switch {
		case node.Kind != yaml.ScalarNode:
			return errorAt(node, "write one value here, and put it in quotes if it has ': ' or starts with a bracket")
		case text == "" || isNull(node):
			return errorAt(node, "the value is missing")
		}
		if err := take(text); err != nil {
			return errorAt(node, "%w", err)
		}
		return nil
	}
}

// each reads a list, or a single value. A list with no items is refused, since `allow: []` would not close the network.
func each(take func(text string) error) reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.SequenceNode {
			return one(take)(node)
		} else if len(node.Content) == 0 {
			return errorAt(node, "the list is empty: leave the key out")
		}
		for _, item := range node.Content {
			if err := one(take)(resolved(item)); err != nil {
				return err
			}
		}
		return nil
	}
}

func collect[T any](to *[]T, parse func(text string) (T, error)) reader {
	return each(func(text string) error {
		item, err := parse(text)
		*to = append(*to, item)
		return err
	})
}

func variables(to map[string]string) reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.MappingNode {
			return errorAt(node, "write a line NAME: VALUE for each variable")
		}
		for pair := range slices.Chunk(node.Content, 2) {
			name, value := pair[0], resolved(pair[1])
			if err := checkVariable(name.Value); err != nil {
				return errorAt(name, "%w", err)
			} else if value.Kind != yaml.ScalarNode || isNull(value) {
				return errorAt(name, `%s needs one value: write "" for an empty one, or list it in host_env for the host's`, name.Value)
			}
			to[name.Value] = value.Value
		}
		return nil
	}
}

func checkVariable(name string) error {
	return check(name != "" && !strings.ContainsAny(name, "= \t\n\x00"), "%.40q is not a variable's name", name)
}

func check(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", node.Line, fmt.Errorf(format, args...))
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }
