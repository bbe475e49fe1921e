package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Digest is "sha256:" and 64 hex digits.
type Digest string

const digestPrefix = "sha256:"

// pattern checks the length outside the regular expression, because counted repeats are slow to compile,
// and would slow down every start of the CLI.
type pattern struct {
	form              *regexp.Regexp
	shortest, longest int
}

func (p pattern) MatchString(text string) bool {
	return len(text) >= p.shortest && len(text) <= p.longest && p.form.MatchString(text)
}

var (
	hexDigest    = regexp.MustCompile(`^sha256:[0-9a-f]+$`)
	wholeDigest  = pattern{hexDigest, len(digestPrefix) + 64, len(digestPrefix) + 64}
	digestStart  = pattern{hexDigest, len(digestPrefix) + 12, len(digestPrefix) + 64}
	templateName = pattern{regexp.MustCompile(`^[a-z0-9][a-z0-9_./-]*$`), 1, 128}
	templateTag  = pattern{regexp.MustCompile(`^[a-zA-Z0-9_][a-zA-Z0-9_.-]*$`), 1, 128}
)

// DigestFromSum returns the Digest of a SHA-256 sum.
func DigestFromSum(sum []byte) Digest { return Digest(digestPrefix + hex.EncodeToString(sum)) }

// DigestOf returns the Digest of some content.
func DigestOf(content []byte) Digest {
	sum := sha256.Sum256(content)
	return DigestFromSum(sum[:])
}

// Valid reports whether d has the form of a digest.
func (d Digest) Valid() bool { return wholeDigest.MatchString(string(d)) }

// Hex returns the digits alone.
func (d Digest) Hex() string { return strings.TrimPrefix(string(d), digestPrefix) }

// The names that a reference may leave out.
const (
	DefaultTemplate = "base"
	DefaultTag      = "latest"
)

// DefaultE2BTemplate is what E2B's SDKs get in place of DefaultTemplate.
const DefaultE2BTemplate = "e2b-base"

// IsSharedTemplate reports whether every organization can use the default organization's template of that name.
func IsSharedTemplate(name string) bool { return name == DefaultTemplate || name == DefaultE2BTemplate }

// TemplateRef names a release by tag or by digest. Exactly one of Tag and DigestPrefix is set.
type TemplateRef struct {
	Name         string
	Tag          string
	DigestPrefix string // "sha256:" and 12 to 64 hex digits
}

// ParseTemplateRef reads name, name:tag or name@sha256:<hex>. The name "seed" means "base".
func ParseTemplateRef(text string) (TemplateRef, error) {
	var ref TemplateRef
	var valid bool
	if name, digest, pinned := strings.Cut(text, "@"); pinned {
		ref, valid = TemplateRef{Name: name, DigestPrefix: digest}, digestStart.MatchString(digest)
	} else if name, tag, tagged := strings.Cut(text, ":"); tagged {
		ref, valid = TemplateRef{Name: name, Tag: tag}, templateTag.MatchString(tag)
	} else {
		ref, valid = TemplateRef{Name: text, Tag: DefaultTag}, true
	}
	if !valid || !templateName.MatchString(ref.Name) {
		return TemplateRef{}, Errorf(CodeInvalidRequest,
			"%.200q is not a template: write a lower-case name, name:tag or name@sha256:<12 to 64 hex digits>", text)
	}
	if ref.Name == "seed" {
		ref.Name = DefaultTemplate
	}
	return ref, nil
}

// WithTag reads one of CreateBuild.Tags: another tag of r's name, or NAME:TAG.
func (r TemplateRef) WithTag(text string) (TemplateRef, error) {
	if !strings.Contains(text, ":") {
		text = r.Name + ":" + text
	}
	ref, err := ParseTemplateRef(text)
	if err != nil || ref.Tag == "" {
		return ref, Errorf(CodeInvalidRequest, "%.200q is not a tag: write at most 128 letters, digits, dots, hyphens and underscores", text)
	}
	return ref, nil
}

