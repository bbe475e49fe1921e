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
	// Environment is how a command would run in the step's place. It is set for COPY, ADD and WORKDIR.
	Environment Run
}

// MakeDir is what WORKDIR does to the files.
type MakeDir struct{ Path, Owner string }

// Copy is a part of a COPY or an ADD. With no From, Download or Inline, it reads Context.
type Copy struct {
	tree.Copy
	From     StageIndex
	Context  engine.ContextName `json:",omitempty"`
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
	// Insecure gives the step the VM's devices, and a writable /sys.
	Insecure bool `json:",omitempty"`
	// Probe marks a step that only asks what something outside is now. It is never cached, and the steps after it stay
	// cached for as long as its output is the same.
	Probe bool `json:",omitempty"`
}

// MountKind is the type of a Mount.
type MountKind string

// The kinds of Mount.
const (
	MountBind   MountKind = "bind"
	MountCache  MountKind = "cache"
	MountTmpfs  MountKind = "tmpfs"
	MountSecret MountKind = "secret"
	MountSSH    MountKind = "ssh"
	// MountScript holds a heredoc that names its own interpreter.
	MountScript MountKind = "script"
)

// Mount is a RUN --mount.
type Mount struct {
	Kind MountKind
	// Target is absolute. It is empty for a secret that only sets Env.
	Target   string
	ReadOnly bool
	// Source is the relative path that a bind shows, of the stage From or of Context. A new cache starts as a copy of it, if
	// From is set.
	From    StageIndex
	Context engine.ContextName `json:",omitempty"`
	Source  string
	// ID names a cache, a secret or an SSH agent.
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

// ContextRead is some files of a context.
type ContextRead struct {
	Context engine.ContextName
	tree.Copy
}

// ContextReads returns what the step reads from contexts.
func (s Step) ContextReads() []ContextRead {
	var reads []ContextRead
	for _, part := range s.Copies {
		if part.From == NoStage && part.Download == nil && part.Inline == nil {
			reads = append(reads, ContextRead{part.Context, part.Copy})
		}
	}
	for _, mount := range s.Mounts() {
		if mount.Kind == MountBind && mount.From == NoStage {
			reads = append(reads, ContextRead{mount.Context, tree.Copy{Sources: []string{mount.Source}, Dest: mount.Target}})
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
	p := &planner{bases: bases, placed: map[*definition]StageIndex{}}
	scopes := map[*definition]*scope{}
	budget := maxVariableBytes
	for _, def := range f.stages {
		var current *scope
		if def.parent != nil {
			current = scopes[def.parent].child(def)
		} else {
			config, known := bases[def.base]
			current = f.newScope(def, config, known || def.base == "")
		}
		current.planner, current.vars.budget = p, budget
		steps, err := current.steps()
		if err != nil {
			return nil, err
		}
		scopes[def], budget = current, current.vars.budget
		p.placed[def] = p.add(Stage{Label: def.label, Parent: p.indexOf(def.parent), Base: def.base, Steps: steps, Config: current.config})
	}
	return p.stages, nil
}

// planner collects a plan's stages: the Dockerfile's, and those that fetch git repositories for them.
type planner struct {
	bases  map[string]engine.ImageConfig
	stages []Stage
	placed map[*definition]StageIndex
}

func (p *planner) add(stage Stage) StageIndex {
	p.stages = append(p.stages, stage)
	return StageIndex(len(p.stages) - 1)
}

func (p *planner) indexOf(def *definition) StageIndex {
	if def == nil {
		return NoStage
	}
	return p.placed[def]
}
