// Package builds serves E2B's templates, tags and builds. A build's steps become a Dockerfile for the native pipeline.
package builds

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

type service struct{ *edge.Edge }

// Routes lists what the package serves.
func Routes(e *edge.Edge) []edge.Route {
	s := service{e}
	keyed := func(pattern string, handle func(*edge.Call) error, parameters ...string) edge.Route {
		return e.Keyed(pattern, func(c *edge.Call) error {
			if err := onlyParameters(c.R, parameters); err != nil {
				return err
			}
			return handle(c)
		})
	}
	return []edge.Route{
		keyed("POST /v3/templates", s.request),
		keyed("GET /templates/{id}/files/{hash}", s.offerUpload),
		e.Unkeyed("PUT "+uploadsPath+"{hash}", s.receiveUpload),
		keyed("POST /v2/templates/{id}/builds/{build}", s.start),
		keyed("GET /templates/{id}/builds/{build}/status", s.status, "logsOffset", "limit", "level"),
		keyed("GET /templates", s.list),
		keyed("GET /templates/{id}/{rest...}", s.aliasOrTags),
		keyed("PATCH /templates/{id}", s.update),
		keyed("PATCH /v2/templates/{id}", s.update),
		keyed("DELETE /templates/{id...}", s.remove),
		keyed("POST /templates/tags", s.assignTags),
		keyed("DELETE /templates/tags", s.removeTags),
	}
}

// aliasOrTags tells apart two routes that overlap, and whose names may hold slashes.
func (s service) aliasOrTags(c *edge.Call) error {
	path := c.R.PathValue("id") + "/" + c.R.PathValue("rest")
	if alias, ok := strings.CutPrefix(path, "aliases/"); ok {
		return s.alias(c, alias)
	}
	if name, ok := strings.CutSuffix(path, "/tags"); ok {
		return s.listTags(c, name)
	}
	return edge.Unsupported("the route GET /templates/%.200s", strings.TrimSuffix(path, "/"))
}

func onlyParameters(r *http.Request, known []string) error {
	query := r.URL.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if query.Get(name) != "" && !slices.Contains(known, name) {
			return edge.Unsupported("the query parameter %.80q", name)
		}
	}
	return nil
}

func invalid(format string, args ...any) error {
	return engine.Errorf(engine.CodeInvalidRequest, format, args...)
}

func isMissing(err error) bool { return engine.CodeOf(err) == engine.CodeNotFound }
