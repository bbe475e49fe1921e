package workerrpc

import (
	"bufio"
	"context"
	"io"
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/mtls"
	"example.com/space/engine/internal/workerapi"
)

// Workers makes clients of workers, which share their connections.
type Workers struct{ transport *http.Transport }

// NewWorkers calls workers as identity.
func NewWorkers(identity mtls.Identity) Workers {
	return Workers{transport: newTransport(identity.Calling(mtls.Worker))}
}

// At returns the client of the worker that last reported that address.
func (w Workers) At(id engine.WorkerID, address string) Worker {
	return Worker{peer{transport: w.transport, address: address, name: "worker " + string(id), worker: id}}
}

// Worker implements workerapi.Worker, whose comments describe its methods, for a worker in another process.
type Worker struct{ peer peer }

var _ workerapi.Worker = Worker{}

// Halt makes the worker sync and stop its sandboxes, and take no more calls.
func (w Worker) Halt(ctx context.Context, request engine.Shutdown) error {
	return haltMethod.do(ctx, w.peer, request)
}

func (w Worker) Start(ctx context.Context, spec workerapi.SandboxSpec) error {
	return startMethod.do(ctx, w.peer, spec)
}

func (w Worker) Stop(ctx context.Context, id engine.SandboxID) error {
	return stopMethod.do(ctx, w.peer, id)
}

func (w Worker) Delete(ctx context.Context, id engine.SandboxID) error {
	return deleteMethod.do(ctx, w.peer, id)
}

func (w Worker) Inspect(ctx context.Context, id engine.SandboxID) (workerapi.SandboxReport, error) {
	return inspectMethod.call(ctx, w.peer, id)
}

func (w Worker) SetPools(ctx context.Context, pools []workerapi.PoolSpec) error {
	return setPoolsMethod.do(ctx, w.peer, pools)
}

func (w Worker) CreateProcess(ctx context.Context, ref workerapi.ProcessRef, command engine.CreateCommand) (engine.Process, error) {
	return createProcessMethod.call(ctx, w.peer, createProcessRequest{ProcessRef: ref, Command: command})
}

func (w Worker) Processes(ctx context.Context, id engine.SandboxID) ([]engine.Process, error) {
	return processesMethod.call(ctx, w.peer, id)
}

func (w Worker) Process(ctx context.Context, ref workerapi.ProcessRef) (engine.Process, error) {
	return processMethod.call(ctx, w.peer, ref)
}

func (w Worker) Signal(ctx context.Context, ref workerapi.ProcessRef, signal engine.Signal) error {
	return signalMethod.do(ctx, w.peer, signalRequest{ProcessRef: ref, Signal: signal})
}

func (w Worker) DetachOwner(ctx context.Context, ref workerapi.ProcessRef) error {
	return releaseMethod.do(ctx, w.peer, ref)
}

func (w Worker) Attach(ctx context.Context, request workerapi.AttachRequest) (workerapi.Output, error) {
	body, err := attachStream.open(ctx, w.peer, request, nil)
	if err != nil {
		return nil, err
	}
	return eventDecoder{Closer: body, records: bufio.NewReader(body)}, nil
}

func (w Worker) Console(ctx context.Context, id engine.SandboxID, follow bool) (io.ReadCloser, error) {
	return consoleStream.open(ctx, w.peer, logRequest{Sandbox: id, Follow: follow}, nil)
}

func (w Worker) Configure(ctx context.Context, egress workerapi.Egress) error {
	return configureMethod.do(ctx, w.peer, egress)
}

func (w Worker) SetNetwork(ctx context.Context, id engine.SandboxID, network workerapi.Network) error {
	return setNetworkMethod.do(ctx, w.peer, setNetworkRequest{Sandbox: id, Network: network})
}

func (w Worker) Update(ctx context.Context, update workerapi.LiveUpdate) error {
	return updateMethod.do(ctx, w.peer, update)
}

func (w Worker) NetworkLog(ctx context.Context, id engine.SandboxID, follow bool) (io.ReadCloser, error) {
	return networkLogStream.open(ctx, w.peer, logRequest{Sandbox: id, Follow: follow}, nil)
}

func (w Worker) DialGuest(ctx context.Context, id engine.SandboxID) (io.ReadWriteCloser, error) {
	// ctx bounds the dial, and not the connection.
	open, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, hangUp)()
	sent, send := io.Pipe()
	received, err := guestStream.open(open, w.peer, id, sent)
	if err != nil {
		hangUp()
		return nil, err
	}
	return guestConn{ReadCloser: received, send: send, hangUp: hangUp}, nil
}

type guestConn struct {
	io.ReadCloser
	send   *io.PipeWriter
	hangUp context.CancelFunc
}

func (c guestConn) Write(data []byte) (int, error) { return c.send.Write(data) }

func (c guestConn) Close() error {
	c.hangUp()
	c.send.Close()
	return c.ReadCloser.Close()
}