// BareDigest returns the digest, or its start, if the reference has that form: sha256:<hex> parses as a name and a tag.
func (r TemplateRef) BareDigest() (string, bool) {
	text := r.Name + ":" + r.Tag
	return text, digestStart.MatchString(text)
}

// String returns the shortest text that ParseTemplateRef reads as r.
func (r TemplateRef) String() string {
	switch {
	case r.DigestPrefix != "":
		return r.Name + "@" + r.DigestPrefix
	case r.Tag == DefaultTag:
		return r.Name
	default:
		return r.Name + ":" + r.Tag
	}
}

// Template is a tag and the release that it points to.
type Template struct {
	Name      string    `json:"name"`
	Tag       string    `json:"tag"`
	Digest    Digest    `json:"digest"`
	Manifest  Manifest  `json:"manifest"`
	CreatedAt time.Time `json:"created_at"`
}

const (
	// ManifestFormat is the newest format of Manifest that this build reads. A manifest with Parents has it.
	ManifestFormat = 2
	// WholeImageFormat is the format of a manifest without Parents.
	WholeImageFormat = 1
	// MaxParents limits Manifest.Parents, and so the downloads that one release needs.
	MaxParents = 8
)

// Architecture is the only CPU architecture that guests run on.
const Architecture = "amd64"

// Platform is the guests' platform, as Docker writes it.
const Platform = "linux/" + Architecture

// CheckPlatform refuses a value of --platform that does not mean Platform.
func CheckPlatform(text string) error {
	canonical := strings.NewReplacer("x86_64", Architecture, "x86-64", Architecture).Replace(strings.ToLower(text))
	if !slices.Contains([]string{"", "linux", "local", Architecture, Platform, Platform + "/v1"}, canonical) {
		return Errorf(CodeInvalidRequest, "the platform %.100q is not supported: sandboxes run %s", text, Platform)
	}
	return nil
}

// Manifest describes an immutable release of a template. The release's digest is that of the manifest's bytes.
type Manifest struct {
	FormatVersion int         `json:"format_version"`
	Architecture  string      `json:"architecture"`
	Rootfs        Rootfs      `json:"rootfs"`
	Config        ImageConfig `json:"config"`
	// Parents is set if Rootfs is stored as a difference from another image. The first parent is a whole image, and
	// each later one is a difference from the one before it, as Rootfs is from the last.
	Parents []Rootfs `json:"parents,omitempty" doc:"The images that rootfs is a difference from, oldest first."`
	// Snapshot is set in a release that was made from a snapshot. Its sandboxes start from the snapshot,
	// and Rootfs only records the image that the snapshot descends from.
	Snapshot SnapshotID `json:"snapshot,omitempty"`
}

// Chain returns everything that is stored of the release's image: its parents, and then its Rootfs.
func (m Manifest) Chain() []Rootfs { return append(slices.Clone(m.Parents), m.Rootfs) }

// StoredSize returns the compressed size of the release's image in bytes, with the parents that it may share.
func (m Manifest) StoredSize() (size int64) {
	for _, rootfs := range m.Chain() {
		size += rootfs.Size
	}
	return size
}

// Rootfs identifies a zstd-compressed ext4 image, or its difference from a parent.
type Rootfs struct {
	Digest    Digest `json:"digest" doc:"The digest of the compressed image."`
	Size      int64  `json:"size" doc:"The size of the compressed image, in bytes."`
	ImageSize int64  `json:"image_size" doc:"The size of the uncompressed ext4 image, in bytes."`
}

func (r Rootfs) malformed() bool {
	return !r.Digest.Valid() || r.Size <= 0 || r.ImageSize <= 0 || r.ImageSize > MaxDiskMiB<<20
}

