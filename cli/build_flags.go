package cli

import (
	"errors"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"example.com/space/engine"
)

// buildFlags describe a new release, for build, pull and import.
type buildFlags struct {
	tag           string
	start, ready  string
	size          sizeFlags
	network       networkFlags
	defaultNet    networkFlags // only its preset is set
	defaultPolicy *string
	json          bool
}

func (f *buildFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.FuncP("tag", "t", "name the template `NAME[:TAG]`", func(text string) error {
		if f.tag != "" {
			return errors.New("--tag can be given only once: add more names with `space template tag`")
		}
		f.tag = text
		return nil
	})
	flags.StringVar(&f.start, "start", "", "a shell `COMMAND` to start, so that it is already running in each new sandbox")
	flags.StringVar(&f.ready, "ready", "", "a shell `COMMAND` that succeeds once the template is ready to be saved")
	f.size.addTo(flags)
	f.network.addTo(flags)
	flags.Func("default-net", "the default network `PRESET` for the template's sandboxes", f.defaultNet.setPreset)
	flags.Func("default-policy", "read the default network policy from a `FILE`, instead of --default-net", func(path string) error {
		f.defaultPolicy = &path
		return nil
	})
	flags.BoolVar(&f.json, "json", false, "print the build's events, one JSON object per line")
}

// request returns the build request. The caller adds its source: a Dockerfile, an image or an archive.
func (f *buildFlags) request() (create engine.CreateBuild, err error) {
	if f.tag == "" {
		return create, usageErrorf("the template has no name: add -t NAME")
	}
	if _, err := engine.ParseTemplateRef(f.tag); err != nil {
		return create, usageError{err}
	}
	if !utf8.ValidString(f.start) || !utf8.ValidString(f.ready) {
		return create, usageErrorf("--start and --ready must be UTF-8 text")
	}
	create = engine.CreateBuild{Template: f.tag, Start: f.start, Ready: f.ready, Resources: f.size.resources()}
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
