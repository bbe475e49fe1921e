package dockerfile

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"example.com/space/engine"
)

const scratch = "scratch"

// definition is a stage as it is written. It keeps nodes, because expanding BuildKit's commands changes them.
type definition struct {
	position    int // among the Dockerfile's stages
	name, label string
	line        int
	text        string
	from        *instructions.Stage
	nodes       []*parser.Node
	// implicit marks a stage that stands for an outside image in COPY --from or a mount.
	implicit bool

	// The rest is set for the stages that the target needs.
	// At most one of parent, base and context is set.
	parent  *definition
	base    string
	context engine.ContextName
	// triggers are the ONBUILD instructions of the parent or the base.
	triggers []*parser.Node
	// reads has what the from flags name, by their text. Those that it lacks name contexts.
	reads map[string]*definition
}

// split checks the syntax of every instruction, and returns the stages and the ARGs before them.
func split(nodes []*parser.Node) (stages []*definition, globalArgs []*instructions.ArgCommand, err error) {
	for _, node := range nodes {
		parsed, err := instructions.ParseInstruction(node)
		if err != nil {
			return nil, nil, errorAt(node.StartLine, err)
		}
		if from, ok := parsed.(*instructions.Stage); ok {
			stages = append(stages,
				&definition{position: len(stages), name: from.Name, line: node.StartLine, text: textOf(node), from: from})
		} else if len(stages) > 0 {
			current := stages[len(stages)-1]
			current.nodes = append(current.nodes, node)
		} else if arg, ok := parsed.(*instructions.ArgCommand); ok {
			globalArgs = append(globalArgs, arg)
		} else {
			return nil, nil, errorAt(node.StartLine, errors.New("only ARG may come before the first FROM"))
		}
	}
	if len(stages) == 0 {
		return nil, nil, errorAt(1, errors.New("there is no FROM"))
	}
	if len(stages) > 1 {
		for _, stage := range stages {
			stage.label = cmp.Or(stage.name, strconv.Itoa(stage.position))
		}
	}
	return stages, globalArgs, nil
}

// textOf is an instruction on one line, for progress reports.
func textOf(node *parser.Node) string {
	text := strings.Join(strings.Fields(node.Original), " ")
	if len(node.Heredocs) > 0 {
		first, _, _ := strings.Cut(strings.TrimSpace(node.Heredocs[0].Content), "\n")
		text += fmt.Sprintf(" (%.60s...)", first)
	}
	return fmt.Sprintf("%.1000s", strings.ToValidUTF8(text, "\ufffd"))
}

// named returns the last stage of that name, or nil.
func named(stages []*definition, name string) *definition {
	for _, stage := range slices.Backward(stages) {
		if stage.name != "" && strings.EqualFold(stage.name, name) {
			return stage
		}
	}
	return nil
}

func findTarget(all []*definition, target string) (*definition, error) {
	last := all[len(all)-1]
	if target == "" {
		return last, nil
	}
	if stage := named(all, target); stage != nil {
		return stage, nil
	}
	var names []string
	for _, stage := range all {
		if stage.name != "" {
			names = append(names, stage.name)
		}
	}
	return nil, engine.Errorf(engine.CodeInvalidRequest,
		"the Dockerfile has no stage named %.100q to be the target; its named stages are: %.1000s",
		target, cmp.Or(strings.Join(names, ", "), "none"))
}

// require adds a stage to f.stages, after all that it reads.
func (f *File) require(all []*definition, def *definition) error {
	if slices.Contains(f.stages, def) {
		return nil
	}
	if f.startFromContext(def, def.name) { // it replaces the whole stage
		def.nodes = nil
	} else if err := f.requireBase(all, def); err != nil {
		return err
	}
	def.reads = map[string]*definition{}
	for _, node := range slices.Concat(def.triggers, def.nodes) {
		for from, needsStage := range fromFlags(node) {
			source, err := findSource(all, def, from)
			if err != nil {
				return errorAt(node.StartLine, err)
			}
			if source != nil {
				def.reads[from], err = source, f.require(all, source)
			} else if name, found := f.namedContext(from); !found || f.Contexts[name] != "" || needsStage {
				def.reads[from] = f.requireImage(from, node.StartLine)
			}
			if err != nil {
				return err
			}
		}
	}
	f.stages = append(f.stages, def)
	return nil
}

// requireBase finds what a stage's FROM names, and the triggers that come with it.
func (f *File) requireBase(all []*definition, def *definition) error {
	base, err := f.baseOf(def.from)
	if err != nil {
		return errorAt(def.line, err)
	}
	var triggers []string
	if def.parent = named(all[:def.position], base); def.parent == nil {
		f.startFromOutside(def, base)
	} else if err := f.require(all, def.parent); err != nil {
		return err
	} else {
		triggers = def.parent.ownTriggers()
	}
	for _, trigger := range append(triggers, f.Bases[def.base].OnBuild...) {
		node, err := parseTrigger(trigger, def.line)
		if err == nil && len(def.triggers) == maxInstructions {
			err = fmt.Errorf("there are more than %d", maxInstructions)
		}
		if err != nil {
			return errorAt(def.line, fmt.Errorf("the ONBUILD trigger %.100q of %s: %w", trigger, base, err))
		}
		def.triggers = append(def.triggers, node)
	}
	return nil
}

