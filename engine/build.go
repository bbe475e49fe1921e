package engine

import "time"

// BuildID starts with "bld_".
type BuildID string

// BuildIDPrefix starts every BuildID.
const BuildIDPrefix = "bld_"

// NewBuildID returns a fresh id.
func NewBuildID() BuildID { return newID[BuildID](BuildIDPrefix) }

// ParseBuildID checks the form of an id and returns it in lower case.
func ParseBuildID(text string) (BuildID, error) {
	return parseID[BuildID]("build", BuildIDPrefix, text)
}

// CreateBuild asks for a new release of a template, from exactly one of Dockerfile, Image and Archive.
type CreateBuild struct {
	Template   string `json:"template" doc:"NAME or NAME:TAG, which points to the release once the build has succeeded."`
	Dockerfile string `json:"dockerfile,omitempty" doc:"The text of the Dockerfile."`
	Image      string `json:"image,omitempty" doc:"An image to pull from a registry."`
	Archive    bool   `json:"archive,omitempty" doc:"A docker save or OCI archive, or a root filesystem's tarball, will be uploaded."`

	Args    map[string]string `json:"args,omitempty" doc:"Values for ARG."`
	Target  string            `json:"target,omitempty" doc:"The stage to build, if not the last."`
	NoCache bool              `json:"no_cache,omitempty" doc:"Run every step again."`
	Pull    bool              `json:"pull,omitempty" doc:"Ask the registries what the tags in FROM point to now."`

	NoCacheFrom int      `json:"no_cache_from,omitempty" doc:"Ignore the cache for the steps from this line of the Dockerfile onwards."`
	Tags        []string `json:"tags,omitempty" doc:"Further tags of the same name, which also point to the release."`

	Start string `json:"start,omitempty" doc:"A shell command that is already running in each new sandbox."`
	Ready string `json:"ready,omitempty" doc:"A shell command that succeeds once the start command is ready."`

	Resources     Resources      `json:"resources,omitzero" doc:"The size of the build's VMs, and the default of the template's sandboxes."`
	NetworkPolicy *NetworkPolicy `json:"network_policy,omitempty" doc:"What RUN, ADD and the start command may connect to (default open)."`
	NetworkDeny   []Destination  `json:"network_deny,omitempty" doc:"Deny rules to add to network_policy."`
	Secrets       []string       `json:"secrets,omitempty" doc:"Secrets that RUN may use, as a sandbox would."`
	DefaultPolicy *NetworkPolicy `json:"default_policy,omitempty" doc:"The policy of the template's sandboxes that are created without one."`
}

// The limits on a build's input.
const (
	MaxDockerfileBytes = 512 << 10
	MaxBuildTags       = 64
	MaxContextFiles    = 500_000
	MaxContextBytes    = 16 << 30
	// MaxImageBytes bounds an archive, and the layers of an image as the registry states them.
	MaxImageBytes = 32 << 30
)

// Validate reports the first invalid value. The engine checks the Dockerfile, the policies and the secrets.
func (c CreateBuild) Validate() error {
	ref, err := ParseTemplateRef(c.Template)
	if err != nil {
		return err
	}
	sources := 0
	for _, given := range []bool{c.Dockerfile != "", c.Image != "", c.Archive} {
		if given {
			sources++
		}
	}
	switch {
	case ref.Tag == "":
		return Errorf(CodeInvalidRequest, "a build is named NAME or NAME:TAG: its digest comes from what it holds")
	case sources != 1:
		return Errorf(CodeInvalidRequest, "a build needs exactly one of dockerfile, image and archive")
	case len(c.Dockerfile) > MaxDockerfileBytes:
		return Errorf(CodeInvalidRequest, "the Dockerfile is over the limit of %d KiB", MaxDockerfileBytes>>10)
	case c.Dockerfile == "" && (len(c.Args) > 0 || c.Target != ""):
		return Errorf(CodeInvalidRequest, "args and target need a dockerfile")
	case c.NoCacheFrom < 0 || c.NoCacheFrom > 0 && c.Dockerfile == "":
		return Errorf(CodeInvalidRequest, "no_cache_from is a line of the dockerfile, counted from 1")
	case len(c.Tags) > MaxBuildTags:
		return Errorf(CodeInvalidRequest, "a build takes at most %d more tags", MaxBuildTags)
	}
	for _, tag := range c.Tags {
		if !templateTag.MatchString(tag) {
			return Errorf(CodeInvalidRequest, "%.200q is not a tag: write at most 128 letters, digits, dots, hyphens and underscores", tag)
		}
	}
	if err := validateEnv(c.Args); err != nil {
		return err
	}
	return c.Resources.validate()
}

