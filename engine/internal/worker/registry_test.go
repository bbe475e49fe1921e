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
	"example.com/space/engine/internal/worker/sandbox"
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
	l := layout{dataDir: t.TempDir()}
	deps := &sandbox.Deps{Dir: l.sandboxes(), TrashDir: l.trash(), Log: slog.New(slog.DiscardHandler)}
	w := &Worker{registry: newRegistry(deps), layout: l}
	w.sandboxAPI = sandboxAPI{registry: w.registry}
	must(t, w.layout.makeDirs())
	t.Cleanup(w.deps.Background.Wait)
	return w
}

func TestDiscardingSparesTheFilesOfARepeatedCreate(t *testing.T) {
	w, id := workerWithoutVMs(t), engine.NewSandboxID()
	must(t, os.Remove(w.layout.trash()), os.WriteFile(w.layout.trash(), nil, 0o600)) // so that the rename is refused
	dir := filepath.Join(w.layout.sandboxes(), string(id))
	must(t, os.Mkdir(dir, 0o700), w.deps.Discard(dir))
	disk := filepath.Join(dir, "disk")
	must(t, os.Mkdir(dir, 0o700), os.WriteFile(disk, nil, 0o600))
	w.deps.Background.Wait()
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
	w.deps.Closing.Store(true)
	if err := w.Start(t.Context(), spec); engine.CodeOf(err) != engine.CodeServiceUnavailable || len(w.all()) > 0 {
		t.Errorf("a start on a closing worker gave %v, and left %d sandboxes", err, len(w.all()))
	}
}

func TestAFailedCreateEndsItsConsole(t *testing.T) {
	w := workerWithoutVMs(t)
	l, err := w.lock(t.Context(), engine.NewSandboxID(), true)
	must(t, err)
	console, err := w.Console(t.Context(), l.ID, true)
	must(t, err)
	l.Evict()
	_, err = io.ReadAll(console)
	must(t, err, console.Close())
}
