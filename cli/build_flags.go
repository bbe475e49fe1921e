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
			return errors.New("a build has one name: add others with `space template tag`")
		}
		f.tag = text
		return nil
	})
	flags.StringVar(&f.start, "start", "", "a shell `COMMAND` that is already running in each new sandbox")
	flags.StringVar(&f.ready, "ready", "", "a shell `COMMAND` that succeeds once the template is ready to be saved")
	f.size.addTo(flags)
	f.network.addTo(flags)
	flags.Func("default-net", "the network `PRESET` of the template's sandboxes that are given none", f.defaultNet.setPreset)
	flags.Func("default-policy", "read their network policy from a `FILE`, in place of --default-net", func(path string) error {
		f.defaultPolicy = &path
		return nil
	})
	flags.BoolVar(&f.json, "json", false, "print the build's events, one JSON object a line")
}

// request lacks the source of the release.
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
		return nil, usageErrorf("--default-policy takes the place of --default-net: leave out one of them")
	}
	policy, err := readPolicy("--default-policy", *f.defaultPolicy)
	return &policy, err
}
