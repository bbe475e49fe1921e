package kubecontext

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"example.com/space/cluster/internal/deploy"
	"example.com/space/cluster/internal/doctor"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/image"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/mode"
	"example.com/space/engine"
)

type plan struct {
	files   home.Home
	target  target
	cluster *deploy.Cluster
	state   deploy.State // zero for a new engine
	build   local.Build
	rotate  bool
}

func (p *plan) Fix() doctor.Fix { return doctor.Fix{} }

// Plan implements mode.Mode.
func (m Mode) Plan(ctx context.Context, cacheDir string, record home.Record, options mode.Options) (mode.Plan, error) {
	remembered, err := loadTarget(m.Files)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	p := &plan{files: m.Files, rotate: options.RotateVaultKey}
	if p.target, err = remembered.applyOptions(options.Kubernetes); err != nil {
		return nil, err
	}
	if p.cluster, err = p.target.connect(); err != nil {
		return nil, err
	}
	if err := p.readState(ctx, remembered); err != nil {
		return nil, err
	}
	if err := p.mergeSettings(options.Kubernetes); err != nil {
		return nil, err
	}
	if err := p.chooseBuild(ctx, cacheDir, record, options); err != nil {
		return nil, err
	}
	return p, nil
}

// applyOptions sets the context, the registry and the settings from the options.
func (t target) applyOptions(options mode.Kubernetes) (_ target, err error) {
	if options.Context != "" {
		t.Context, t.Kubeconfigs = options.Context, deploy.KubeconfigFiles()
		for i, file := range t.Kubeconfigs {
			if t.Kubeconfigs[i], err = filepath.Abs(file); err != nil {
				return t, err
			}
		}
	}
	if t.Context == "" {
		return t, errors.New("name the cluster with `space up --context NAME`")
	}
	if t.Registry = cmp.Or(options.Registry, t.Registry); t.Registry == "" {
		return t, errors.New("the nodes pull the engine's image from a registry: name a repository with --registry HOST/PATH")
	}
	if t.Settings, err = ApplyOptions(t.Settings, options); err != nil {
		return t, err
	}
	return t, cmp.Or(image.CheckRepository(t.Registry), deploy.CheckNamespace(t.Settings.Namespace))
}

func (p *plan) readState(ctx context.Context, remembered target) (err error) {
	if p.state, err = p.cluster.State(ctx); err != nil {
		return fmt.Errorf("read the engine's state in %s: %w", p.target, err)
	}
	isNew := p.state.Secrets.IsZero()
	sameAddress := remembered.Context == p.target.Context && remembered.Settings.Namespace == p.target.Settings.Namespace
	if remembered.CA != "" && remembered.CA != p.state.Secrets.CA.Certificate && (!isNew || !sameAddress) {
		return fmt.Errorf("this home's engine was deployed to %s, and is not the engine that is now in %s: "+
			"remove it with `space down --purge`, or set SPACE_HOME to another folder to have both", remembered, p.target)
	}
	if !isNew {
		return nil
	}
	foreign, err := p.cluster.HasSecrets(ctx)
	if foreign {
		return fmt.Errorf("%s has an engine that `space up` did not deploy, whose secrets it will not replace: "+
			"upgrade that one with `space manifests`, or name another --namespace", p.target)
	}
	return err
}

// mergeSettings applies the options to the cluster's settings, which another home may have changed, or else to the home's.
func (p *plan) mergeSettings(options mode.Kubernetes) (err error) {
	settings := p.target.Settings
	if !p.state.Secrets.IsZero() {
		if settings, err = ApplyOptions(p.state.Settings, options); err != nil {
			return err
		}
	}
	if settings.Overlay == deploy.OverlayKind {
		return errors.New("the kind overlay needs the nodes that `space up --mode kind` makes: use --overlay generic or eks")
	}
	if p.target.Settings, err = AddCredentials(settings, options); err != nil {
		return err
	}
	return cmp.Or(p.target.Settings.Check(), p.target.Settings.CheckDatabase(), checkMove(p.state, p.target.Settings))
}

// chooseBuild cannot know which nodes have KVM, so unless the user names a VMM the image gets both.
func (p *plan) chooseBuild(ctx context.Context, cacheDir string, record home.Record, options mode.Options) (err error) {
	settings := &p.target.Settings
	record.VMMPinned = false
	options.VMM = cmp.Or(options.VMM, settings.VMM)
	if p.build, err = local.Choose(ctx, cacheDir, record, options, nil); err != nil {
		return err
	}
	if settings.VMM = ""; p.build.Pinned {
		settings.VMM = p.build.Settings.VMM
	}
	if !p.state.HasData || settings.VMM == p.state.Settings.VMM {
		return nil
	}
	running, err := p.cluster.Components(ctx)
	if len(running) > 0 {
		return errors.New("running VMs cannot change their VMM: run `space down` first")
	}
	return err
}

func imageOptions(build local.Build) image.Options {
	firecracker := build.Settings.VMM == engine.VMMFirecracker
	return image.Options{
		Spaced: build.Programs.Spaced, GuestAgent: build.Programs.Guest, Kernel: build.Kernel,
		Firecracker: firecracker, QEMU: !firecracker || !build.Pinned,
	}
}
