package direct

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/assets/firecracker"
	"example.com/space/cluster/internal/doctor"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/step"
	"example.com/space/engine"
)

// Task is all that one command needs of root, so that sudo is asked once.
type Task struct {
	Home   home.Home
	Record home.Record // as it was before the command

	Fix   doctor.Fix
	Start *StartTask
	Stop  *StopTask
}

// StartTask brings the engine up.
type StartTask struct {
	Installation
	CacheDir       string
	FirecrackerDir string
	// MayFallBack lets QEMU stand in for a Firecracker that cannot be had.
	MayFallBack bool
}

// Outcome is the engine that a StartTask left running.
type Outcome struct {
	Settings  settings
	Endpoints Endpoints
}

// AsRoot does a task.
func AsRoot(ctx context.Context, task Task, report step.Reporter) (Outcome, error) {
	// The user must be able to read what is installed, and nobody else may write it.
	defer syscall.Umask(syscall.Umask(0o022))
	err := step.Run(ctx, report, step.Step{Name: "Prepare the host", Skip: task.Fix.Empty(), Run: func(ctx context.Context) (string, error) {
		return "", task.Fix.Apply(ctx, report.Detail)
	}})
	if err != nil || task.Start == nil && task.Stop == nil {
		return Outcome{}, err
	}
	unlock, err := lockEngineDir(ctx, task.Home, report)
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	// The token comes first because spaced knows its folder by it, and will clear no other.
	if err := home.Root.WriteFile(task.Home.TokenFile(), strings.NewReader(task.Record.Token), 0o600); err != nil {
		return Outcome{}, err
	}
	if task.Stop != nil {
		return Outcome{}, task.Stop.run(ctx, task, report)
	}
	cache, err := assets.OpenCache(task.Start.CacheDir)
	if err != nil {
		return Outcome{}, err
	}
	starter := &starter{StartTask: *task.Start, task: task, cache: cache, report: report}
	err = starter.run(ctx)
	return Outcome{Settings: starter.Settings, Endpoints: starter.endpoints}, err
}

// lockEngineDir waits out root's half of an earlier command, which goes on for a moment after the user's is killed.
func lockEngineDir(ctx context.Context, files home.Home, report step.Reporter) (unlock func(), err error) {
	if err := os.Mkdir(files.EngineDir(), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if err := checkEngineDir(files); err != nil {
		return nil, err
	}
	return home.LockDir(ctx, files.EngineDir(), func() { report.Note(waitingNote) })
}

type starter struct {
	StartTask
	task      Task
	cache     *assets.Cache
	report    step.Reporter
	endpoints Endpoints
}

func (s *starter) run(ctx context.Context) error {
	if s.FirecrackerDir != "" {
		if err := os.Setenv(firecracker.DirEnv, s.FirecrackerDir); err != nil {
			return err
		}
	}
	err := step.Run(ctx, s.report,
		step.Step{Name: "Get the VMM", Run: s.getVMM},
		step.Step{Name: "Get the guest kernel", Run: s.fetch(assets.AssetKernel, s.cache.Kernel)},
		step.Step{Name: "Get the base template", Run: s.fetch(assets.AssetBaseTemplate, s.cache.BaseTemplate)},
	)
	if err != nil {
		return err
	}
	installed, err := readJSON[settings](s.task.Home.SettingsFile())
	otherVMM := err == nil && installed != s.Settings && mayHaveVMs(s.task.Home, s.task.Record)
	return step.Run(ctx, s.report,
		step.Step{Name: "Stop the sandboxes of the previous VMM", Skip: !otherVMM, Run: func(ctx context.Context) (string, error) {
			return stopSandboxes(ctx, s.task, s.Programs, s.report)
		}},
		step.Step{Name: "Install the engine", Run: s.installEngine},
		step.Step{Name: "Start the engine", Run: s.startEngine},
	)
}

func (s *starter) fetch(asset assets.Asset, get func(context.Context, assets.Progress) (string, error)) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		if len(s.cache.Missing(asset)) == 0 {
			return "cached", nil
		}
		_, err := get(ctx, s.report.Detail)
		return "", err
	}
}

func (s *starter) getVMM(ctx context.Context) (string, error) {
	if s.Settings.VMM == engine.VMMFirecracker {
		_, err := s.cache.Firecracker(ctx, s.report.Detail)
		if err == nil || !s.MayFallBack || ctx.Err() != nil {
			return "Firecracker", err
		}
		s.report.Note(fmt.Sprintf("Using QEMU with KVM, because Firecracker cannot be had: %v\nTo try again, run `space up --vmm auto`.", err))
		s.Settings.VMM = engine.VMMQEMU
	}
	_, err := s.cache.QEMU(ctx, s.report.Detail)
	return "QEMU", err
}

func (s *starter) installEngine(ctx context.Context) (string, error) {
	changed, err := s.install(ctx, s.task.Home, s.cache, s.report.Detail)
	if !changed {
		return "up to date", err
	}
	return "", err
}

func (s *starter) startEngine(ctx context.Context) (result string, err error) {
	files := s.task.Home
	if exists(files.RestartMarker()) {
		wasRunning, err := terminateEngine(ctx, files)
		if err != nil {
			return "", err
		}
		if wasRunning {
			result = "restarted; sandboxes keep running"
		}
		if err := os.Remove(files.RestartMarker()); err != nil {
			return "", err
		}
	}
	s.endpoints, err = ensureServing(ctx, files, s.task.Record)
	return cmp.Or(result, s.endpoints.APIURL), err
}
