package worker

import (
	"context"
	"io"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/process"
	"example.com/space/engine/internal/worker/sandbox"
	"example.com/space/engine/internal/workerapi"
)

// processAPI implements workerapi.Processes. It takes no sandbox's lock.
type processAPI struct{ *registry }

func (a processAPI) CreateProcess(ctx context.Context, ref workerapi.ProcessRef, command engine.CreateCommand) (engine.Process, error) {
	if _, err := engine.ParseProcessID(string(ref.Process)); err != nil { // the id becomes a folder's name
		return engine.Process{}, err
	}
	s, err := a.find(ref.Sandbox)
	if err != nil {
		return engine.Process{}, err
	}
	return s.CreateProcess(ctx, ref.Process, command)
}

func (a processAPI) Attach(ctx context.Context, request workerapi.AttachRequest) (workerapi.Output, error) {
	s, p, err := a.findProcess(ctx, request.ProcessRef)
	if err != nil {
		return nil, err
	}
	return s.Attach(ctx, p, request)
}

func (a processAPI) Signal(ctx context.Context, ref workerapi.ProcessRef, signal engine.Signal) error {
	s, p, err := a.findProcess(ctx, ref)
	if err != nil {
		return err
	}
	return s.Signal(ctx, p, signal)
}

func (a processAPI) DetachOwner(ctx context.Context, ref workerapi.ProcessRef) error {
	_, p, err := a.findProcess(ctx, ref)
	if err != nil {
		return err
	}
	return p.Release()
}

func (a processAPI) Process(ctx context.Context, ref workerapi.ProcessRef) (engine.Process, error) {
	_, p, err := a.findProcess(ctx, ref)
	if err != nil {
		return engine.Process{}, err
	}
	return p.Describe(), nil
}

func (a processAPI) Processes(_ context.Context, id engine.SandboxID) ([]engine.Process, error) {
	s, err := a.find(id)
	if err != nil {
		return nil, err
	}
	return s.Processes(), nil
}

func (a processAPI) DialGuest(ctx context.Context, id engine.SandboxID) (io.ReadWriteCloser, error) {
	s, err := a.find(id)
	if err != nil {
		return nil, err
	}
	return s.DialGuest(ctx)
}

func (a processAPI) findProcess(ctx context.Context, ref workerapi.ProcessRef) (*sandbox.Sandbox, *process.Process, error) {
	s, err := a.find(ref.Sandbox)
	if err != nil {
		return nil, nil, err
	}
	p, err := s.Process(ctx, ref.Process)
	return s, p, err
}
