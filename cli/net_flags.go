package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"example.com/space/cli/internal/flagvalue"
	"example.com/space/cli/internal/netpolicy"
	"example.com/space/engine"
)

// networkFlags describe a network policy. An empty value is an error: an unset shell variable must not open the network.
type networkFlags struct {
	preset      engine.NetworkPreset
	file        *string
	allow, deny []engine.Destination
}

func (f *networkFlags) addTo(flags *pflag.FlagSet) {
	flags.Func("net", "the network's `PRESET`: open (the public internet), packages (the host's mirrors) or none", f.setPreset)
	flags.Func("allow", "allow connections to `DEST`; without --net or --policy, all others are denied", appendDestination(&f.allow))
	flags.Func("deny", "deny connections to `DEST`, overriding any allow rule", appendDestination(&f.deny))
	flags.Func("policy", "read the network policy from a YAML or JSON `FILE`, instead of --net", f.setFile)
}

func (f *networkFlags) setPreset(text string) (err error) {
	f.preset, err = flagvalue.ParsePreset(text)
	return err
}

func (f *networkFlags) setFile(path string) error {
	if f.file != nil {
		return errors.New("--policy can be given only once: merge the files")
	}
	f.file = &path
	return nil
}

func appendDestination(list *[]engine.Destination) func(string) error {
	return func(text string) error {
		destination, err := engine.ParseDestination(text)
		*list = append(*list, destination)
		return err
	}
}

// policy returns nil if the flags only deny destinations. The engine then chooses the policy that they are added to.
func (f *networkFlags) policy() (*engine.NetworkPolicy, error) {
	policy := cmp.Or(f.preset, engine.NetworkNone).Policy()
	switch {
	case f.file != nil && f.preset != "":
		return nil, usageErrorf("--policy cannot be used with --net")
	case f.file != nil:
		var err error
		if policy, err = readPolicy("--policy", *f.file); err != nil {
			return nil, err
		}
	case f.preset == "" && len(f.allow) == 0:
		return nil, nil
	}
	policy.Egress.Allow = append(policy.Egress.Allow, f.allow...)
	policy.Egress.Deny = append(policy.Egress.Deny, f.deny...)
	return &policy, nil
}

func (f *networkFlags) applyTo(create *engine.CreateSandbox) (err error) {
	if create.NetworkPolicy, err = f.policy(); create.NetworkPolicy == nil {
		create.NetworkDeny = f.deny
	}
	return err
}

// readUpTo reads at most that many bytes, because the file may be an endless pipe or device.
func readUpTo(name string, most int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, most))
}

func readPolicy(flag, file string) (engine.NetworkPolicy, error) {
	data, err := readUpTo(file, netpolicy.MaxBytes+1)
	if err != nil {
		return engine.NetworkPolicy{}, fmt.Errorf("cannot read %s: %w", flag, err)
	}
	policy, err := netpolicy.Parse(data)
	if err != nil {
		return policy, fmt.Errorf("%s %s: %w", flag, file, err)
	}
	return policy, nil
}
