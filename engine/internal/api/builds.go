package api

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

const (
	buildsPath = "/v1/builds"
	buildPath  = buildsPath + "/{build_id}"
	tarType    = "application/x-tar"
	// cancelTimeout bounds the wait for a build's VMs to end. The controller carries on from there.
	cancelTimeout = 30 * time.Second
)

var binarySchema = &huma.Schema{Type: huma.TypeString, Format: "binary"}

func (s *Server) buildRoutes() {
	route(s, op("createBuild", http.MethodPost, buildsPath, http.StatusCreated, "Create a build, which waits for its uploads"), s.createBuild)
	route(s, get("listBuilds", buildsPath, "List builds, newest first"), s.listBuilds)
	route(s, get("getBuild", buildPath, "Get a build"), s.getBuild)
	route(s, op("startBuild", http.MethodPost, buildPath+":start", http.StatusOK, "Start a waiting build"), s.startBuild)
	route(s, op("cancelBuild", http.MethodPost, buildPath+":cancel", http.StatusOK, "Cancel a build, unless it has ended"), s.cancelBuild)
	s.uploadRoute(workerapi.UploadListing, jsonLinesType, schemaOf[engine.ContextEntry](s.schemas()), "List the context, one entry on each line")
	s.uploadRoute(workerapi.UploadContent, tarType, binarySchema, "Upload the listing's missing files, each named by its digest")
	s.uploadRoute(workerapi.UploadContext, tarType, binarySchema, "Upload the whole context, in place of a listing and its content")
	s.uploadRoute(workerapi.UploadArchive, tarType, binarySchema, "Upload the archive to import")
	events := get("streamBuildEvents", buildPath+"/events", "Follow a build to its end")
	events.Responses = map[string]*huma.Response{"200": {
		Description: "Events named by their type. Output is the guest's: escape it before showing it.",
		Content:     map[string]*huma.MediaType{eventStreamType: {Schema: schemaOf[engine.BuildEvent](s.schemas())}},
	}}
	stream(s, events, s.streamBuild)
}

// BuildParam names a build in the path.
type BuildParam struct {
	BuildID string `path:"build_id"`
}

// build returns the build in the path, if it is the caller's.
func (s *Server) build(c *call, in BuildParam) (engine.Build, error) {
	id, err := engine.ParseBuildID(in.BuildID)
	if err != nil {
		return engine.Build{}, err
	}
	return s.ownBuild(c, id)
}

func (s *Server) ownBuild(c *call, id engine.BuildID) (engine.Build, error) {
	build, err := s.Store.Build(c, c.Org, id)
	return build.Build, err
}

func (s *Server) builder(ctx context.Context, id engine.WorkerID) (workerapi.Builder, error) {
	worker, err := s.Workers.Worker(ctx, id)
	if err != nil {
		return nil, err
	}
	return worker.Builds(), nil
}

type getBuildInput struct {
	BuildParam
	Wait string `query:"wait" doc:"How long to wait for the build to end, such as 30s. More than 60s is taken as 60s."`
}

func (s *Server) getBuild(c *call, in *getBuildInput) (engine.Build, error) {
	patience, err := WaitParam{Wait: in.Wait}.patience(0)
	if err != nil {
		return engine.Build{}, err
	}
	build, err := s.build(c, in.BuildParam)
	if err == nil && patience > 0 {
		ctx, cancel := context.WithTimeout(c, patience)
		defer cancel()
		build, _ = s.awaitBuild(ctx, c, build) // However the wait ends, this is the latest that is known.
	}
	return build, err
}

// awaitBuild returns the latest state of a build when it has ended, or ctx has.
func (s *Server) awaitBuild(ctx context.Context, c *call, build engine.Build) (engine.Build, error) {
	err := s.Store.Watch(ctx, store.BuildTopic(build.ID), func() (bool, error) {
		latest, err := s.ownBuild(c, build.ID)
		if err == nil {
			build = latest
		}
		return build.State.Done(), err
	})
	return build, err
}

