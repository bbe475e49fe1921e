package steps

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"example.com/space/engine/internal/dockerfile"
	"example.com/space/engine/internal/image"
)

// stageRun builds one stage, on one goroutine. It closes its VM before it waits for another stage, which may need the
// VM's slot or its cache mounts.
type stageRun struct {
	*build
	index  int
	client Client
	// mountsKey names the image that has the stage's cache mounts.
	mountsKey key
	vm        *liveBuildVM

	// done closes once result is set.
	done   chan struct{}
	result layer
	// spare is the VM that the stage ended with, for a stage that starts from it.
	spare atomic.Pointer[liveBuildVM]
}

func (s *stageRun) buildStage(ctx context.Context) error {
	defer s.closeOwnVM()
	var files layer
	// A step that only changes the configuration counts as cached if the one before it does.
	cached := !s.request.NoCache
	for i, step := range s.stages[s.index].Steps {
		at, parent := position{s.index, i}, files
		if err := s.await(ctx, append(step.StageReads(), s.stages[s.index].Parent)); err != nil {
			return err
		}
		report := s.reporter(at)
		report.started()
		err := ctx.Err()
		if err == nil && i == 0 {
			files, cached, err = s.from(ctx, at, report)
		} else if err == nil && step.ChangesFiles() {
			files, cached, err = s.change(ctx, at, parent, report)
			files = files.after(parent)
		}
		if err != nil {
			failure := report.failure(err)
			if i > 0 && ctx.Err() == nil {
				failure.State = s.saveFailedState(ctx, at, parent)
			}
			return failure
		}
		report.finished(cached && !s.request.NoCache)
	}
	if slices.ContainsFunc(s.stages, func(other dockerfile.Stage) bool { return int(other.Parent) == s.index }) {
		s.spare.Store(s.vm)
		s.vm = nil
	}
	s.result = files
	close(s.done)
	return nil
}

func (b *build) isBuilt(stage dockerfile.StageIndex) bool {
	if stage == dockerfile.NoStage {
		return true
	}
	select {
	case <-b.runs[stage].done:
		return true
	default:
		return false
	}
}

func (s *stageRun) await(ctx context.Context, stages []dockerfile.StageIndex) error {
	for _, stage := range slices.DeleteFunc(stages, s.isBuilt) {
		s.closeOwnVM()
		select {
		case <-s.runs[stage].done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *stageRun) from(ctx context.Context, at position, report *reporter) (files layer, cached bool, err error) {
	stage := s.stages[at.stage]
	if stage.Parent != dockerfile.NoStage {
		s.vm = s.runs[stage.Parent].spare.Swap(nil)
		return s.runs[stage.Parent].result, true, nil
	}
	if stage.Base == "" {
		return s.emptyLayer(), true, nil
	}
	if release, isTemplate := s.Templates[stage.Base]; isTemplate {
		return templateLayer(release), true, nil
	}
	base := s.images[stage.Base]
	k := inputs{DiskMiB: s.Size.DiskMiB, Image: base.ID}.key()
	keys := keyPair{local: k, portable: k}
	unlock, err := s.making.Lock(ctx, k)
	if err != nil {
		return files, false, err
	}
	defer unlock()
	if files, hit := s.lookUp(ctx, keys, layer{}, true); hit {
		return files.after(layer{}), true, nil
	}
	if err := s.needVM(ctx, at, s.emptyLayer()); err != nil {
		return files, false, err
	}
	for _, imageLayer := range base.Layers {
		if err := s.applyLayer(ctx, imageLayer, report); err != nil {
			return files, false, err
		}
	}
	// An image always unpacks to the same files, so the steps after it stay cached when it is unpacked again.
	files, err = s.checkpoint(ctx, keys, LayerID(k), layer{})
	return files.after(layer{}), false, err
}

func (s *stageRun) applyLayer(ctx context.Context, imageLayer image.Layer, report *reporter) error {
	content, err := imageLayer.Open(ctx, report.transfer)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := s.vm.ApplyLayer(ctx, content); err != nil {
		return fmt.Errorf("unpack the layer %s: %w", imageLayer.Name, err)
	}
	return nil
}

// change runs a RUN, COPY, ADD or WORKDIR, unless its result is cached.
func (s *stageRun) change(ctx context.Context, at position, parent layer, report *reporter) (files layer, cached bool, err error) {
	step := s.step(at)
	// A URL without a checksum must be fetched first, since its content is part of the cache key.
	downloads := map[*dockerfile.Download]download{}
	fetched, err := s.downloadAll(ctx, step, false, downloads, report)
	if err != nil {
		return files, false, err
	}
	keys, keysIfRefused := s.keysAt(at, parent, fetched, nil), s.keysAt(at, parent, fetched, &s.Policy)
	unlock, err := s.making.LockOr(ctx, keys.local, s.closeOwnVM)
	if err != nil {
		return files, false, err
	}
	defer unlock()
	isProbe := step.Run != nil && step.Run.Probe
	forced := isProbe || s.request.NoCache || s.request.NoCacheFrom > 0 && step.Line >= s.request.NoCacheFrom
	for _, keys := range []keyPair{keysIfRefused, keys} {
		if files, hit := s.lookUp(ctx, keys, parent, !forced); hit {
			return files, true, nil
		}
	}
	if _, err := s.downloadAll(ctx, step, true, downloads, report); err != nil {
		return files, false, err
	}
	if err := s.needVM(ctx, at, parent); err != nil {
		return files, false, err
	}
	if err := s.execute(ctx, step, downloads, report); err != nil {
		return files, false, err
	}
	if isProbe {
		files = parent
		files.id = LayerID(inputs{Parent: LayerID(keys.local), Answer: report.lastOutput()}.key())
		s.vm.holds = files.id
		return files, false, nil
	}
	if report.refused.Load() {
		keys = keysIfRefused
	}
	files, err = s.checkpoint(ctx, keys, newLayerID(), parent)
	return files, false, err
}

func (s *stageRun) checkpoint(ctx context.Context, keys keyPair, id LayerID, parent layer) (layer, error) {
	files := layer{id: id, path: s.cache.scratchPath()}
	if err := s.vm.Checkpoint(ctx, files.path); err != nil {
		return layer{}, fmt.Errorf("save the step's result: %w", err)
	}
	s.vm.holds = id
	s.remember(keys, files, parent)
	s.cache.put(keys.local, files)
	return files, nil
}
