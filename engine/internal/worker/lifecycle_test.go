package worker

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// workerWithoutVMs has folders, and nothing to start a machine with.
func workerWithoutVMs(t *testing.T) *Worker {
	w := &Worker{log: slog.New(slog.DiscardHandler), layout: layout{dataDir: t.TempDir()}, sandboxes: map[engine.SandboxID]*sandbox{}}
	must(t, w.layout.makeDirs())
	t.Cleanup(w.chores.Wait)
	return w
}

func TestDiscardingSparesTheFilesOfARepeatedCreate(t *testing.T) {
	w, id := workerWithoutVMs(t), engine.NewSandboxID()
	must(t, os.Remove(w.layout.trash()), os.WriteFile(w.layout.trash(), nil, 0o600)) // so that the rename is refused
	must(t, os.Mkdir(w.layout.sandbox(id), 0o700))
	w.discard(id)
	disk := filepath.Join(w.layout.sandbox(id), sandboxDiskFile)
	must(t, os.Mkdir(w.layout.sandbox(id), 0o700), os.WriteFile(disk, nil, 0o600))
	w.chores.Wait()
	_, err := os.Stat(disk)
	must(t, err)
}

func TestALateStartMakesNothing(t *testing.T) {
	w, spec := workerWithoutVMs(t), workerapi.SandboxSpec{ID: engine.NewSandboxID(), Generation: 1, Create: true}
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := w.Start(canceled, spec); !errors.Is(err, context.Canceled) || len(w.all()) > 0 {
		t.Errorf("a canceled start gave %v, and left %d sandboxes", err, len(w.all()))
	}
	w.closing.Store(true)
	if err := w.Start(t.Context(), spec); engine.CodeOf(err) != engine.CodeServiceUnavailable || len(w.all()) > 0 {
		t.Errorf("a start on a closing worker gave %v, and left %d sandboxes", err, len(w.all()))
	}
}

func TestAFailedCreateEndsItsConsole(t *testing.T) {
	w := workerWithoutVMs(t)
	s, err := w.acquire(t.Context(), engine.NewSandboxID(), true)
	must(t, err)
	console, err := w.Console(t.Context(), s.id, true)
	must(t, err)
	w.forget(s)
	_, err = io.ReadAll(console)
	must(t, err, console.Close())
}
