package machine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/bundle"
)

// ErrIncompatible means that saved memory cannot run on this host.
var ErrIncompatible = errors.New("the saved memory does not fit this worker")

// Origin is what a restore must know of the machine that was saved.
type Origin struct {
	Bundle bundle.ID `json:"kit"`
	// Fit lists what the memory requires of its host, as "NAME: VALUE" parts joined by separator.
	Fit   string         `json:"fit"`
	Token guestapi.Token `json:"token"`
	// Drives counts the drives beside the root disk, empty ones included. Zero means that none was empty.
	Drives int `json:"drives,omitempty"`
	// NoNesting is false in captures from builds that let Firecracker's guests have nested virtualization.
	NoNesting bool `json:"no_nesting"`
}

const separator = "; "

// Origin describes the machine as it is now. Activate changes the token.
func (m *Machine) Origin() Origin {
	return Origin{Bundle: m.bundle.ID, Fit: requirementsOf(m.bundle), Token: m.token(), Drives: m.record.Drives, NoNesting: !m.MayNest()}
}

// MayNest reports whether the guest may have nested virtualization, because an earlier build started its VM.
// It loses that when it is saved and restored. QEMU's guests never had it.
func (m *Machine) MayNest() bool {
	return m.bundle.Runtime.VMM == engine.VMMFirecracker && !m.record.NoNesting
}

// bundleFor prefers the current bundle. The agent is in the saved memory, and need not match.
func (h *Host) bundleFor(origin *Origin) (*bundle.Bundle, error) {
	if origin == nil || origin.fits(h.Bundle) {
		return h.Bundle, nil
	}
	if own, err := h.Bundles.Load(origin.Bundle); err == nil && origin.fits(own) {
		return own, nil
	}
	return nil, fmt.Errorf("%w: %s", ErrIncompatible, origin.differences(h.Bundle))
}

// The parts of a Fit that change with an update of the host's kernel or microcode. Saved memory usually outlives that,
// though no VMM promises it, so a restore is tried.
const (
	featuresPart   = "CPU features: "
	hostKernelPart = "host kernel: "
)

func (o *Origin) fits(b *bundle.Bundle) bool {
	required := func(fit string) []string {
		return slices.DeleteFunc(strings.Split(fit, separator), func(part string) bool {
			return strings.HasPrefix(part, featuresPart) || strings.HasPrefix(part, hostKernelPart)
		})
	}
	return slices.Equal(required(o.Fit), required(requirementsOf(b)))
}

// differences is empty if there are none, or if there is no origin.
func (o *Origin) differences(b *bundle.Bundle) string {
	here := requirementsOf(b)
	if o == nil || o.Fit == here {
		return ""
	}
	return fmt.Sprintf("it was saved with %q, and here is %q", without(o.Fit, here), without(here, o.Fit))
}

// blameHostChange makes the failure of a restore ErrIncompatible, if the host has changed since the machine was saved.
func (m *Machine) blameHostChange(ctx context.Context, err error) error {
	if err == nil || m.hostChange == "" || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("%w: %s, where it did not run: %w", ErrIncompatible, m.hostChange, err)
}

// without returns the parts of one Fit that the other lacks.
func without(fit, other string) string {
	shared := strings.Split(other, separator)
	parts := slices.DeleteFunc(strings.Split(fit, separator), func(part string) bool { return slices.Contains(shared, part) })
	return strings.Join(parts, separator)
}

func requirementsOf(b *bundle.Bundle) string {
	host := thisHost()
	parts := []string{
		fmt.Sprintf("VMM: %s %s", b.Runtime.VMM, b.Runtime.VMMVersion),
		fmt.Sprintf("emulated: %t", b.Runtime.Emulated),
		fmt.Sprintf("guest kernel: %s (%s)", b.Runtime.Kernel, b.KernelSum),
		"CPU: " + host.cpu,
	}
	// An emulated guest sees nothing of the host but the rate of its CPU's clock.
	if !b.Runtime.Emulated {
		parts = append(parts, featuresPart+host.features, hostKernelPart+host.kernel)
	}
	return strings.Join(parts, separator)
}

type platform struct{ kernel, cpu, features string }

// thisHost leaves empty what cannot be read, which then matches only another empty value.
var thisHost = sync.OnceValue(func() platform {
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo")
	firstCPU, _, _ := strings.Cut(string(cpuinfo), "\n\n")
	fields := map[string]string{}
	for line := range strings.Lines(firstCPU) {
		name, value, _ := strings.Cut(line, ":")
		fields[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return platform{
		kernel:   strings.TrimSpace(string(release)),
		cpu:      fmt.Sprintf("%s (model %s)", fields["model name"], fields["model"]),
		features: fmt.Sprintf("%.6x", sha256.Sum256([]byte(fields["flags"]))),
	}
})
