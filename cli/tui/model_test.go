package tui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"pgregory.net/rapid"

	"example.com/space/cli/internal/ports"
	"example.com/space/cli/tui/internal/state"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/cli/tui/internal/ui/uitest"
	"example.com/space/cluster"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// hostWithoutKVM can only be examined.
type hostWithoutKVM struct{ Host }

func (hostWithoutKVM) Local() bool { return true }

func (hostWithoutKVM) EngineLog(context.Context, io.Writer) error { return errors.ErrUnsupported }

func (hostWithoutKVM) Unapplied(_ context.Context, _ *client.Client, of engine.Sandbox) string {
	return of.Annotations["loss"]
}

func (hostWithoutKVM) Describe(of engine.Sandbox) (string, []ports.Mapping) {
	return of.Annotations["folder"], nil
}

func (hostWithoutKVM) Examine(context.Context) (cluster.Report, error) {
	return cluster.Report{OK: true, Checks: []cluster.Check{
		{Name: "architecture", OK: true, Detail: "x86_64"},
		{Name: "kvm", Detail: "/dev/kvm is missing, so " + engine.EmulationWarning, Fix: "turn on nested virtualization"},
	}}, nil
}

func id(n int) engine.SandboxID {
	return engine.SandboxID(fmt.Sprintf("sbx_01900000-0000-7000-8000-%012d", n))
}

func sandbox(n int, name string, state engine.SandboxState) *engine.Sandbox {
	s := &engine.Sandbox{
		ID: id(n), State: state, Template: new("base"), Resources: engine.Resources{VCPU: 2, MemoryMiB: 1024, DiskMiB: 10240},
		CreatedAt: uitest.Now.Add(time.Duration(n)*time.Minute - 17*time.Hour),
	}
	if name != "" {
		s.Name = &name
	}
	return s
}

func family() []*engine.Sandbox {
	all := []*engine.Sandbox{
		sandbox(1, "dev", engine.StateRunning), sandbox(2, "数据-分析", engine.StateSuspended), sandbox(3, "try-a", engine.StateRunning),
		sandbox(4, "", engine.StatePaused), sandbox(5, "deeper", engine.StateCreating), sandbox(6, "\x1b]0;title\a\x1b[2J", engine.StateFailed),
	}
	all[2].Parent, all[3].Parent, all[4].Parent = id(1), id(1), id(3)
	all[0].Metadata = engine.Metadata{"team": engine.StringValue("search")}
	return all
}

func offlineModel(t testing.TB) *model {
	m := newModel(t.Context(), nil, hostWithoutKVM{})
	m.env.Now = func() time.Time { return uitest.Now }
	m.Update(tea.WindowSizeMsg{Width: 200, Height: 60})
	return m
}

func samples(sandboxes []*engine.Sandbox, step int) engine.Change {
	change := engine.Change{Type: engine.ChangeStats}
	for i, s := range sandboxes {
		if s.State == engine.StateRunning {
			cpu := math.Round(90 + 80*math.Sin(float64(step+7*i)/5))
			change.Stats = append(change.Stats, engine.SandboxStats{ID: s.ID, CPUPercent: cpu, MemoryBytes: int64(40+step+i) << 20, Processes: 1})
		}
	}
	return change
}

func onlineModel(t testing.TB, sandboxes ...*engine.Sandbox) *model {
	m := offlineModel(t)
	w := m.env.State
	w.Apply(engine.Change{Status: &engine.Status{
		Mode: engine.ModeDirect, Runtime: engine.Runtime{VMM: engine.VMMQEMU, VMMVersion: "10.0.2", Emulated: true},
		Nodes: []engine.Node{{Ready: true, Capacity: engine.Capacity{CPUs: 8, MemoryMiB: 30 << 10, FreeMemoryMiB: 21000, FreeDiskMiB: 200 << 10}}},
		Pools: []engine.Pool{{Template: "base", Size: 2, Ready: 2}},
	}})
	w.Apply(engine.Change{Snapshot: &engine.Snapshot{
		ID: "snap_1", Name: new("clean"), State: engine.SnapshotReady, SandboxID: id(1), Bytes: 12 << 20, CreatedAt: uitest.Now.Add(-time.Hour),
	}})
	for _, s := range sandboxes {
		w.Apply(engine.Change{Sandbox: s})
	}
	for step := range state.HistoryLength + 10 {
		w.Apply(samples(sandboxes, step))
	}
	w.Apply(engine.Change{Type: engine.ChangeSynced})
	m.Update(wakeMsg{})
	return m
}

// typeKeys takes \r for enter, \t for tab and \x1b for escape.
func (m *model) typeKeys(keys string) {
	for _, r := range keys {
		if r <= ' ' {
			m.Update(tea.KeyMsg{Type: map[rune]tea.KeyType{'\r': tea.KeyEnter, '\t': tea.KeyTab, '\x1b': tea.KeyEsc, ' ': tea.KeySpace}[r]})
		} else {
			m.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}})
		}
	}
}