func (d *definition) ownTriggers() (triggers []string) {
	for _, node := range d.nodes {
		command, _ := instructions.ParseCommand(node)
		if onBuild, ok := command.(*instructions.OnbuildCommand); ok {
			triggers = append(triggers, onBuild.Expression)
		}
	}
	return triggers
}

// parseTrigger returns a trigger's instruction, as if it stood on the line of the FROM that runs it.
func parseTrigger(trigger string, line int) (*parser.Node, error) {
	parsed, err := parseText(trigger)
	if mistake, ok := errors.AsType[*LineError](err); ok {
		return nil, errors.New(mistake.Problem)
	}
	node := parsed.AST.Children[0]
	if len(parsed.AST.Children) > 1 || slices.Contains([]string{"onbuild", "from", "maintainer"}, strings.ToLower(node.Value)) {
		return nil, errors.New("it must be one instruction, other than ONBUILD, FROM and MAINTAINER")
	}
	node.StartLine, node.Original = line, "ONBUILD "+node.Original
	_, err = instructions.ParseCommand(node)
	return node, err
}

// namedContext finds the context that stands in for a stage or an image.
func (f *File) namedContext(name string) (engine.ContextName, bool) {
	for _, key := range slices.Sorted(maps.Keys(f.Contexts)) {
		if familiarName(string(key)) == familiarName(name) {
			return key, true
		}
	}
	return engine.MainContext, false
}

// familiarName drops the parts of an image's name that are defaults.
func familiarName(name string) string {
	name = strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(name), "docker.io/"), "library/")
	return strings.TrimSuffix(name, ":"+engine.DefaultTag)
}

func (f *File) startFromContext(def *definition, name string) bool {
	key, found := f.namedContext(name)
	if image := f.Contexts[key]; image == "" {
		def.context = key
	} else if image != scratch {
		def.base = image
	}
	return found
}

func (f *File) startFromOutside(def *definition, name string) {
	if name != scratch && !f.startFromContext(def, name) {
		def.base = name
	}
}

// requireImage returns the implicit stage that holds an outside image.
func (f *File) requireImage(image string, line int) *definition {
	for _, stage := range f.stages {
		if stage.implicit && stage.name == image {
			return stage
		}
	}
	stage := &definition{name: image, line: line, text: "FROM " + image, implicit: true}
	f.startFromOutside(stage, image)
	f.stages = append(f.stages, stage)
	return stage
}

func (f *File) baseOf(from *instructions.Stage) (string, error) {
	wanted, err := f.expandGlobal(from.Platform)
	if err != nil {
		return "", err
	}
	if err := engine.CheckPlatform(wanted); err != nil {
		return "", err
	}
	base, err := f.expandGlobal(from.BaseName)
	if err == nil && base == "" {
		err = fmt.Errorf("the base %s is empty: give it a value with an ARG before the first FROM", from.BaseName)
	} else if len(base) > maxBaseBytes {
		err = fmt.Errorf("the name of the base is over the limit of %d bytes", maxBaseBytes)
	}
	return base, err
}

// fromFlags yields what an instruction's --from and mounts name, and whether that must be a stage even if it is a context.
func fromFlags(node *parser.Node) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		switch command, _ := instructions.ParseCommand(node); command := command.(type) {
		case *instructions.CopyCommand:
			if command.From != "" {
				yield(command.From, false)
			}
		case *instructions.RunCommand:
			for _, mount := range instructions.GetMounts(command) {
				if mount.From != "" && !yield(mount.From, mount.Type == instructions.MountTypeCache) {
					return
				}
			}
		}
	}
}

// findSource returns the stage that a from flag names, or nil for an outside image.
func findSource(all []*definition, reader *definition, from string) (*definition, error) {
	if strings.Contains(from, "$") {
		return nil, fmt.Errorf("--from cannot hold a variable: add a stage `FROM %s AS name`, and use that name", from)
	}
	source := cmp.Or(named(all[:reader.position], from), named(all, from))
	if position, err := strconv.Atoi(from); err == nil {
		if position < 0 || position >= len(all) {
			return nil, fmt.Errorf("there is no stage %d: they count from 0 to %d", position, len(all)-1)
		}
		source = all[position]
	}
	if source != nil && source.position >= reader.position {
		return nil, fmt.Errorf("the stage %s must be defined before the stage that reads it", from)
	}
	return source, nil
}
