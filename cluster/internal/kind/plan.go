package kind

import (
	"cmp"
	"context"
	"fmt"

	"sigs.k8s.io/kind/pkg/apis/config/defaults"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/deploy"
	"example.com/space/cluster/internal/doctor"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/image"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/mode"
	"example.com/space/cluster/internal/sudo"
	"example.com/space/engine"
)

// Spec is the cluster and the engine that are wanted.
type Spec struct {
	local.Build
	Workers int
	// NodeImage is empty for the default, which can change with a new build.
	NodeImage      string
	Network        hostNetwork
	RotateVaultKey bool
}

func (s *Spec) nodeImage() string { return cmp.Or(s.NodeImage, defaults.Image) }

// topology encodes the settings that cannot change during the life of a cluster or its VMs.
func (s *Spec) topology() string {
	return fmt.Sprintf("%d %s %s %t %d", s.Workers, s.NodeImage, s.Settings.VMM, s.Settings.Emulated, deploy.E2BNodePort)
}

func (s *Spec) imageOptions() image.Options {
	firecracker := s.Settings.VMM == engine.VMMFirecracker
	return image.Options{Spaced: s.Programs.Spaced, GuestAgent: s.Programs.Guest, Kernel: s.Kernel, Firecracker: firecracker,
		QEMU: !firecracker}
}

type plan struct {
	Task
	// rootFor completes "sudo is needed to", and is empty if it is not.
	rootFor  string
	healthy  bool
	warnings []string
}

// Plan implements mode.Mode.
func (m Mode) Plan(ctx context.Context, cacheDir string, record home.Record, options mode.Options) (mode.Plan, error) {
	spec := &Spec{Workers: cmp.Or(options.Workers, record.Kind.Workers, 1), NodeImage: cmp.Or(options.NodeImage, record.Kind.NodeImage)}
	spec.RotateVaultKey = options.RotateVaultKey
	if spec.Workers < record.Kind.Workers {
		return nil, fmt.Errorf("%s has %d workers, and removing one would make its sandboxes' disks unreachable: "+
			"omit --workers, or delete everything with `space down --purge` first", m.Files.Dir, record.Kind.Workers)
	}
	host, err := doctor.ThisHost(ctx, m.Files.Dir, cacheDir)
	if err != nil {
		return nil, err
	}
	p := plan{Task: Task{RootTask: local.RootTask{Home: m.Files}, Start: spec}}
	if p.Runtime, err = m.Runtime(ctx, record, true); err != nil {
		return nil, fmt.Errorf("kind mode needs a local, rootful Docker or Podman, but %w\n"+
			"Fix that, or run `space up --mode direct` on a new home", err)
	}
	if spec.Build, err = local.Choose(ctx, cacheDir, record, options, host.KVM()); err != nil {
		return nil, err
	}
	if spec.Network, p.warnings, err = readHostNetwork(); err != nil {
		return nil, err
	}
	cache, err := assets.OpenCache(cacheDir)
	if err != nil {
		return nil, err
	}
	tag, built := image.Current(cache, spec.imageOptions())
	built = built && len(cache.Missing(assets.AssetBaseTemplate)) == 0
	// A running engine shows that the host is suitable. `space up` must not fail because the disk has filled since.
	if p.healthy = built && p.serving(ctx, record, tag); p.healthy {
		return p, nil
	}
	if warning, err := host.Inotify(spec.Workers); err != nil {
		return nil, err
	} else if warning != "" {
		p.warnings = append(p.warnings, warning)
	}
	host.Installed = record.APIURL != ""
	host.InNodes, host.CacheFilled = true, len(cache.Missing(spec.Bootstrapped()...)) == 0 && image.HasRoot(cache)
	if p.Task.Fix, err = local.HostFix(doctor.Examine(host)); err != nil {
		return nil, err
	}
	switch {
	case !built:
		p.rootFor = "build the engine's image"
	case spec.changesKeys(m.Files):
		p.rootFor = "renew the engine's keys"
	case !p.Task.Fix.Empty() || !hasFolders(m.Files, spec.Workers):
		p.rootFor = "prepare the engine's folders"
	case p.Runtime.NeedsRoot:
		p.rootFor = "run " + string(p.Runtime.Program)
	}
	return p, nil
}

// serving reports whether there is nothing to do.
func (p plan) serving(ctx context.Context, record home.Record, tag string) bool {
	settings, err := p.Start.settings(p.Home, record, tag)
	if err == nil {
		settings.Secrets, err = p.Start.nextKeys(settings.Secrets)
	}
	if err != nil || settings.Secrets.PreviousVaultKey != "" || record.StartedInBoot != local.BootID() || record.Kind.Nodes == "" ||
		record.Kind.Topology != p.Start.topology() || record.Kind.Deployed != fingerprint(settings) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	// Kubernetes takes most of a minute to notice that a node is gone.
	if !p.Runtime.NeedsRoot {
		if nodes, err := openNodes(p.Runtime, p.Home); err != nil || !nodes.intact(ctx, record.Kind.Nodes) {
			return false
		}
	}
	components, err := Mode{Files: p.Home}.Components(ctx, record)
	for _, component := range components {
		if component.Ready < max(component.Wanted, 1) {
			return false
		}
	}
	return err == nil && len(components) > 0 && notReadyReason(ctx, record, p.Start.Workers, anyTime) == ""
}

func (p plan) Fix() doctor.Fix { return p.Task.Fix }

func (p plan) Up(ctx context.Context, record home.Record, root sudo.Caller) (home.Record, error) {
	for _, warning := range p.warnings {
		root.Report.Note(warning)
	}
	if p.healthy {
		root.Report.Start("Start the engine")
		root.Report.Done("already running")
		p.Start.Remember(&record)
		return record, p.Home.Save(record)
	}
	p.Record = record
	outcome, err := p.do(ctx, root, p.rootFor)
	if err == nil && outcome.Unsuitable != nil {
		err = *outcome.Unsuitable
	}
	if err != nil {
		return record, err
	}
	return p.Home.Load()
}

// UnsuitableError means that the runtime cannot run the nodes. A home that was unused still is.
type UnsuitableError struct {
	Reason string
	// MayPass marks a cause that a later `space up` may not meet, such as a registry's rate limit.
	MayPass bool
}

func (e UnsuitableError) Error() string {
	return e.Reason + "\nRun `space up` again once that is fixed, name another image with `space up --node-image IMAGE`, " +
		"or run `space up --mode direct` on a new home"
}
