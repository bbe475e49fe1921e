package dockerfile

import (
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/tree"
)

// StageIndex is a place in the result of Plan.
type StageIndex int

// NoStage means that files come from something other than a stage.
const NoStage StageIndex = -1

// Stage is a FROM and what follows it. With neither Parent nor Base, it starts empty.
type Stage struct {
	// Label is the stage's name or its index in the Dockerfile, and empty if it is the only one.
	Label  string
	Parent StageIndex
	// Base is a template or an image.
	Base string
	// Implicit marks the stage that stands for an outside image in COPY --from or a mount.
	Implicit bool
	// Steps starts with the FROM.
	Steps  []Step
	Config engine.ImageConfig
}

// Step is one instruction with its variables expanded. At most one of Run, Copies and MakeDir is set.
type Step struct {
	Line int
	Text string

	Run     *Run
	Copies  []Copy
	MakeDir *MakeDir
}

// MakeDir is what WORKDIR does to the files.
type MakeDir struct{ Path, Owner string }

// Copy is a part of a COPY or an ADD. With no From, Download or Inline, it reads the context.
type Copy struct {
	tree.Copy
	From     StageIndex
	Download *Download
	Inline   *InlineFile
}

// Download is a URL of an ADD.
type Download struct {
	URL string
	// Name is that of the file, where the destination is a folder.
	Name string
	// Checksum is empty, or a valid digest.
	Checksum string
}

// InlineFile is a heredoc.
type InlineFile struct{ Name, Content string }

// Run is a RUN.
type Run struct {
	Command []string
	Env     map[string]string
	// Proxies are the predefined proxy arguments, which are not part of the step's cache key.
	Proxies   map[string]string
	User, Cwd string
	// InheritedUser reports that User is the base's, and no USER chose it.
	InheritedUser bool
	Offline       bool
	Mounts        []Mount
}

// MountKind is the type of a Mount.
type MountKind string

// The kinds of Mount.
const (
	MountBind   MountKind = "bind"
	MountCache  MountKind = "cache"
	MountTmpfs  MountKind = "tmpfs"
	MountSecret MountKind = "secret"
	// MountScript holds a heredoc that names its own interpreter.
	MountScript MountKind = "script"
)

// Mount is a RUN --mount.
type Mount struct {
	Kind MountKind
	// Target is absolute. It is empty for a secret that only sets Env.
	Target   string
	ReadOnly bool
	// Source is the relative path that a bind shows, of the stage From or of the context.
	From   StageIndex
	Source string
	// ID names a cache or a secret.
	ID        string
	Env       string
	Required  bool
	UID, GID  int
	Mode      uint32
	SizeBytes int64
	Script    string
}

// ChangesFiles reports whether the step does more than change the configuration.
func (s Step) ChangesFiles() bool { return s.Run != nil || len(s.Copies) > 0 || s.MakeDir != nil }

// Mounts returns those of a RUN, and nothing for other steps.
func (s Step) Mounts() []Mount {
	if s.Run == nil {
		return nil
	}
	return s.Run.Mounts
}

// ContextReads returns what the step reads from the context.
func (s Step) ContextReads() []tree.Copy {
	var reads []tree.Copy
	for _, part := range s.Copies {
		if part.From == NoStage && part.Download == nil && part.Inline == nil {
			reads = append(reads, part.Copy)
		}
	}
	for _, mount := range s.Mounts() {
		if mount.Kind == MountBind && mount.From == NoStage {
			reads = append(reads, tree.Copy{Sources: []string{mount.Source}, Dest: mount.Target})
		}
	}
	return reads
}

// StageReads returns the other stages that the step reads, each once.
func (s Step) StageReads() []StageIndex {
	var reads []StageIndex
	add := func(from StageIndex) {
		if from != NoStage && !slices.Contains(reads, from) {
			reads = append(reads, from)
		}
	}
	for _, part := range s.Copies {
		add(part.From)
	}
	for _, mount := range s.Mounts() {
		add(mount.From)
	}
	return reads
}

// Plan returns the stages that the target needs, in an order to build them, with the target last.
// bases has the configuration of each of Outline.Bases. If it is nil, the plan is a draft: it has the right stages and
// steps, but must not be run.
func (f *File) Plan(bases map[string]engine.ImageConfig) ([]Stage, error) {
	stages := make([]Stage, len(f.stages))
	scopes := make([]*scope, len(f.stages))
	budget := maxVariableBytes
	for i, def := range f.stages {
		var current *scope
		if def.parent != NoStage {
			current = scopes[def.parent].child(def)
		} else {
			config, known := bases[def.base]
			current = f.newScope(def, config, known || def.base == "")
		}
		current.vars.budget = budget
		steps := []Step{{Line: def.line, Text: def.text}}
		for _, node := range def.nodes {
			step, err := current.evaluate(node)
			if err == nil {
				err = current.checkSize()
			}
			if err != nil {
				return nil, errorAt(node.StartLine, err)
			}
			steps = append(steps, step)
		}
		scopes[i], budget = current, current.vars.budget
		stages[i] = Stage{
			Label: def.label, Parent: def.parent, Base: def.base, Implicit: def.implicit, Steps: steps,
			Config: current.config,
		}
	}
	return stages, nil
}
