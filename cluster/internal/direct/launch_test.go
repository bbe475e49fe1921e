package direct

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/space/cluster/internal/home"
)

// homeWith returns a home whose spaced is a shell script.
func homeWith(t *testing.T, script string) home.Home {
	t.Helper()
	files := home.Home{Dir: filepath.Join(t.TempDir(), "my home")}
	err := errors.Join(
		os.MkdirAll(filepath.Dir(files.Spaced()), 0o755),
		os.WriteFile(files.SettingsFile(), []byte(`{"vmm":"qemu","emulated":true}`), 0o644),
		os.WriteFile(files.EngineLog(), []byte("from an earlier run\n"), 0o644),
	)
	if err = errors.Join(err, os.WriteFile(files.Spaced(), []byte("#!/bin/sh\n"+script+"\n"), 0o755)); err != nil {
		t.Fatal(err)
	}
	return files
}

func TestAnEngineThatCannotStartShowsWhy(t *testing.T) {
	_, err := launch(t.Context(), homeWith(t, "echo no loop device is free >&2; exit 1"), home.Record{})
	if err == nil || !strings.Contains(err.Error(), "no loop device is free") || strings.Contains(err.Error(), "earlier run") {
		t.Errorf("got %v", err)
	}
}

func TestTheEngineIsDetachedAndKeepsItsPorts(t *testing.T) {
	t.Setenv("SPACE_API_TOKEN", "private")
	t.Setenv("https_proxy", "http://proxy.test")
	leaked, err := unix.Open(os.DevNull, unix.O_RDONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Close(leaked) }()
	files := homeWith(t, fmt.Sprintf(`echo "$*"; pwd; env; [ -e /dev/fd/%d ] && echo leaked
		echo "{\"pid\": $$}" >"$3/endpoints.json"; exec sleep 600`, leaked))
	endpoints, err := launch(t.Context(), files, home.Record{APIURL: "http://127.0.0.1:4001", DataPlaneURL: "http://127.0.0.1:4002"})
	if err != nil {
		t.Fatal(err)
	}
	running, err := openProcess(endpoints.PID)
	if err != nil {
		t.Fatal(err)
	}
	defer running.close()
	if session, _ := unix.Getsid(endpoints.PID); session != endpoints.PID {
		t.Errorf("process %d is in session %d", endpoints.PID, session)
	}
	if err := running.terminate(t.Context()); err != nil || !running.exited() {
		t.Errorf("terminate: %v", err)
	}
	log, _ := os.ReadFile(files.EngineLog())
	lines := strings.Split(string(log), "\n")
	if !strings.HasSuffix(lines[1], "--emulated --api-addr 127.0.0.1:4001 --data-plane-addr 127.0.0.1:4002") || lines[2] != "/" ||
		!slices.Contains(lines, "https_proxy=http://proxy.test") || slices.Contains(lines, "SPACE_API_TOKEN=private") ||
		slices.Contains(lines, "leaked") {
		t.Errorf("the log:\n%s", log)
	}
}
