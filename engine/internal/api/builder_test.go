package api_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing/iotest"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// memoryBuilder keeps the builder's contract and runs nothing: a test ends each build itself.
type memoryBuilder struct {
	workerapi.Builder // shells and caches need a real worker
	mu                sync.Mutex
	state             builderState
}

type builderState struct {
	builds   map[engine.BuildID]memoryBuild
	canceled []engine.BuildID
	pruned   workerapi.PruneSpec
	// cut makes an export fail midway.
	cut bool
}

type memoryBuild struct {
	spec     workerapi.BuildSpec
	uploaded string
	start    *engine.StartBuild
}

func (w *memoryWorker) Builds() workerapi.Builder { return w.builder }

func (b *memoryBuilder) edit(change func(*builderState)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.state)
}

func (b *memoryBuilder) snapshot() (state builderState) {
	b.edit(func(s *builderState) { state = *s; state.builds = maps.Clone(s.builds) })
	return state
}

func (b *memoryBuilder) unfinished() []engine.BuildID {
	return slices.Collect(maps.Keys(b.snapshot().builds))
}

func (b *memoryBuilder) change(id engine.BuildID, change func(*memoryBuild)) (err error) {
	b.edit(func(s *builderState) {
		build, known := s.builds[id]
		if !known {
			err = engine.Errorf(engine.CodeNotFound, "no such build")
			return
		}
		change(&build)
		s.builds[id] = build
	})
	return err
}

func (b *memoryBuilder) CreateBuild(_ context.Context, spec workerapi.BuildSpec) error {
	b.edit(func(s *builderState) { s.builds[spec.ID] = memoryBuild{spec: spec} })
	return nil
}

func (b *memoryBuilder) Upload(_ context.Context, target workerapi.UploadTarget, content io.Reader) (engine.MissingContent, error) {
	size, err := io.Copy(io.Discard, content)
	if err == nil {
		err = b.change(target.Build, func(build *memoryBuild) { build.uploaded += fmt.Sprintf("%s:%d ", target.Kind, size) })
	}
	return engine.MissingContent{}, err
}

func (b *memoryBuilder) StartBuild(_ context.Context, id engine.BuildID, start engine.StartBuild) error {
	return b.change(id, func(build *memoryBuild) { build.start = &start })
}

func (b *memoryBuilder) CancelBuild(_ context.Context, id engine.BuildID) error {
	b.edit(func(s *builderState) { s.canceled = append(s.canceled, id); delete(s.builds, id) })
	return nil
}

func (b *memoryBuilder) BuildLog(_ context.Context, id engine.BuildID, _ bool) (io.ReadCloser, error) {
	const log = `{"seq":1,"type":"notice","text":"first"}` + "\n" + `{"seq":2,"type":"output","text":"two\n\nevent: lines"}` + "\n"
	return io.NopCloser(strings.NewReader(log)), b.change(id, func(*memoryBuild) {})
}

func (b *memoryBuilder) Export(_ context.Context, release workerapi.Release) (io.ReadCloser, error) {
	var files io.Reader = strings.NewReader("tar of " + string(release.Digest))
	if b.snapshot().cut {
		files = io.MultiReader(files, iotest.ErrReader(io.ErrClosedPipe))
	}
	return io.NopCloser(files), nil
}

func (b *memoryBuilder) Prune(_ context.Context, spec workerapi.PruneSpec) (int64, error) {
	b.edit(func(s *builderState) { s.pruned = spec })
	return 1000, nil
}
