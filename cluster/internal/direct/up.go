// Package direct runs the engine as one process on this host. Up and Down run as the user, and hand AsRoot whatever
// needs root.
package direct

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/doctor"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/sudo"
	"example.com/space/engine"
)

const waitingNote = "Waiting for an earlier `space up` or `space down` to end."

// Options are the user's choices. Those left out stay as they were.
type Options struct {
	VMM    engine.VMMName
	Kernel *string
}

// Plan is how the engine is to run on this host.
type Plan struct {
	files  home.Home
	start  StartTask
	pinned bool
	// Fix is what the host needs first.
	Fix doctor.Fix
}

// NewPlan checks the host and the options, and changes nothing.
func NewPlan(ctx context.Context, files home.Home, cacheDir string, record home.Record, options Options) (Plan, error) {
	plan := Plan{files: files, start: StartTask{CacheDir: cacheDir}}
	host, err := doctor.ThisHost(ctx, files.Dir, cacheDir)
	if err != nil {
		return Plan{}, err
	}
	chosen, err := chooseVMM(options.VMM, record, host.KVM())
	if err != nil {
		return Plan{}, err
	}
	plan.start.Settings, plan.pinned, plan.start.MayFallBack = chosen.settings, chosen.pinned, !chosen.pinned
	if chosen.VMM == engine.VMMFirecracker {
		if plan.start.FirecrackerDir, err = locateFirecracker(ctx, record.FirecrackerDir); err != nil {
			return Plan{}, err
		}
	}
	if plan.start.Kernel, err = chooseKernel(options.Kernel, record); err != nil {
		return Plan{}, err
	}
	if plan.start.Programs, err = findPrograms(); err != nil {
		return Plan{}, err
	}
	cache, err := assets.OpenCache(cacheDir)
	if err != nil {
		return Plan{}, err
	}
	// An engine that is up has proved the host, and a disk that has filled since must not make up fail.
	if record.StartedInBoot == bootID() && Running(files) && plan.installed(cache) {
		return plan, nil
	}
	host.CacheFilled = len(cache.Missing(plan.bootstrapped()...)) == 0
	plan.Fix, err = hostFix(doctor.Examine(host))
	return plan, err
}

// bootstrapped returns the assets that come from Debian's packages.
func (p Plan) bootstrapped() []assets.Asset {
	needed := []assets.Asset{assets.AssetKernel, assets.AssetBaseTemplate}
	if p.start.Settings.VMM == engine.VMMQEMU {
		needed = append(needed, assets.AssetQEMU)
	}
	return needed
}

func hostFix(report doctor.Report) (doctor.Fix, error) {
	blockers := report.Blockers()
	var unfixable []string
	for _, check := range blockers.Checks {
		if !check.Automatic {
			unfixable = append(unfixable, fmt.Sprintf("  %s: %s\n    Fix: %s", check.Name, check.Detail, check.Fix))
		}
	}
	if len(unfixable) > 0 {
		return doctor.Fix{}, errors.New("this host cannot run sandboxes:\n" + strings.Join(unfixable, "\n") + "\nRun `space doctor` to check again")
	}
	return blockers.Fix(), nil
}

func (p Plan) installed(cache *assets.Cache) bool {
	return !exists(p.files.RestartMarker()) && len(cache.Missing(assets.AssetBaseTemplate)) == 0 && p.start.current(p.files, cache)
}

// Up leaves the engine serving, and returns the record that it saved. The caller holds the home's lock.
func (p Plan) Up(ctx context.Context, record home.Record, root sudo.Caller) (home.Record, error) {
	cache, err := assets.OpenCache(p.start.CacheDir)
	if err != nil {
		return record, err
	}
	outcome := Outcome{Settings: p.start.Settings, Endpoints: Endpoints{APIURL: record.APIURL, DataPlaneURL: record.DataPlaneURL}}
	healthy := record.StartedInBoot == bootID() && p.installed(cache) && answers(ctx, record.Connection())
	if healthy {
		root.Report.Start("Start the engine")
		root.Report.Done("already running")
	} else {
		task := Task{Home: p.files, Record: record, Fix: p.Fix, Start: &p.start}
		// Saved first, so that down knows to look for an engine however this ends.
		record.StartedInBoot = bootID()
		if err := p.files.Save(record); err != nil {
			return record, err
		}
		if outcome, err = sudo.Call(ctx, root, "install and start the engine", AsRoot, task); err != nil {
			return record, err
		}
	}
	record.APIURL, record.DataPlaneURL = outcome.Endpoints.APIURL, outcome.Endpoints.DataPlaneURL
	record.VMM, record.Emulated, record.VMMPinned = outcome.Settings.VMM, outcome.Settings.Emulated, p.pinned
	record.Kernel, record.FirecrackerDir = p.start.Kernel, p.start.FirecrackerDir
	return record, p.files.Save(record)
}
