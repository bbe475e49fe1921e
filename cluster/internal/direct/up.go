// Package direct runs the engine as one process on this host. It runs as the user, and hands AsRoot whatever needs
// root.
package direct

import (
	"context"
	"io"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/doctor"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/logtail"
	"example.com/space/cluster/internal/mode"
	"example.com/space/cluster/internal/sudo"
)

// Mode is direct mode for one home.
type Mode struct{ Files home.Home }

// Components returns the one process.
func (m Mode) Components(context.Context, home.Record) ([]mode.Component, error) {
	if Running(m.Files) {
		return []mode.Component{{Name: "spaced", Ready: 1, Wanted: 1}}, nil
	}
	return []mode.Component{{Name: "spaced", Wanted: 1, Problem: "its process is not running"}}, nil
}

// Logs reads the log in the home, which outlives the engine.
func (m Mode) Logs(ctx context.Context, _ home.Record, follow bool, tail int, w io.Writer) error {
	return logtail.Copy(ctx, w, m.Files.EngineLog(), tail, follow)
}

type plan struct {
	installation
	files  home.Home
	cache  *assets.Cache
	fix    doctor.Fix
	rotate bool
}

// Plan implements mode.Mode.
func (m Mode) Plan(ctx context.Context, cacheDir string, record home.Record, options mode.Options) (mode.Plan, error) {
	host, err := doctor.ThisHost(ctx, m.Files.Dir, cacheDir)
	if err != nil {
		return nil, err
	}
	p := plan{files: m.Files, rotate: options.RotateVaultKey}
	if p.Build, err = local.Choose(ctx, cacheDir, record, options, host.KVM()); err != nil {
		return nil, err
	}
	if p.cache, err = assets.OpenCache(cacheDir); err != nil {
		return nil, err
	}
	// A running engine shows that the host is suitable, so the checks are skipped.
	if record.StartedInBoot == local.BootID() && Running(m.Files) && p.installed() {
		return p, nil
	}
	host.Installed = record.APIURL != ""
	host.CacheFilled = len(p.cache.Missing(p.Bootstrapped()...)) == 0
	p.fix, err = local.HostFix(doctor.Examine(host))
	return p, err
}

func (p plan) Fix() doctor.Fix { return p.fix }

func (p plan) installed() bool {
	return !local.Exists(p.files.RestartMarker()) && len(p.cache.Missing(assets.AssetBaseTemplate)) == 0 && p.current(p.files, p.cache)
}

func (p plan) Up(ctx context.Context, record home.Record, root sudo.Caller) (_ home.Record, err error) {
	outcome := Outcome{Build: p.Build, Endpoints: Endpoints{APIURL: record.APIURL, DataPlaneURL: record.DataPlaneURL,
		E2BURL: record.E2BURL}}
	healthy := !p.rotate && record.StartedInBoot == local.BootID() && p.installed() && local.Answers(ctx, record.Connection())
	if healthy {
		root.Report.Start("Start the engine")
		root.Report.Done("already running")
	} else {
		task := Task{RootTask: local.RootTask{Home: p.files, Record: record, Fix: p.fix}, Start: &p.Build, RotateVaultKey: p.rotate}
		// The record is saved first, so that `space down` looks for an engine even if this fails.
		record.StartedInBoot = local.BootID()
		if err := p.files.Save(record); err != nil {
			return record, err
		}
		if outcome, err = sudo.Call(ctx, root, "install and start the engine", AsRoot, task); err != nil {
			return record, err
		}
	}
	record.APIURL, record.DataPlaneURL, record.E2BURL = outcome.Endpoints.APIURL, outcome.Endpoints.DataPlaneURL, outcome.Endpoints.E2BURL
	outcome.Build.Remember(&record)
	return record, p.files.Save(record)
}
