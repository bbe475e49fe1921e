// Package dockerfile turns a Dockerfile into steps with BuildKit's semantics. It does no I/O.
package dockerfile

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"example.com/space/engine"
	"example.com/space/engine/lib/textfile"
)

// Each step copies its stage's settings, so together these bound the memory of a plan.
const (
	maxInstructions = 1024
	maxSettings     = 2048
	maxBaseBytes    = 1024
	maxShellWords   = 64
	maxWorkdirBytes = 4095
)

// File is a Dockerfile with its arguments and target. It is immutable.
type File struct {
	escape rune
	Options
	globals map[string]string
	// stages are those that the target needs, each after the ones that it reads. The target is last.
	stages  []*definition
	draft   []Stage
	notices []string
}

// Options is what a build adds to its Dockerfile.
type Options struct {
	Args   map[string]string
	Target string
	// Contexts is as in engine.CreateBuild.
	Contexts map[engine.ContextName]string
	// Bases has the configurations of those of Outline.Bases that are known, for their ONBUILD triggers.
	Bases map[string]engine.ImageConfig
}

// Outline is what a build needs from outside its Dockerfile.
type Outline struct {
	// Bases are the templates and images that the target needs, as they are written.
	Bases []string
	// Sources are the paths and patterns that it reads of each context. A dot stands for all of it.
	Sources map[engine.ContextName][]string
}

// Covers reports whether the files that o names include those of other.
func (o Outline) Covers(other Outline) bool {
	for name, sources := range other.Sources {
		isNew := func(source string) bool { return !slices.Contains(o.Sources[name], source) }
		if isNew(".") && slices.ContainsFunc(sources, isNew) {
			return false
		}
	}
	return true
}

// Load parses a build's Dockerfile, and calls lookUp once for each of its bases, with a draft and the first stage that has
// that base. The bases' ONBUILD triggers become steps, and may name further bases.
func Load(request engine.CreateBuild, lookUp func(draft []Stage, stage int) (engine.ImageConfig, error)) (*File, error) {
	options := Options{Args: request.Args, Target: request.Target, Contexts: request.Contexts, Bases: map[string]engine.ImageConfig{}}
	for {
		file, err := Parse(request.Dockerfile, options)
		if err != nil {
			return nil, err
		}
		newTriggers := false
		for i, stage := range file.draft {
			if _, known := options.Bases[stage.Base]; known || stage.Base == "" {
				continue
			}
			if options.Bases[stage.Base], err = lookUp(file.draft, i); err != nil {
				return nil, err
			}
			newTriggers = newTriggers || len(options.Bases[stage.Base].OnBuild) > 0
		}
		if !newTriggers {
			return file, nil
		}
	}
}

// Parse reports every error that can be found without the base images' configurations.
func Parse(text string, options Options) (*File, error) {
	parsed, err := parseText(text)
	if err != nil {
		return nil, err
	}
	file := &File{escape: parsed.EscapeToken, Options: options}
	all, globalArgs, err := split(parsed.AST.Children)
	if err != nil {
		return nil, err
	}
	last, err := findTarget(all, options.Target)
	if err != nil {
		return nil, err
	}
	if err := file.declareGlobals(globalArgs, last.name); err != nil {
		return nil, err
	}
	if err := file.require(all, last); err != nil {
		return nil, err
	}
	if file.draft, err = file.Plan(nil); err != nil {
		return nil, err
	}
	nodes := slices.Clone(parsed.AST.Children)
	for _, stage := range file.stages {
		nodes = append(nodes, stage.triggers...)
	}
	for _, name := range unusedArgs(options.Args, nodes) {
		file.notices = append(file.notices, fmt.Sprintf("the build argument %s is not used: the Dockerfile has no `ARG %[1]s`", name))
	}
	return file, nil
}

// Outline returns what the target needs from outside.
func (f *File) Outline() Outline { return outlineOf(f.draft) }

