package engine

import (
	"strconv"
	"strings"
	"time"
)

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

	Contexts    map[ContextName]string `json:"contexts,omitempty" doc:"Further contexts by name: a template or an image, or an empty string for files that will be uploaded."`
	Labels      map[string]string      `json:"labels,omitempty" doc:"Labels to add to those of the image."`
	NoWorkdir   bool                   `json:"no_workdir,omitempty" doc:"Drop the Dockerfile's WORKDIR at its end, so that each user starts in their home."`
	ExportCache bool                   `json:"export_cache,omitempty" doc:"Pack the steps' results for another engine, and list them in a cache event."`

	TrustPolicy bool     `json:"trust_policy,omitempty" doc:"Keep a pulled template's policy even if it reaches the host or private networks."`
	NoCacheFrom int      `json:"no_cache_from,omitempty" doc:"Ignore the cache for the steps from this line of the Dockerfile onwards."`
	Tags        []string `json:"tags,omitempty" doc:"Further tags that point to the release: each a TAG of the same name, or NAME:TAG."`

	Start string `json:"start,omitempty" doc:"A shell command that is already running in each new sandbox."`
	Ready string `json:"ready,omitempty" doc:"A shell command that succeeds once the start command is ready (default: the HEALTHCHECK)."`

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
	MaxBuildContexts   = 64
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
	case c.Dockerfile == "" && (len(c.Args) > 0 || c.Target != "" || len(c.Contexts) > 0):
		return Errorf(CodeInvalidRequest, "args, target and contexts need a dockerfile")
	case len(c.Contexts) > MaxBuildContexts:
		return Errorf(CodeInvalidRequest, "a build takes at most %d named contexts", MaxBuildContexts)
	case c.NoCacheFrom < 0 || c.NoCacheFrom > 0 && c.Dockerfile == "":
		return Errorf(CodeInvalidRequest, "no_cache_from is a line of the dockerfile, counted from 1")
	case len(c.Tags) > MaxBuildTags:
		return Errorf(CodeInvalidRequest, "a build takes at most %d more tags", MaxBuildTags)
	}
	for _, tag := range c.Tags {
		if _, err := ref.WithTag(tag); err != nil {
			return err
		}
	}
	for name := range c.Contexts {
		if name == MainContext || name.IsCache() {
			return Errorf(CodeInvalidRequest, "%.200q cannot name a context: use the name that FROM or --from has", name)
		}
	}
	if _, unnamed := c.Labels[""]; unnamed {
		return Errorf(CodeInvalidRequest, "a label has no name")
	}
	if err := validateEnv(c.Args); err != nil {
		return err
	}
	return c.Resources.Validate()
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
	Sources    []string                 `json:"sources" doc:"The paths and patterns of the context that the build reads. A dot stands for all of it."`
	Contexts   map[ContextName][]string `json:"contexts,omitempty" doc:"The same for each named context that is uploaded."`
	Registries []string                 `json:"registries" doc:"The registries that the build may pull from."`
}

// BuildFailure says why a build did not succeed.
type BuildFailure struct {
	Code    Code        `json:"code"`
	Message string      `json:"message"`
	Reason  ErrorReason `json:"reason,omitempty" doc:"Tells apart failures with the same code, such as no_such_user."`
	// Step is nil if the failure does not belong to a single step.
	Step       *BuildStep `json:"step,omitempty"`
	ExitCode   *int       `json:"exit_code,omitempty"`
	Output     string     `json:"output,omitempty" doc:"The end of the step's output."`
	Debuggable bool       `json:"debuggable,omitempty" doc:"The worker has kept the step's state, for a shell."`
}

// StartBuild starts a build. The engine uses the credentials and secrets for that build only, and never stores them.
type StartBuild struct {
	Credentials     []RegistryCredential `json:"credentials,omitempty"`
	RegistryMirrors []string             `json:"registry_mirrors,omitempty" doc:"URLs of registries to try before Docker Hub."`
	WholeContext    bool                 `json:"whole_context,omitempty" doc:"The listings hold whole contexts, and not only what the build's needs name."`
	MountedSecrets
}

// MaxFileSecretBytes limits a build's file secrets together.
const MaxFileSecretBytes = 500 << 10

// MountedSecrets is what RUN's mounts of the types secret and ssh can show, by their ids.
type MountedSecrets struct {
	Files     map[string][]byte `json:"file_secrets,omitempty" doc:"Values that a step sees only if it mounts them."`
	SSHAgents []string          `json:"ssh_agents,omitempty" doc:"The SSH agents that the client serves."`
}

// Validate reports the first invalid value.
func (m MountedSecrets) Validate() error {
	total := 0
	for _, value := range m.Files {
		total += len(value)
	}
	if total > MaxFileSecretBytes {
		return Errorf(CodeInvalidRequest, "the file secrets are over the limit of %d KiB in all", MaxFileSecretBytes>>10)
	}
	return nil
}

// AgentMessage is a request that a build makes of a client's SSH agent, or the reply to one.
type AgentMessage struct {
	ID    int64  `json:"id,omitempty" doc:"A reply has the id of its request. Zero means that there is no message."`
	Agent string `json:"agent,omitempty"`
	Data  []byte `json:"data,omitempty" doc:"A message of the SSH agent protocol, without its length."`
}

// OpenBuildShell starts a shell in the state in which a build failed.
type OpenBuildShell struct {
	PTY *TerminalSize     `json:"pty,omitempty"`
	Env map[string]string `json:"env,omitempty" doc:"Variables to add to those of the step."`
	MountedSecrets
}

// BuildShellInput is what a client sends to a build's shell.
type BuildShellInput struct {
	Data   []byte        `json:"data,omitempty"`
	EOF    bool          `json:"eof,omitempty" doc:"Closes stdin after the data."`
	Size   *TerminalSize `json:"size,omitempty"`
	Signal Signal        `json:"signal,omitempty"`
}

// RegistryCredential is a login to a registry, as Docker keeps it.
type RegistryCredential struct {
	Registry      string `json:"registry" doc:"One of the build's needs.registries."`
	Username      string `json:"username,omitempty"`
	Password      string `json:"password,omitempty"`
	IdentityToken string `json:"identity_token,omitempty"`
	RegistryToken string `json:"registry_token,omitempty"`
}

// ContextName names a set of files that a build reads.
type ContextName string

// MainContext is what COPY reads if it has no --from.
const MainContext ContextName = ""

const cachePrefix = ".cache"

// CacheContext names the upload of a build's nth imported cache. Its listing has the files of a BuildCache: the index as
// CacheIndexFile, and the layers under any names.
func CacheContext(n int) ContextName { return ContextName(cachePrefix + strconv.Itoa(n)) }

// CacheIndexFile is the name of the index in the listing of a CacheContext.
const CacheIndexFile = "index"

// IsCache reports whether the name is that of a CacheContext.
func (n ContextName) IsCache() bool { return strings.HasPrefix(string(n), cachePrefix) }

// BuildCache lists the files of an exported cache.
type BuildCache struct {
	Index  Blob   `json:"index"`
	Layers []Blob `json:"layers"`
}

// Blob is a file that is known by its content.
type Blob struct {
	Digest Digest `json:"digest"`
	Size   int64  `json:"size"`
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
