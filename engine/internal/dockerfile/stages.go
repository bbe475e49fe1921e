package dockerfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"example.com/space/engine"
)

const (
	scratch  = "scratch"
	platform = "linux/" + engine.Architecture
)

// definition is a stage as it is written. It keeps nodes, because expanding BuildKit's commands changes them.
type definition struct {
	position    int // among the Dockerfile's stages
	name, label string
	line        int
	text        string
	from        *instructions.Stage
	nodes       []*parser.Node
	implicit    bool

	// The rest is set for the stages that the target needs.
	parent StageIndex
	base   string
	reads  map[string]StageIndex // by the text of a from flag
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
	base, err := f.baseOf(def.from)
	if err != nil {
		return errorAt(def.line, err)
	}
	def.parent, def.reads = NoStage, map[string]StageIndex{}
	if parent := named(all[:def.position], base); parent != nil {
		if err := f.require(all, parent); err != nil {
			return err
		}
		def.parent = f.indexOf(parent)
	} else if base != scratch {
		def.base = base
	}
	for _, node := range def.nodes {
		for _, from := range fromFlags(node) {
			source, err := findSource(all, def, from)
			if err != nil {
				return errorAt(node.StartLine, err)
			}
			if source == nil {
				source = f.requireImage(from, node.StartLine)
			} else if err := f.require(all, source); err != nil {
				return err
			}
			def.reads[from] = f.indexOf(source)
		}
	}
	f.stages = append(f.stages, def)
	return nil
}

func (f *File) indexOf(def *definition) StageIndex { return StageIndex(slices.Index(f.stages, def)) }

// requireImage returns the implicit stage that holds an outside image.
func (f *File) requireImage(image string, line int) *definition {
	for _, stage := range f.stages {
		if stage.implicit && stage.name == image {
			return stage
		}
	}
	stage := &definition{name: image, line: line, text: "FROM " + image, implicit: true, parent: NoStage}
	if image != scratch {
		stage.base = image
	}
	f.stages = append(f.stages, stage)
	return stage
}

func (f *File) baseOf(from *instructions.Stage) (string, error) {
	wanted, err := f.expandGlobal(from.Platform)
	if err != nil {
		return "", err
	}
	if !isOurPlatform(wanted) {
		return "", fmt.Errorf("the platform %q is not supported: sandboxes run %s", wanted, platform)
	}
	base, err := f.expandGlobal(from.BaseName)
	if err == nil && base == "" {
		err = fmt.Errorf("the base %s is empty: give it a value with an ARG before the first FROM", from.BaseName)
	} else if len(base) > maxBaseBytes {
		err = fmt.Errorf("the name of the base is over the limit of %d bytes", maxBaseBytes)
	}
	return base, err
}

func isOurPlatform(text string) bool {
	text = strings.NewReplacer("x86_64", engine.Architecture, "x86-64", engine.Architecture).Replace(strings.ToLower(text))
	return slices.Contains([]string{"", "linux", engine.Architecture, platform, platform + "/v1"}, text)
}

// fromFlags returns what an instruction's --from and mounts name.
func fromFlags(node *parser.Node) []string {
	var names []string
	switch command, _ := instructions.ParseCommand(node); command := command.(type) {
	case *instructions.CopyCommand:
		names = append(names, command.From)
	case *instructions.RunCommand:
		for _, mount := range instructions.GetMounts(command) {
			names = append(names, mount.From)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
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