func (s *Server) listBuilds(c *call, in *PageParams) (engine.Page[engine.Build], error) {
	before, err := parseCursor(*in, engine.ParseBuildID)
	if err != nil {
		return engine.Page[engine.Build]{}, err
	}
	found, err := s.Store.Builds(c, c.Org, store.BuildQuery{Before: before, Limit: in.size() + 1})
	builds := make([]engine.Build, len(found))
	for i := range found {
		builds[i] = found[i].Build
	}
	return pageOf(*in, builds, func(last engine.Build) string { return string(last.ID) }), err
}

func (s *Server) uploadRoute(kind workerapi.UploadKind, contentType string, schema *huma.Schema, summary string) {
	path, id := buildPath+"/"+string(kind), "uploadBuild"+strings.ToUpper(string(kind[:1]))+string(kind[1:])
	route(s, op(id, http.MethodPut, path, http.StatusOK, summary), func(c *call, in *BuildParam) (engine.MissingContent, error) {
		return s.upload(c, *in, kind)
	})
	// The body is described only now, or huma would read it whole, and within a time limit.
	s.api.OpenAPI().Paths[path].Put.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{contentType: {Schema: schema}}}
}

func (s *Server) upload(c *call, in BuildParam, kind workerapi.UploadKind) (missing engine.MissingContent, err error) {
	build, err := s.buildToChange(c, in)
	switch {
	case err != nil:
		return missing, err
	case build.State != engine.BuildWaiting:
		return missing, engine.Errorf(engine.CodeConflict, "build %s takes no more uploads, since it %s: create another", build.ID, describeState(build))
	case c.r.ContentLength > engine.MaxImageBytes:
		return missing, &refusal{status: http.StatusRequestEntityTooLarge, body: invalid("the upload is over the limit of %d GiB", engine.MaxImageBytes>>30)}
	}
	builder, err := s.builder(c, build.Worker)
	if err != nil {
		return missing, err
	}
	missing, err = builder.Upload(c, workerapi.UploadTarget{Build: build.ID, Kind: kind}, c.r.Body)
	if missing.Digests == nil {
		missing.Digests = []engine.Digest{}
	}
	return missing, err
}

func describeState(build engine.Build) string {
	if build.Failure != nil {
		return fmt.Sprintf("has ended (%s)", build.Failure.Message)
	}
	return "is in the state " + string(build.State)
}

type startBuildInput struct {
	BuildParam
	Body *engine.StartBuild
}

// startBuild takes no idempotency key: repeating it has no further effect, and nothing of its body may be stored.
func (s *Server) startBuild(c *call, in *startBuildInput) (engine.Build, error) {
	build, err := s.buildToChange(c, in.BuildParam)
	if err != nil || build.State != engine.BuildWaiting {
		return build, err
	}
	if in.Body == nil {
		in.Body = &engine.StartBuild{}
	}
	if err := s.start(c, build, *in.Body); err != nil {
		return engine.Build{}, err
	}
	return s.ownBuild(c, build.ID)
}

func (s *Server) start(ctx context.Context, build engine.Build, start engine.StartBuild) error {
	builder, err := s.builder(ctx, build.Worker)
	if err == nil {
		err = builder.StartBuild(ctx, build.ID, start)
	}
	if err != nil {
		return err
	}
	return s.Store.StartBuild(context.WithoutCancel(ctx), build.ID)
}

func (s *Server) cancelBuild(c *call, in *BuildParam) (engine.Build, error) {
	build, err := s.build(c, *in)
	if err != nil || build.State.Done() {
		return build, err
	}
	if err := s.cancel(c, build); err != nil {
		return engine.Build{}, err
	}
	return s.ownBuild(c, build.ID)
}

// cancel tells the store first: from then on the build cannot move its tag, whatever its worker does.
func (s *Server) cancel(ctx context.Context, build engine.Build) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	if err := s.Store.FinishBuild(ctx, workerapi.BuildResult{ID: build.ID, State: engine.BuildCanceled}); err != nil {
		return err
	}
	builder, err := s.builder(ctx, build.Worker)
	if err == nil {
		err = builder.CancelBuild(ctx, build.ID)
	}
	if err != nil {
		s.Log.Warn("could not stop a canceled build; its worker's next report will", "build", build.ID, "error", err)
	}
	return nil
}
