// Package uitest drives a screen without a terminal, and compares what it draws with golden files.
package uitest

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"example.com/space/cli/tui/internal/state"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// Now is the time in every test.
var Now = time.Date(2026, time.March, 14, 15, 9, 26, 0, time.UTC)

// Rig is the loop of one screen. A test that calls an engine sets Env.Client.
type Rig struct {
	Env   *ui.Env
	Stage *ui.Stage
	// Programs are those that were given the terminal. They are not run.
	Programs []ui.Program

	t      testing.TB
	mu     sync.Mutex
	posted []func()
}

// New returns a rig that is online, with the changes applied.
func New(t testing.TB, changes ...engine.Change) *Rig {
	r := &Rig{t: t}
	r.Env = &ui.Env{Loop: r, Context: t.Context(), State: state.New(), Now: func() time.Time { return Now }}
	r.Stage = &ui.Stage{Env: r.Env, Back: func() {}, Quit: func() {}}
	r.Apply(append(changes, engine.Change{Type: engine.ChangeSynced})...)
	return r
}

// Show puts a screen in front.
func (r *Rig) Show(screen ui.Screen, target ui.Target) {
	r.Stage.Screen = screen
	screen.Show(r.t.Context(), target)
	screen.Refresh()
}

// Apply applies changes to the state.
func (r *Rig) Apply(changes ...engine.Change) {
	for _, change := range changes {
		r.Env.State.Apply(change)
	}
	if r.Stage.Screen != nil {
		r.Stage.Screen.Refresh()
	}
}

// Post implements ui.Loop. Await runs what was posted.
func (r *Rig) Post(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.posted = append(r.posted, f)
}

// Repaint implements ui.Loop.
func (r *Rig) Repaint() {}

// Exec implements ui.Loop.
func (r *Rig) Exec(program ui.Program, _ func(error)) { r.Programs = append(r.Programs, program) }

// Press presses keys by name, with a frame before each.
func (r *Rig) Press(names ...string) {
	for _, name := range names {
		key := ui.Key{Name: name}
		if name == "space" {
			key.Text = " "
		} else if utf8.RuneCountInString(name) == 1 {
			key.Text = name
		}
		r.Text(80, 24)
		r.Stage.Press(key)
	}
}

// Type pastes text.
func (r *Rig) Type(text string) { r.Stage.Press(ui.Key{Name: "paste", Text: text}) }

// Await runs what is posted until the screen shows a text at 200x60.
func (r *Rig) Await(text string) {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(2 * time.Millisecond) {
		r.mu.Lock()
		posted := r.posted
		r.posted = nil
		r.mu.Unlock()
		for _, f := range posted {
			f()
		}
		if shown := r.Text(200, 60); strings.Contains(shown, text) {
			return
		} else if time.Now().After(deadline) {
			r.t.Fatalf("the screen never showed %q:\n%s", text, shown)
		}
	}
}

// Text is what the screen shows in a terminal of a size, less the header's lines, without styles.
func (r *Rig) Text(width, height int) string {
	r.t.Helper()
	const header = 3
	return Text(r.t, r.Stage.View(width, height-header), width)
}

// Golden compares the screen at 80x24 and 200x60 with testdata/NAME-SIZE.golden. The flag -update rewrites them.
func (r *Rig) Golden(name string) {
	r.t.Helper()
	Golden(r.t, name, r.Text)
}

// Text takes the styles off lines. It fails the test if one has another width, or any other control sequence.
func Text(t testing.TB, lines []string, width int) string {
	t.Helper()
	var text strings.Builder
	for _, line := range lines {
		bare := styles.ReplaceAllString(line, "")
		if ansi.StringWidth(bare) != width || strings.ContainsFunc(bare, unicode.IsControl) {
			t.Fatalf("a line is not plain text of %d cells: %q", width, line)
		}
		text.WriteString(strings.TrimRight(bare, " ") + "\n")
	}
	return text.String()
}

var styles = regexp.MustCompile("\x1b\\[[0-9;:]*m")

// Golden is Rig.Golden for anything that draws.
func Golden(t testing.TB, name string, draw func(width, height int) string) {
	t.Helper()
	for _, size := range [][2]int{{80, 24}, {200, 60}} {
		got := draw(size[0], size[1])
		path := filepath.Join("testdata", fmt.Sprintf("%s-%dx%d.golden", name, size[0], size[1]))
		if *update {
			if err := errors.Join(os.MkdirAll("testdata", 0o755), os.WriteFile(path, []byte(got), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(path); err != nil || string(want) != got {
			t.Errorf("%s differs (%v); if that is meant, run the test with -update\ngot:\n%s\nwant:\n%s", path, err, got, want)
		}
	}
}
