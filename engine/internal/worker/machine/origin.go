package machine

import (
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

// ErrMisfit means that saved memory cannot run on this host, whatever is tried again.
var ErrMisfit = errors.New("the saved memory does not fit this worker")

// Origin is what a restore must know of the machine that was saved.
type Origin struct {
	Bundle bundle.ID `json:"kit"`
	// Fit is all that the memory depends on, as "NAME: VALUE" with fitSeparator between.
	Fit   string         `json:"fit"`
	Token guestapi.Token `json:"token"`
	// NoNesting is false in captures from builds that let Firecracker's guests have nested virtualization.
	NoNesting bool `json:"no_nesting"`
}

const fitSeparator = "; "

// Origin describes the machine as it is now. Activate changes the token.
func (m *Machine) Origin() Origin {
	return Origin{Bundle: m.bundle.ID, Fit: fitOf(m.bundle), Token: m.token(), NoNesting: !m.MayNest()}
}

// MayNest reports whether the guest may have nested virtualization, because an earlier build started its VM.
// It loses that when it is saved and restored. QEMU's guests never had it.
func (m *Machine) MayNest() bool {
	return m.bundle.Runtime.VMM == engine.VMMFirecracker && !m.record.NoNesting
}

// kitFor prefers the current kit, so that an old one can go. The agent is in the saved memory, and needs no match.
func (h *Host) bundleFor(origin *Origin) (*bundle.Bundle, error) {
	if origin == nil || origin.Fit == fitOf(h.Bundle) {
		return h.Bundle, nil
	}
	if own, err := h.Bundles.Load(origin.Bundle); err == nil && origin.Fit == fitOf(own) {
		return own, nil
	}
	here := fitOf(h.Bundle)
	return nil, fmt.Errorf("%w: it was saved with %q, and here is %q", ErrMisfit, without(origin.Fit, here), without(here, origin.Fit))
}

// without returns the parts of one fit that the other lacks.
func without(fit, other string) string {
	shared := strings.Split(other, fitSeparator)
	parts := slices.DeleteFunc(strings.Split(fit, fitSeparator), func(part string) bool { return slices.Contains(shared, part) })
	return strings.Join(parts, fitSeparator)
}

func fitOf(k *bundle.Bundle) string {
	host := thisHost()
	parts := []string{
		fmt.Sprintf("VMM: %s %s", k.Runtime.VMM, k.Runtime.VMMVersion),
		fmt.Sprintf("emulated: %t", k.Runtime.Emulated),
		fmt.Sprintf("guest kernel: %s (%s)", k.Runtime.Kernel, k.KernelSum),
		"CPU: " + host.cpu,
	}
	// An emulated guest sees nothing of the host but the rate of its CPU's clock.
	if !k.Runtime.Emulated {
		parts = append(parts, "CPU features: "+host.features, "host kernel: "+host.kernel)
	}
	return strings.Join(parts, fitSeparator)
}

type platform struct{ kernel, cpu, features string }

// thisHost leaves empty what cannot be read, which then fits only its like.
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
