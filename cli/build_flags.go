package cli

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"example.com/space/engine"
)

// buildFlags describe a new release, for build, pull and import.
type buildFlags struct {
	tags          []string
	start, ready  string
	size          sizeFlags
	network       networkFlags
	defaultNet    networkFlags // only its preset is set
	defaultPolicy *string
	labels        []string
	idFile        string
	progress      progressMode
	quiet         bool
	json          bool
}

// progressMode is a value of Docker's --progress.
type progressMode string

const (
	progressAuto  progressMode = "auto"
	progressPlain progressMode = "plain"
	progressTTY   progressMode = "tty"
	progressQuiet progressMode = "quiet"
	progressNone  progressMode = "none"
	progressJSON  progressMode = "rawjson"
)

func (f *buildFlags) setProgress(text string) error {
	f.progress = progressMode(text)
	if !slices.Contains([]progressMode{progressAuto, progressPlain, progressTTY, progressQuiet, progressNone, progressJSON}, f.progress) {
		return errors.New("use auto, plain, tty, rawjson or quiet")
	}
	return nil
}

func (f *buildFlags) isQuiet() bool {
	return f.quiet || f.progress == progressQuiet || f.progress == progressNone
}

func (f *buildFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.tags, "tag", "t", nil, "name the template `NAME[:TAG]`; repeat it for more names")
	flags.StringVar(&f.start, "start", "", "a shell `COMMAND` to start, so that it is already running in each new sandbox")
	flags.StringVar(&f.ready, "ready", "", "a shell `COMMAND` that succeeds once the template is ready to be saved (default: its HEALTHCHECK)")
	f.size.addTo(flags)
	f.network.addTo(flags)
	flags.Func("default-net", "the default network `PRESET` for the template's sandboxes", f.defaultNet.setPreset)
	flags.Func("default-policy", "read the default network policy from a `FILE`, instead of --default-net", func(path string) error {
		f.defaultPolicy = &path
		return nil
	})
	flags.StringArrayVar(&f.labels, "label", nil, "add a label to the image, as `NAME=VALUE`")
	flags.Func("platform", "the `PLATFORM`, which can only be "+engine.Platform, engine.CheckPlatform)
	flags.StringVar(&f.idFile, "iidfile", "", "write the template's digest to this `FILE`")
	flags.Func("progress", "show progress in this `MODE`: auto, plain, tty, rawjson or quiet", f.setProgress)
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print only the digest")
	flags.BoolVar(&f.json, "json", false, "print the build's events, one JSON object per line")
}

// request returns the build request. The caller adds its source: a Dockerfile, an image or an archive.
func (f *buildFlags) request() (create engine.CreateBuild, err error) {
	if len(f.tags) == 0 {
		return create, usageErrorf("the template has no name: add -t NAME")
	}
	if !utf8.ValidString(f.start) || !utf8.ValidString(f.ready) {
		return create, usageErrorf("--start and --ready must be UTF-8 text")
	}
	create = engine.CreateBuild{Template: templateNameFor(f.tags[0]), Start: f.start, Ready: f.ready, Resources: f.size.resources()}
	for i, tag := range f.tags {
		ref, err := engine.ParseTemplateRef(templateNameFor(tag))
		if err != nil {
			return create, usageError{err}
		} else if i > 0 {
			create.Tags = append(create.Tags, ref.Name+":"+ref.Tag)
		}
	}
	for _, label := range f.labels {
		if !utf8.ValidString(label) {
			return create, usageErrorf("--label must be UTF-8 text")
		} else if create.Labels == nil {
			create.Labels = map[string]string{}
		}
		name, value, _ := strings.Cut(label, "=")
		create.Labels[name] = value
	}
	if create.NetworkPolicy, err = f.network.policy(); err != nil {
		return create, err
	} else if create.NetworkPolicy == nil {
		create.NetworkDeny = f.network.deny
	}
	create.DefaultPolicy, err = f.policyOfSandboxes()
	return create, err
}

func (f *buildFlags) policyOfSandboxes() (*engine.NetworkPolicy, error) {
	if f.defaultPolicy == nil {
		return f.defaultNet.policy()
	}
	if f.defaultNet.preset != "" {
		return nil, usageErrorf("--default-policy cannot be used with --default-net")
	}
	policy, err := readPolicy("--default-policy", *f.defaultPolicy)
	return &policy, err
}
