package direct

import (
	"cmp"
	"context"
	"os"
	"strings"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/step"
	"example.com/space/cluster/internal/sudo"
	"example.com/space/engine/lib/durable"
)

// AsRoot starts or stops the engine.
var AsRoot = sudo.Job[Task, Outcome]{Name: "direct", Work: asRoot}

// Task has either Start or Stop.
type Task struct {
	local.RootTask
	Start *local.Build
	Stop  *StopTask
	// RotateVaultKey goes with Start.
	RotateVaultKey bool
}

// Outcome is the engine that a start left running.
type Outcome struct {
	Build     local.Build
	Endpoints Endpoints
}

func asRoot(ctx context.Context, task Task, report step.Reporter) (Outcome, error) {
	unlock, err := task.Begin(ctx, report)
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	if task.Stop != nil {
		return Outcome{}, task.Stop.run(ctx, task, report)
	}
	cache, err := assets.OpenCache(task.Start.CacheDir)
	if err != nil {
		return Outcome{}, err
	}
	starter := &starter{installation: installation{*task.Start}, task: task, cache: cache, report: report}
	err = starter.run(ctx)
	return Outcome{Build: starter.Build, Endpoints: starter.endpoints}, err
}

type starter struct {
	installation
	task      Task
	cache     *assets.Cache
	report    step.Reporter
	endpoints Endpoints
}

func (s *starter) run(ctx context.Context) error {
	if err := s.Fetch(ctx, s.cache, s.report); err != nil {
		return err
	}
	installed, err := home.ReadJSON[local.Settings](s.task.Home.SettingsFile())
	otherVMM := err == nil && !installed.SameVMM(s.Settings) && mayHaveVMs(s.task.Home, s.task.Record)
	return step.Run(ctx, s.report,
		step.Step{Name: "Save the sandboxes of the previous VMM", Skip: !otherVMM, Run: func(ctx context.Context) (string, error) {
			return stopSandboxes(ctx, s.task, s.Programs, s.report)
		}},
		step.Step{Name: "Install the engine", Run: s.installEngine},
		step.Step{Name: "Retire the vault key", Skip: !s.task.RotateVaultKey, Run: s.retireVaultKey},
		step.Step{Name: "Start the engine", Run: s.startEngine},
	)
}

func (s *starter) installEngine(ctx context.Context) (string, error) {
	changed, err := s.install(ctx, s.task.Home, s.cache, s.report.Detail)
	if !changed {
		return "up to date", err
	}
	return "", err
}

// retireVaultKey makes the engine restart, create another key, and encrypt its secrets with that.
func (s *starter) retireVaultKey(context.Context) (string, error) {
	files := s.task.Home
	err := home.Root.WriteFile(files.RestartMarker(), strings.NewReader(""), 0o644)
	if err != nil || local.Exists(files.PreviousVaultKeyFile()) || !local.Exists(files.VaultKeyFile()) {
		return "", err // The next start makes a key, or finishes an earlier rotation.
	}
	return "", durable.Rename(files.VaultKeyFile(), files.PreviousVaultKeyFile())
}

func (s *starter) startEngine(ctx context.Context) (result string, err error) {
	files := s.task.Home
	if local.Exists(files.RestartMarker()) {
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
