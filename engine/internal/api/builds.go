package api

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
	"example.com/space/engine/internal/httpserve"
	"example.com/space/engine/internal/workerapi"
)

const (
	buildsPath = "/v1/builds"
	buildPath  = buildsPath + "/{build_id}"
)

// BuildParam names a build in the path.
type BuildParam struct {
	BuildID engine.BuildID `path:"build_id"`
}

type getBuildInput struct {
	BuildParam
	Wait string `query:"wait" doc:"How long to wait for the build to end, such as 30s. More than 60s is taken as 60s."`
}

type uploadInput struct {
	BuildParam
	Context engine.ContextName `query:"context" doc:"One of the build's named contexts, or .cache0, .cache1 and so on for caches to import."`
}

type buildCallInput[Body any] struct {
	BuildParam
	Body *Body
}

type cacheFileInput struct {
	BuildParam
	Digest engine.Digest `query:"digest" required:"true"`
}

type streamBuildInput struct {
	BuildParam
	Follow bool   `query:"follow" default:"true" doc:"With false, the stream stops at the present end of the log."`
	After  string `header:"Last-Event-ID" doc:"Resumes after that event."`
}

func (s *Server) buildRoutes() {
	route(s, op("createBuild", http.MethodPost, buildsPath, http.StatusCreated, "Create a build, which waits for its uploads"),
		keyed(s.Builds.Create))
	route(s, get("listBuilds", buildsPath, "List builds, newest first"), paged(s.Builds.List))
	route(s, get("getBuild", buildPath, "Get a build"), func(c *call, in *getBuildInput) (engine.Build, error) {
		wait := WaitParam{Wait: in.Wait}
		if err := wait.parseWait(); err != nil {
			return engine.Build{}, err
		}
		return s.Builds.Get(c, c.Caller, in.BuildID, wait.limit)
	})
	route(s, op("startBuild", http.MethodPost, buildPath+":start", http.StatusOK, "Start a waiting build"),
		func(c *call, in *buildCallInput[engine.StartBuild]) (engine.Build, error) {
			return s.Builds.Start(c, c.Caller, in.BuildID, orZero(in.Body))
		})
	route(s, op("cancelBuild", http.MethodPost, buildPath+":cancel", http.StatusOK, "Cancel a build, unless it has ended"),
		func(c *call, in *BuildParam) (engine.Build, error) { return s.Builds.Cancel(c, c.Caller, in.BuildID) })
	s.uploadRoute(workerapi.UploadListing, jsonLinesType, schemaOf[engine.ContextEntry](s.schemas()),
		"List the context, one entry on each line")
	s.uploadRoute(workerapi.UploadContent, tarType, binarySchema, "Upload the listing's missing files, each named by its digest")
	s.uploadRoute(workerapi.UploadContext, tarType, binarySchema, "Upload the whole context, in place of a listing and its content")
	s.uploadRoute(workerapi.UploadArchive, tarType, binarySchema, "Upload the archive to import")
	stream(s, streamed(get("streamBuildEvents", buildPath+"/events", "Follow a build to its end"), httpserve.EventStreamType,
		schemaOf[engine.BuildEvent](s.schemas()), "Events named by their type. Output is the guest's: escape it before showing it."),
		s.streamBuild)
	stream(s, streamed(get("getBuildCacheFile", buildPath+"/cache", "Download a file of the exported cache"), "application/octet-stream",
		binarySchema, "One of the files that the build's cache event lists."),
		func(c *call, in *cacheFileInput) error {
			return c.copyAs("application/octet-stream")(s.Builds.OpenCacheFile(c, c.Caller, in.BuildID, in.Digest))
		})
	route(s, op("exchangeAgentMessage", http.MethodPost, buildPath+"/ssh-agent", http.StatusOK,
		"Answer the build's last request to an SSH agent, and wait up to 20 s for the next"),
		func(c *call, in *buildCallInput[engine.AgentMessage]) (engine.AgentMessage, error) {
			return s.Builds.ExchangeAgentMessage(c, c.Caller, in.BuildID, orZero(in.Body))
		})
	stream(s, streamed(op("openBuildShell", http.MethodPost, buildPath+"/shell", http.StatusOK, "Open a shell in the state in which the build failed"),
		jsonLinesType, schemaOf[engine.Event](s.schemas()), "The shell's events, one on each line. It ends with the connection."),
		func(c *call, in *buildCallInput[engine.OpenBuildShell]) error {
			return c.copyAs(jsonLinesType)(s.Builds.OpenShell(c, c.Caller, in.BuildID, orZero(in.Body)))
		})
	route(s, op("sendToBuildShell", http.MethodPost, buildPath+"/shell/input", http.StatusOK, "Send input to the build's shell"),
		func(c *call, in *buildCallInput[engine.BuildShellInput]) (acknowledgement, error) {
			return acknowledgement{OK: true}, s.Builds.SendToShell(c, c.Caller, in.BuildID, orZero(in.Body))
		})
}

func (s *Server) uploadRoute(kind workerapi.UploadKind, contentType string, schema *huma.Schema, summary string) {
	path, id := buildPath+"/"+string(kind), "uploadBuild"+strings.ToUpper(string(kind[:1]))+string(kind[1:])
	route(s, op(id, http.MethodPut, path, http.StatusOK, summary), func(c *call, in *uploadInput) (engine.MissingContent, error) {
		if c.r.ContentLength > engine.MaxImageBytes {
			return engine.MissingContent{}, &refusal{
				status: http.StatusRequestEntityTooLarge, body: invalid("the upload is over the limit of %d GiB", engine.MaxImageBytes>>30),
			}
		}
		return s.Builds.Upload(c, c.Caller, workerapi.UploadTarget{Build: in.BuildID, Kind: kind, Context: in.Context}, c.r.Body)
	})
	// The body is described only now, or huma would read it whole, and within a time limit.
	s.api.OpenAPI().Paths[path].Put.RequestBody = &huma.RequestBody{
		Required: true, Content: map[string]*huma.MediaType{contentType: {Schema: schema}},
	}
}

func (s *Server) streamBuild(c *call, in *streamBuildInput) error {
	after, err := strconv.ParseUint(in.After, 10, 63)
	if in.After != "" && err != nil {
		return invalid("Last-Event-ID %.40q is not the id of an event: send a number", in.After)
	}
	log, err := s.Builds.OpenLog(c, c.Caller, in.BuildID, in.Follow)
	if err != nil {
		return err
	}
	defer log.Close()
	out := startStream(c.w, httpserve.EventStreamType)
	defer out.KeepAlive(keepAliveInterval, []byte(httpserve.KeepAliveComment))()
	return endStream(log.Relay(c, engine.Seq(after), func(event engine.BuildEvent) error {
		var id string
		if event.Seq != 0 {
			id = fmt.Sprint(event.Seq)
		}
		return writeEvent(out, string(event.Type), id, event)
	}))
}
