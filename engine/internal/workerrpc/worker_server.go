package workerrpc

import (
	"context"
	"io"
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// WorkerHandler serves the control plane's calls to the worker with that id. halt serves Worker.Halt.
func WorkerHandler(id engine.WorkerID, worker workerapi.Worker, halt func(context.Context, engine.Shutdown) error) http.Handler {
	mux := http.NewServeMux()
	serveLifecycle(mux, worker)
	serveAction(mux, startMethod, worker.Start)
	serveAction(mux, stopMethod, worker.Stop)
	serveAction(mux, deleteMethod, worker.Delete)
	serveAction(mux, setPoolsMethod, worker.SetPools)
	serveAction(mux, releaseMethod, worker.DetachOwner)
	serveAction(mux, haltMethod, halt)
	serveAction(mux, updateMethod, worker.Update)
	serveAction(mux, configureMethod, worker.Configure)
	serveAction(mux, setNetworkMethod, func(ctx context.Context, r setNetworkRequest) error {
		return worker.SetNetwork(ctx, r.Sandbox, r.Network)
	})
	inspectMethod.serve(mux, worker.Inspect)
	processesMethod.serve(mux, worker.Processes)
	processMethod.serve(mux, worker.Process)
	createProcessMethod.serve(mux, func(ctx context.Context, r createProcessRequest) (engine.Process, error) {
		return worker.CreateProcess(ctx, r.ProcessRef, r.Command)
	})
	serveAction(mux, signalMethod, func(ctx context.Context, r signalRequest) error { return worker.Signal(ctx, r.ProcessRef, r.Signal) })
	serveLine(mux, string(attachStream), func(w http.ResponseWriter, r *http.Request, request workerapi.AttachRequest, _ io.Reader) error {
		output, err := worker.Attach(r.Context(), request)
		if err == nil {
			defer output.Close()
			streamReply(w, func(out io.Writer) error { return writeEvents(out, output) })
		}
		return err
	})
	consoleStream.serve(mux, func(ctx context.Context, r logRequest, _ io.Reader) (io.ReadCloser, error) {
		return worker.Console(ctx, r.Sandbox, r.Follow)
	})
	networkLogStream.serve(mux, func(ctx context.Context, r logRequest, _ io.Reader) (io.ReadCloser, error) {
		return worker.NetworkLog(ctx, r.Sandbox, r.Follow)
	})
	guestStream.serve(mux, func(ctx context.Context, id engine.SandboxID, toGuest io.Reader) (io.ReadCloser, error) {
		guest, err := worker.DialGuest(ctx, id)
		if err == nil {
			context.AfterFunc(ctx, func() { guest.Close() })
			go io.Copy(guest, toGuest) //nolint:errcheck // either side's failure ends the reply, and with it ctx
		}
		return guest, err
	})
	serveBuilds(mux, worker.Builds)
	return addressedTo(id, mux)
}

// HaltedHandler serves a worker that has halted: only the halt can be repeated.
func HaltedHandler(id engine.WorkerID, halt func(context.Context, engine.Shutdown) error) http.Handler {
	mux := http.NewServeMux()
	serveAction(mux, haltMethod, halt)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, r, engine.Errorf(engine.CodeServiceUnavailable, "the worker has been stopped by `space down`: run `space up`"))
	})
	return addressedTo(id, mux)
}

func addressedTo(id engine.WorkerID, mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if meant := r.Header.Get(workerHeader); meant != string(id) {
			refuse(w, r, engine.Errorf(engine.CodeServiceUnavailable, "worker %s has moved: try again", meant))
			return
		}
		mux.ServeHTTP(w, r)
	})
}