func (m *model) text(t testing.TB, width, height int) string {
	t.Helper()
	m.Update(tea.WindowSizeMsg{Width: width, Height: height})
	lines := strings.Split(m.View(), "\n")
	if len(lines) != height {
		t.Fatalf("%d lines in a terminal of %dx%d", len(lines), width, height)
	}
	return uitest.Text(t, lines, width)
}

func (m *model) golden(t *testing.T, name string) {
	uitest.Golden(t, name, func(width, height int) string { return m.text(t, width, height) })
}

func TestGolden(t *testing.T) {
	for name, keys := range map[string]string{
		"sandboxes": "", "detail": "i", "help": "?", "create": "napi\t\t\t512\r", "delete": "  d", "rollback": "b", "filter": "ooo/run",
	} {
		m := onlineModel(t, family()...)
		m.typeKeys(keys)
		m.golden(t, name)
	}
	onlineModel(t).golden(t, "empty")

	m := onlineModel(t, family()...)
	m.env.State.Lost = errors.New("connection refused")
	m.Update(wakeMsg{})
	m.env.Fail("suspend dev", errors.New("the engine cannot be reached: connection refused. Start it with `space up`, and try again"))
	m.golden(t, "away")

	m = offlineModel(t)
	m.env.State.Lost = errors.New("connection refused")
	m.stage.Screen.Refresh()
	<-m.loop.wake
	m.Update(wakeMsg{})
	m.golden(t, "offline")
}

func TestAFailureStaysUntilDismissedAndKeepsTheSelection(t *testing.T) {
	m := onlineModel(t, family()...)
	m.env.Fail("pause dev", errors.New("no room"))
	m.env.Notify("Woke another.")
	if m.typeKeys("j"); !strings.Contains(m.text(t, 80, 24), "Cannot pause dev: no room") {
		t.Error("moving hid the failure")
	}
	if m.typeKeys("\x1b"); strings.Contains(m.text(t, 80, 24), "no room") || m.env.SelectedID != id(3) {
		t.Errorf("with %s selected:\n%s", m.env.SelectedID, m.text(t, 80, 24))
	}
}

func TestAQuestionSaysWhatAWorkspaceWouldLoseBeforeItTakesAYes(t *testing.T) {
	for keys, want := range map[string]string{
		"d": "dev has 2 changed files.", "b\r": "dev has 2 changed files.", "  d": "not applied: dev, try-a.", "Gd": "y delete",
	} {
		all := family()
		for _, s := range all {
			s.Annotations = engine.Annotations{"workspace": `{"id":"` + strings.Repeat("A", 26) + `"}`}
		}
		all[0].Annotations["loss"], all[2].Annotations["loss"] = "dev has 2 changed files.", "try-a has a stash."
		m := onlineModel(t, all...)
		m.typeKeys(keys + "y")
		if shown := m.text(t, 80, 24); !strings.Contains(shown, "Looking for work") {
			t.Fatalf("%q did not wait for the check:\n%s", keys, shown)
		}
		for strings.Contains(m.text(t, 80, 24), "Looking for work") {
			<-m.loop.wake
			m.Update(wakeMsg{})
		}
		if shown := m.text(t, 80, 24); !strings.Contains(shown, want) {
			t.Errorf("%q does not say %q:\n%s", keys, want, shown)
		}
	}
}

func TestTheSelectionStaysOnItsSandbox(t *testing.T) {
	m := onlineModel(t, family()...)
	m.typeKeys("jooo")
	m.env.State.Apply(engine.Change{Sandbox: family()[0], Removed: true})
	if m.stage.Screen.Refresh(); m.env.SelectedID != id(3) {
		t.Errorf("%s is selected", m.env.SelectedID)
	}
}

func TestAPasteIsNeverCommands(t *testing.T) {
	m := onlineModel(t, family()...)
	before := m.View()
	if _, cmd := m.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("d"), Paste: true}); cmd != nil || m.View() != before {
		t.Errorf("the paste acted:\n%s", m.View())
	}
}

func TestEveryFrameFillsItsTerminalWithText(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		all := family()
		all[0].Name, all[0].Template = new(rapid.String().Draw(r, "name")), new(rapid.String().Draw(r, "template"))
		m := onlineModel(t, all...)
		m.typeKeys(rapid.StringOfN(rapid.RuneFrom([]rune("jkGo i/?ndbfc界\x1b")), 0, 8, -1).Draw(r, "keys"))
		m.text(t, rapid.IntRange(1, 220).Draw(r, "width"), rapid.IntRange(1, 70).Draw(r, "height"))
	})
}

// BenchmarkFrame is the worst frame: a sample of each of 1,000 sandboxes arrives while they are sorted by CPU.
func BenchmarkFrame(b *testing.B) {
	var all []*engine.Sandbox
	for n := range 1000 {
		all = append(all, sandbox(n, fmt.Sprint("agent-", n), engine.StateRunning))
		if n%10 != 0 {
			all[n].Parent = id(n - n%10)
		}
	}
	m := onlineModel(b, all...)
	m.typeKeys("oooo")
	b.ReportAllocs()
	for step := 0; b.Loop(); step++ {
		m.env.State.Apply(samples(all, step))
		m.screens[ui.Sandboxes].Refresh()
		m.View()
	}
}
