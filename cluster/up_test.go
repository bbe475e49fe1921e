package cluster

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/space/cluster/internal/home"
	"example.com/space/engine"
)

type silence struct{}

func (silence) Start(string)  {}
func (silence) Detail(string) {}
func (silence) Done(string)   {}
func (silence) Note(string)   {}

func newHome(t *testing.T) Home {
	t.Helper()
	t.Setenv("SPACE_HOME", filepath.Join(t.TempDir(), "a home"))
	t.Setenv("SPACE_CACHE", t.TempDir())
	t.Setenv("PATH", t.TempDir()) // no Docker
	h, err := DefaultHome()
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestAHomeThatWasNeverUp(t *testing.T) {
	h := newHome(t)
	if _, err := h.Connection(); !errors.Is(err, ErrNotUp) {
		t.Errorf("Connection: %v", err)
	}
	if err := h.EngineLogs(t.Context(), false, -1, io.Discard); !errors.Is(err, ErrNotUp) {
		t.Errorf("EngineLogs: %v", err)
	}
	if err := h.Down(t.Context(), true, Operator{}); !errors.Is(err, ErrNoHome) {
		t.Errorf("Down: %v", err)
	}
}

func TestARefusedUpLeavesNothing(t *testing.T) {
	h, kernel := newHome(t), "/no/such/kernel"
	for says, options := range map[string]UpOptions{kernel: {VMM: engine.VMMQEMU, Kernel: &kernel}, "kind mode": {Mode: engine.ModeKind}} {
		if err := h.Up(t.Context(), options, Operator{Progress: silence{}}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("want an error about %s, got %v", says, err)
		}
	}
	t.Setenv("SPACE_CACHE", filepath.Join(h.Dir(), "cache"))
	if err := h.Up(t.Context(), UpOptions{}, Operator{}); err == nil || !strings.Contains(err.Error(), "SPACE_CACHE") {
		t.Errorf("a cache inside the home: %v", err)
	}
	if _, err := os.Stat(h.Dir()); err == nil {
		t.Error("the home was made")
	}
}

func TestDownAfterARebootNeedsNoRootAndPurgeAsks(t *testing.T) {
	h := newHome(t)
	record := home.Record{Mode: engine.ModeDirect, Token: "token", APIURL: "http://127.0.0.1:1", StartedInBoot: "an earlier boot"}
	if err := errors.Join(os.Mkdir(h.Dir(), 0o700), h.files.Save(record)); err != nil {
		t.Fatal(err)
	}
	answer := errors.New("no")
	operator := Operator{Progress: silence{}, Confirm: func(context.Context, string) error { return answer }}
	if err := h.Down(t.Context(), false, operator); err != nil {
		t.Fatal(err)
	}
	if _, err := h.Connection(); !errors.Is(err, ErrNotUp) {
		t.Errorf("Connection: %v", err)
	}
	if err := h.Down(t.Context(), true, operator); !errors.Is(err, answer) {
		t.Fatalf("a declined purge: %v", err)
	}
	answer = nil
	if err := h.Down(t.Context(), true, operator); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(h.Dir()); err == nil {
		t.Error("the home is still there")
	}
}

func TestAUsedHomeKeepsItsMode(t *testing.T) {
	h := newHome(t)
	used := func(mode engine.Mode) home.Record { return home.Record{Mode: mode, APIURL: "http://127.0.0.1:1"} }
	for _, test := range []struct {
		record        home.Record
		options       UpOptions
		want, refusal string
	}{
		{home.Record{}, UpOptions{}, "direct mode, because neither Docker nor Podman is installed", ""},
		{home.Record{}, UpOptions{Workers: 2}, "kind mode", ""},
		{home.Record{}, UpOptions{Mode: engine.ModeDirect, Workers: 2}, "", "are for kind mode"},
		{home.Record{Mode: engine.ModeKind}, UpOptions{Mode: engine.ModeDirect}, "direct mode", ""},
		{used(engine.ModeKind), UpOptions{Mode: ModeAuto}, "kind mode", ""},
		{used(engine.ModeKind), UpOptions{Mode: engine.ModeDirect}, "", "space down --purge"},
		{used(engine.ModeDirect), UpOptions{Workers: 2}, "", "space down --purge"},
	} {
		chosen, err := h.chooseMode(t.Context(), test.record, test.options)
		if err == nil && chosen.String() != test.want || err != nil &&
			(test.refusal == "" || !strings.Contains(err.Error(), test.refusal)) {
			t.Errorf("%+v: got %v, %v", test, chosen, err)
		}
	}
}
