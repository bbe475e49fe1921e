package service

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/space/cluster/internal/direct"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/step"
	"example.com/space/cluster/internal/sudo"
	"example.com/space/engine"
)

// AsRoot installs or removes a unit. The caller must not hold the home's lock, which the unit takes.
var AsRoot = sudo.Job[Task, struct{}]{Name: "service", Work: func(ctx context.Context, task Task, report step.Reporter) (struct{}, error) {
	return struct{}{}, step.Run(ctx, report,
		step.Step{Name: "Remove the service", Skip: task.Install != nil, Run: func(ctx context.Context) (string, error) {
			return Name(task.Home), remove(ctx, task.Home)
		}},
		step.Step{Name: "Install the service", Skip: task.Install == nil, Run: func(ctx context.Context) (string, error) {
			return Name(task.Home), task.Install.install(ctx)
		}},
	)
}}

// Task installs, enables and starts the home's unit if it has Install, and otherwise stops and removes it.
type Task struct {
	Home    home.Home
	Install *Spec
}

func (s Spec) install(ctx context.Context) error {
	if err := s.write(); err != nil {
		return err
	}
	if err := systemctl(ctx, "daemon-reload"); err != nil {
		return err
	}
	if err := systemctl(ctx, "enable", "--now", Name(s.Home)); err != nil {
		said, _ := exec.CommandContext(ctx, "journalctl", "--unit", Name(s.Home), "--lines", "15", "--output", "cat", "--no-pager").Output()
		return errors.Join(fmt.Errorf("the service did not start: %w\n%s", err, bytes.TrimSpace(said)), remove(ctx, s.Home))
	}
	return nil
}

func (s Spec) write() error {
	stamp, err := s.stamp()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(binDir(s.Home), 0o755); err != nil {
		return err
	}
	for name, path := range s.Programs {
		if err := copyProgram(path, filepath.Join(binDir(s.Home), name)); err != nil {
			return err
		}
	}
	if s.Mode == engine.ModeDirect {
		if err := s.writeSettings(); err != nil {
			return err
		}
	}
	if err := errors.Join(
		home.Root.WriteFile(environmentFile(s.Home), strings.NewReader(s.environment()), 0o600),
		home.Root.WriteFile(unitFile(s.Home), strings.NewReader(s.unit()), 0o644),
	); err != nil {
		return err
	}
	return home.Root.WriteFile(stampFile(s.Home), strings.NewReader(stamp), 0o644)
}

func copyProgram(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	if err := errors.Join(home.Root.WriteFile(to, file, 0o755), file.Close()); err != nil || !local.Exists("/sys/fs/selinux/enforce") {
		return err
	}
	// SELinux lets systemd run no file with the label of /var/lib.
	return os.NewSyscallError("label "+to, unix.Setxattr(to, "security.selinux", []byte("system_u:object_r:bin_t:s0"), 0))
}

func (s Spec) writeSettings() error {
	settings := direct.Unattended{Home: s.Home, Key: rand.Text(), Listeners: s.Listeners}
	if earlier, err := Load(s.Home); err == nil {
		settings.Key = earlier.Key // so that an interruption cannot leave the two files with different keys
	}
	encoded, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	return errors.Join(
		home.Root.WriteFile(s.Home.ServiceKeyFile(), strings.NewReader(settings.Key), 0o600),
		home.Root.WriteFile(settingsFile(s.Home), bytes.NewReader(encoded), 0o600),
	)
}

// Load returns what runs the engine of a home in direct mode. It needs root.
func Load(files home.Home) (direct.Unattended, error) {
	settings, err := home.ReadJSON[direct.Unattended](settingsFile(files))
	if err != nil {
		return settings, fmt.Errorf("read the service's settings: %w: run `space up --service`", err)
	}
	return settings, nil
}

func remove(ctx context.Context, files home.Home) error {
	if local.Exists(unitFile(files)) && SystemdRuns() {
		if err := systemctl(ctx, "stop", Name(files)); err != nil {
			return err
		}
		_ = systemctl(ctx, "reset-failed", Name(files)) // fails unless the unit has failed
	}
	// This fails while the engine's folder is mounted in the anchor, which must not be deleted through.
	if err := direct.Unanchor(files); err != nil {
		return fmt.Errorf("%w\nRun `space down`, and then the command again", err)
	}
	link := filepath.Join(filepath.Dir(unitFile(files)), "multi-user.target.wants", Name(files))
	if err := errors.Join(os.RemoveAll(link), os.RemoveAll(unitFile(files)), os.RemoveAll(files.ServiceDir())); err != nil {
		return err
	}
	if services := filepath.Dir(files.ServiceDir()); os.Remove(services) == nil { // unless another home has one
		_ = os.Remove(filepath.Dir(services))
	}
	if !SystemdRuns() {
		return nil
	}
	return systemctl(ctx, "daemon-reload")
}

func systemctl(ctx context.Context, args ...string) error {
	if out, err := exec.CommandContext(ctx, "systemctl", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("`systemctl %s` failed (%w): %s", strings.Join(args, " "), err, bytes.TrimSpace(out))
	}
	return nil
}
