// Package builds serves E2B's templates, tags and builds. A build's steps become a Dockerfile for the native pipeline.
package builds

import (
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

type server struct{ *edge.Edge }

// Routes lists what the package serves.
func Routes(e *edge.Edge) []edge.Route {
	s := server{e}
	return []edge.Route{
		e.Keyed("POST /v3/templates", s.request),
		e.Keyed("GET /templates/{id}/files/{hash}", s.offerUpload),
		e.Unkeyed("PUT "+uploadsPath+"{hash}", s.receiveUpload),
		e.Keyed("POST /v2/templates/{id}/builds/{build}", s.start),
		e.Keyed("GET /templates/{id}/builds/{build}/status", s.status, "logsOffset", "limit", "level"),
		e.Keyed("GET /templates", s.list),
		e.Keyed("GET /templates/{id}/{rest...}", s.aliasOrTags),
		e.Keyed("PATCH /templates/{id}", s.update),
		e.Keyed("PATCH /v2/templates/{id}", s.update),
		e.Keyed("DELETE /templates/{id...}", s.remove),
		e.Keyed("POST /templates/tags", s.assignTags),
		e.Keyed("DELETE /templates/tags", s.removeTags),
	}
}

// aliasOrTags tells apart two routes that overlap, and whose names may hold slashes.
func (s server) aliasOrTags(c *edge.Call) error {
	path := c.R.PathValue("id") + "/" + c.R.PathValue("rest")
	if alias, ok := strings.CutPrefix(path, "aliases/"); ok {
		return s.alias(c, alias)
	}
	if name, ok := strings.CutSuffix(path, "/tags"); ok {
		return s.listTags(c, name)
	}
	return edge.Unsupported("the route GET /templates/%.200s", strings.TrimSuffix(path, "/"))
}

func invalid(format string, args ...any) error {
	return engine.Errorf(engine.CodeInvalidRequest, format, args...)
}

func isMissing(err error) bool { return engine.CodeOf(err) == engine.CodeNotFound }