// BuildState is how far a build has come.
type BuildState string

// The states of a build. All but the first two are final.
const (
	// BuildWaiting is a build that accepts uploads and has not been started.
	BuildWaiting   BuildState = "waiting"
	BuildRunning   BuildState = "running"
	BuildSucceeded BuildState = "succeeded"
	BuildFailed    BuildState = "failed"
	BuildCanceled  BuildState = "canceled"
)

// Done reports whether the state is final.
func (s BuildState) Done() bool { return s != BuildWaiting && s != BuildRunning }

// Build is one attempt to make a release.
type Build struct {
	ID        BuildID       `json:"id"`
	Template  string        `json:"template"`
	State     BuildState    `json:"state"`
	Needs     BuildNeeds    `json:"needs"`
	Digest    *Digest       `json:"digest" doc:"The release, once the build has succeeded."`
	Failure   *BuildFailure `json:"failure"`
	Worker    WorkerID      `json:"worker"`
	CreatedBy UserName      `json:"created_by,omitempty"`
	CreatedAt time.Time     `json:"created_at"`
	EndedAt   *time.Time    `json:"ended_at"`
}

// BuildNeeds is what a client should supply before it starts a build.
type BuildNeeds struct {
	Sources    []string `json:"sources" doc:"The paths and patterns of the context that the build reads. A dot stands for all of it."`
	Registries []string `json:"registries" doc:"The registries that the build may pull from."`
}

// BuildFailure says why a build did not succeed.
type BuildFailure struct {
	Code    Code        `json:"code"`
	Message string      `json:"message"`
	Reason  ErrorReason `json:"reason,omitempty" doc:"Tells apart failures with the same code, such as no_such_user."`
	// Step is nil if the failure does not belong to a single step.
	Step     *BuildStep `json:"step,omitempty"`
	ExitCode *int       `json:"exit_code,omitempty"`
	Output   string     `json:"output,omitempty" doc:"The end of the step's output."`
}

// StartBuild starts a build. The engine uses the credentials for that build only, and never stores them.
type StartBuild struct {
	Credentials []RegistryCredential `json:"credentials,omitempty"`
}

// RegistryCredential is a login to a registry, as Docker keeps it.
type RegistryCredential struct {
	Registry      string `json:"registry" doc:"One of the build's needs.registries."`
	Username      string `json:"username,omitempty"`
	Password      string `json:"password,omitempty"`
	IdentityToken string `json:"identity_token,omitempty"`
	RegistryToken string `json:"registry_token,omitempty"`
}

// ContextEntry is one file, folder or link of a build's context.
type ContextEntry struct {
	Path    string    `json:"path" doc:"Relative and clean, with slashes."`
	Type    FileType  `json:"type"`
	Mode    uint32    `json:"mode" doc:"Permission, set-id and sticky bits."`
	ModTime time.Time `json:"mod_time,omitzero" doc:"The copy keeps this time. A change to it alone does not invalidate the cache."`
	Size    int64     `json:"size,omitempty"`
	Digest  Digest    `json:"digest,omitempty" doc:"The digest of a regular file's content."`
	Link    string    `json:"link,omitempty"`
}

// MissingContent is the reply to the listing of a build's context.
type MissingContent struct {
	Digests []Digest `json:"digests" doc:"The files that the engine does not have from earlier builds."`
}