// Parent follows FROM from the target to an outside base. It is empty for scratch.
func (f *File) Parent() string {
	stage := f.draft[len(f.draft)-1]
	for stage.Parent != NoStage {
		stage = f.draft[stage.Parent]
	}
	return stage.Base
}

// Notices returns warnings that do not stop a build.
func (f *File) Notices() []string { return f.notices }

var standardFrontend = regexp.MustCompile(`^((index\.)?docker\.io/)?docker/dockerfile(-upstream)?(:[\w.-]+)?(@sha256:[0-9a-f]+)?$`)

func parseText(saved string) (*parser.Result, error) {
	text, err := textfile.Decode([]byte(saved))
	if err != nil {
		isInvalid := func(line string) bool { return !utf8.ValidString(line) }
		return nil, errorAt(slices.IndexFunc(strings.Split(saved, "\n"), isInvalid)+1, err)
	}
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if before, _, found := strings.Cut(text, "\x00"); found {
		return nil, errorAt(strings.Count(before, "\n")+1, errors.New("it holds a NUL byte: save the file as UTF-8 text"))
	}
	if frontend, _, where, found := parser.DetectSyntax([]byte(text)); found && !standardFrontend.MatchString(frontend) {
		return nil, errorAt(where[0].Start.Line, fmt.Errorf("the frontend %.100q is not supported: only docker/dockerfile is", frontend))
	}
	if err := checkHeredocLines(text); err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(strings.NewReader(text))
	if err != nil {
		line := 1
		if located, ok := errors.AsType[*parser.LocationError](err); ok && len(located.Locations) > 0 && len(located.Locations[0]) > 0 {
			line = located.Locations[0][0].Start.Line
		}
		return nil, errorAt(line, err)
	}
	if nodes := parsed.AST.Children; len(nodes) > maxInstructions {
		return nil, errorAt(nodes[maxInstructions].StartLine,
			fmt.Errorf("there are more than %d instructions: join some of them", maxInstructions))
	}
	return parsed, nil
}

// LineError is a mistake on one line of a Dockerfile.
type LineError struct {
	Line    int
	Problem string
}

func (e *LineError) Error() string { return fmt.Sprintf("Dockerfile line %d: %s", e.Line, e.Problem) }

// Unwrap gives the error its code.
func (e *LineError) Unwrap() error { return engine.Errorf(engine.CodeInvalidRequest, "%s", e.Error()) }

func errorAt(line int, err error) error {
	return &LineError{Line: max(line, 1), Problem: fmt.Sprintf("%.1000s", err)}
}

func outlineOf(stages []Stage) Outline {
	outline := Outline{Sources: map[engine.ContextName][]string{}}
	for _, stage := range stages {
		if stage.Base != "" && !slices.Contains(outline.Bases, stage.Base) {
			outline.Bases = append(outline.Bases, stage.Base)
		}
		for _, step := range stage.Steps {
			for _, read := range step.ContextReads() {
				for _, source := range read.Sources {
					outline.Sources[read.Context] = append(outline.Sources[read.Context], contextPath(source))
				}
			}
		}
	}
	for name, sources := range outline.Sources {
		if outline.Sources[name] = union(sources, nil); slices.Contains(sources, ".") {
			outline.Sources[name] = []string{"."}
		}
	}
	return outline
}

func unusedArgs(args map[string]string, nodes []*parser.Node) []string {
	unused, automatic := maps.Clone(args), platformArgs("")
	for _, node := range nodes {
		command, _ := instructions.ParseCommand(node)
		if arg, ok := command.(*instructions.ArgCommand); ok {
			for _, declared := range arg.Args {
				delete(unused, declared.Key)
			}
		}
	}
	maps.DeleteFunc(unused, func(name, _ string) bool {
		_, isAutomatic := automatic[name]
		return isAutomatic || isProxyArg(name) || strings.HasPrefix(name, "BUILDKIT_")
	})
	return slices.Sorted(maps.Keys(unused))
}
