package build

import (
	"context"
	"errors"
	"io"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/buildvm"
	"example.com/space/engine/internal/workerapi"
)

// Export implements workerapi.Builder. A build VM reads the image, since the host never parses a guest's filesystem.
func (s *Service) Export(ctx context.Context, release workerapi.Release) (io.ReadCloser, error) {
	size := engine.Resources{VCPU: 1, MemoryMiB: 512, DiskMiB: int((release.Manifest.Rootfs.ImageSize + 1<<20 - 1) >> 20)}
	if err := s.config.Admit(size); err != nil {
		return nil, err
	}
	s.mu.Lock()
	if s.ctx.Err() != nil {
		s.mu.Unlock()
		return nil, context.Cause(s.ctx)
	}
	s.running.Add(1)
	s.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	unwatch := context.AfterFunc(s.ctx, cancel)
	leave := func() { unwatch(); cancel(); s.running.Done() }

	f, files, err := s.openExport(ctx, release, size)
	if err != nil {
		leave()
		return nil, err
	}
	end := sync.OnceValue(func() error {
		defer leave()
		return errors.Join(files.Close(), f.Close())
	})
	context.AfterFunc(ctx, func() { _ = end() }) // Close reports it
	return exported{Reader: files, close: end}, nil
}

func (s *Service) openExport(
	ctx context.Context, release workerapi.Release, size engine.Resources,
) (*buildvm.BuildVM, io.ReadCloser, error) {
	image, err := s.config.BootSnapshots.Image(ctx, release)
	if err != nil {
		return nil, nil, err
	}
	f, err := buildvm.Start(ctx, s.config.BuildVM, buildvm.Spec{Resources: size, Stage: image, FilesOnly: true})
	if err != nil {
		return nil, nil, err
	}
	files, err := f.Export(ctx)
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return f, files, nil
}

type exported struct {
	io.Reader
	close func() error
}

func (e exported) Close() error { return e.close() }
