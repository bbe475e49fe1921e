package workerrpc

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// streamingBuilder takes any upload but an archive, and fails every export midway.
type streamingBuilder struct {
	workerapi.Builder
	received chan error
}

type buildingWorker struct {
	workerapi.Worker
	builder streamingBuilder
}

func (w buildingWorker) Builds() workerapi.Builder { return w.builder }

func (b streamingBuilder) Upload(_ context.Context, target workerapi.UploadTarget, content io.Reader) (engine.MissingContent, error) {
	if target.Kind == workerapi.UploadArchive {
		return engine.MissingContent{}, engine.Errorf(engine.CodeConflict, "no archive was announced")
	}
	b.received <- nil
	data, err := io.ReadAll(content)
	b.received <- err
	return engine.MissingContent{Digests: []engine.Digest{engine.Digest(data)}}, err
}

func (streamingBuilder) Export(context.Context, workerapi.Release) (io.ReadCloser, error) {
	return io.NopCloser(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrClosedPipe))), nil
}

func TestBuildStreamsArriveWholeOrFail(t *testing.T) {
	received := make(chan error, 2)
	builder, ctx := connect(t, buildingWorker{builder: streamingBuilder{received: received}}).Builds(), t.Context()
	listing, large := workerapi.UploadTarget{Kind: workerapi.UploadListing}, strings.Repeat("line\n", 1<<19)
	missing, err := builder.Upload(ctx, listing, strings.NewReader(large))
	if err != nil || string(missing.Digests[0]) != large {
		t.Fatalf("a large upload did not arrive whole: %v", err)
	}
	<-received
	<-received

	content, send := io.Pipe()
	go func() {
		<-received
		send.CloseWithError(io.ErrUnexpectedEOF)
	}()
	if _, err := builder.Upload(ctx, listing, content); err == nil || <-received == nil {
		t.Errorf("an upload that was cut passed for a whole one: %v", err)
	}

	stalled, send := io.Pipe()
	defer send.Close()
	if _, err := builder.Upload(ctx, workerapi.UploadTarget{Kind: workerapi.UploadArchive}, stalled); engine.CodeOf(err) != engine.CodeConflict {
		t.Errorf("an early refusal came back as %v", err)
	}

	files, err := builder.Export(ctx, workerapi.Release{})
	if err == nil {
		defer files.Close()
		_, err = io.ReadAll(files)
	}
	if engine.CodeOf(err) != engine.CodeServiceUnavailable {
		t.Errorf("an export that was cut ended with %v", err)
	}
}
