package workerrpc

import (
	"context"
	"io"
	"net/http"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

func (w Worker) Builds() workerapi.Builder { return builder(w) }

// builder implements workerapi.Builder for a worker in another process.
type builder struct{ peer peer }

func (b builder) CreateBuild(ctx context.Context, spec workerapi.BuildSpec) error {
	return createBuildMethod.do(ctx, b.peer, spec)
}

func (b builder) Upload(ctx context.Context, target workerapi.UploadTarget, content io.Reader) (engine.MissingContent, error) {
	// The transport closes the pipe when the worker answers early, which it could not do to a read of content.
	sent, send := io.Pipe()
	go func() {
		_, err := io.Copy(send, content)
		send.CloseWithError(err) // an error resets the stream, so that the worker cannot take it for the end
	}()
	defer sent.Close()
	return uploadMethod.send(ctx, b.peer, target, sent)
}

func (b builder) StartBuild(ctx context.Context, id engine.BuildID, start engine.StartBuild) error {
	return startBuildMethod.do(ctx, b.peer, startBuildRequest{Build: id, Start: start})
}

func (b builder) CancelBuild(ctx context.Context, id engine.BuildID) error {
	return cancelBuildMethod.do(ctx, b.peer, id)
}

func (b builder) BuildLog(ctx context.Context, id engine.BuildID, follow bool) (io.ReadCloser, error) {
	return buildLogStream.open(ctx, b.peer, buildLogRequest{Build: id, Follow: follow}, nil)
}

func (b builder) ExchangeAgentMessage(ctx context.Context, id engine.BuildID, reply engine.AgentMessage) (engine.AgentMessage, error) {
	return agentMessageMethod.call(ctx, b.peer, buildCall[engine.AgentMessage]{id, reply})
}

func (b builder) OpenShell(ctx context.Context, id engine.BuildID, request engine.OpenBuildShell) (io.ReadCloser, error) {
	return shellStream.open(ctx, b.peer, buildCall[engine.OpenBuildShell]{id, request}, nil)
}

func (b builder) SendToShell(ctx context.Context, id engine.BuildID, input engine.BuildShellInput) error {
	return shellInputMethod.do(ctx, b.peer, buildCall[engine.BuildShellInput]{id, input})
}

func (b builder) CacheFile(ctx context.Context, file workerapi.CacheFile) (io.ReadCloser, error) {
	return cacheFileStream.open(ctx, b.peer, file, nil)
}

func (b builder) Export(ctx context.Context, release workerapi.Release) (io.ReadCloser, error) {
	return exportStream.open(ctx, b.peer, release, nil)
}

func (b builder) Prune(ctx context.Context, spec workerapi.PruneSpec) (int64, error) {
	return pruneMethod.call(ctx, b.peer, spec)
}

func serveBuilds(mux *http.ServeMux, builds func() workerapi.Builder) {
	serveAction(mux, createBuildMethod, func(ctx context.Context, spec workerapi.BuildSpec) error { return builds().CreateBuild(ctx, spec) })
	serveAction(mux, startBuildMethod, func(ctx context.Context, r startBuildRequest) error {
		return builds().StartBuild(ctx, r.Build, r.Start)
	})
	serveAction(mux, cancelBuildMethod, func(ctx context.Context, id engine.BuildID) error { return builds().CancelBuild(ctx, id) })
	pruneMethod.serve(mux, func(ctx context.Context, spec workerapi.PruneSpec) (int64, error) { return builds().Prune(ctx, spec) })
	uploadMethod.receive(mux, func(ctx context.Context, target workerapi.UploadTarget, content io.Reader) (engine.MissingContent, error) {
		return builds().Upload(ctx, target, content)
	})
	buildLogStream.serve(mux, func(ctx context.Context, r buildLogRequest, _ io.Reader) (io.ReadCloser, error) {
		return builds().BuildLog(ctx, r.Build, r.Follow)
	})
	agentMessageMethod.serve(mux, func(ctx context.Context, r buildCall[engine.AgentMessage]) (engine.AgentMessage, error) {
		return builds().ExchangeAgentMessage(ctx, r.Build, r.Request)
	})
	shellStream.serve(mux, func(ctx context.Context, r buildCall[engine.OpenBuildShell], _ io.Reader) (io.ReadCloser, error) {
		return builds().OpenShell(ctx, r.Build, r.Request)
	})
	serveAction(mux, shellInputMethod, func(ctx context.Context, r buildCall[engine.BuildShellInput]) error {
		return builds().SendToShell(ctx, r.Build, r.Request)
	})
	cacheFileStream.serve(mux, func(ctx context.Context, file workerapi.CacheFile, _ io.Reader) (io.ReadCloser, error) {
		return builds().CacheFile(ctx, file)
	})
	exportStream.serve(mux, func(ctx context.Context, release workerapi.Release, _ io.Reader) (io.ReadCloser, error) {
		return builds().Export(ctx, release)
	})
}