// ImageConfig is the defaults of a template's sandboxes and their commands.
type ImageConfig struct {
	Env     map[string]string `json:"env,omitempty"`
	User    string            `json:"user,omitempty"`
	Workdir string            `json:"workdir,omitempty"`
	// Network is the policy of a sandbox that is created without one.
	Network *NetworkPolicy `json:"network,omitempty"`
	// Resources is the size of a sandbox that is created without one. A zero field takes the engine's default.
	Resources Resources `json:"resources,omitzero"`
	Start     *Startup  `json:"start,omitempty"`

	// Entrypoint and Cmd are what `space run` runs when it is given no command.
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	// Shell runs the shell form of RUN in builds from this template, and its start and ready commands.
	Shell []string `json:"shell,omitempty"`
	// OnBuild has the instructions that run first in a build from this template.
	OnBuild []string `json:"on_build,omitempty"`
	// Healthcheck becomes the ready command of a build that has a start command and no other.
	Healthcheck *Healthcheck `json:"healthcheck,omitempty"`

	// The remaining fields are recorded, but have no effect.
	Author       string            `json:"author,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	ExposedPorts []string          `json:"exposed_ports,omitempty"`
	Volumes      []string          `json:"volumes,omitempty"`
	StopSignal   string            `json:"stop_signal,omitempty"`
}

// Startup is what runs in a template's VM before it is saved, and so has already run in each new sandbox.
type Startup struct {
	Command string `json:"command,omitempty"`
	// Ready is repeated until it succeeds.
	Ready string `json:"ready,omitempty"`
	// Network is what both commands may connect to until the VM is saved.
	Network NetworkPolicy `json:"network"`
}

// TemplateSettings is what a template has beyond a container image's configuration.
type TemplateSettings struct {
	Start     string         `json:"start,omitempty"`
	Ready     string         `json:"ready,omitempty"`
	Resources Resources      `json:"resources,omitzero"`
	Network   *NetworkPolicy `json:"network,omitempty"`
}

// ImageExtension is embedded in the configuration document of a pushed template. Docker ignores it.
type ImageExtension struct {
	Template TemplateSettings `json:"space.template,omitzero"`
}

// StartTag is the tag of the process that runs a template's start command.
const StartTag = "start"

// Healthcheck is a Dockerfile's HEALTHCHECK.
type Healthcheck struct {
	Test          []string `json:"test"`
	Interval      Duration `json:"interval,omitempty"`
	Timeout       Duration `json:"timeout,omitempty"`
	StartPeriod   Duration `json:"start_period,omitempty"`
	StartInterval Duration `json:"start_interval,omitempty"`
	Retries       int      `json:"retries,omitempty"`
}

// ParseManifest checks a manifest, and returns it with the digest of its release.
func ParseManifest(data []byte) (Manifest, Digest, error) {
	var manifest Manifest
	err := json.Unmarshal(data, &manifest)
	switch {
	case manifest.FormatVersion > ManifestFormat:
		err = Errorf(CodeFailedPrecondition, "the template's manifest has format %d, and this build reads up to format %d: upgrade space",
			manifest.FormatVersion, ManifestFormat)
	case err != nil:
		err = Errorf(CodeInvalidRequest, "the template's manifest is malformed: %v", err)
	case manifest.FormatVersion < 1 || slices.ContainsFunc(manifest.Chain(), Rootfs.malformed):
		err = Errorf(CodeInvalidRequest, "the template's manifest needs a format_version, and a rootfs with a digest and sizes")
	case len(manifest.Parents) > MaxParents || len(manifest.Parents) > 0 && manifest.FormatVersion == WholeImageFormat:
		err = Errorf(CodeInvalidRequest, "the template's manifest may have up to %d parents, and none in format %d",
			MaxParents, WholeImageFormat)
	case manifest.Architecture != Architecture:
		err = Errorf(CodeInvalidRequest, "the template is for %.20q, and sandboxes run %s", manifest.Architecture, Architecture)
	}
	if err != nil {
		return Manifest{}, "", err
	}
	return manifest, DigestOf(data), nil
}
