package client

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"

	"example.com/space/engine"
)

// explainMismatch rewrites the error with which an engine of another API revision refuses a route or a field.
// It also changes the code, so that callers do not mistake a missing route for a missing sandbox.
func explainMismatch(reply *http.Response, failure *engine.Error) {
	revision, err := strconv.Atoi(reply.Header.Get(engine.APIRevisionHeader))
	if err != nil || revision == engine.APIRevision || !isUnknownToEngine(reply, revision, failure) {
		return
	}
	relation, remedy := "older", "upgrade it by running this version's `space up` where the engine runs"
	if revision > engine.APIRevision {
		relation, remedy = "newer", "install the version that `space version` shows for the engine"
	}
	failure.Code = engine.CodeFailedPrecondition
	failure.Message = fmt.Sprintf(
		"the engine is %s than this program (API revision %d, not %d), and does not know this request: %s\nIt said: %s",
		relation, revision, engine.APIRevision, remedy, failure.Message)
	failure.Details = append(failure.Details, engine.Detail{Key: "api_revision", Value: strconv.Itoa(revision)})
}

// routesOfRevision2 are the routes that revision 1 lacks. That revision sends no reasons, so only the path can tell.
var routesOfRevision2 = []string{deletedPath, deletedPath + "/*", "/v1/nodes/*/volumes", "/v1/sessions/*/files/update", buildsPath + "/*/shell"}

func isUnknownToEngine(reply *http.Response, revision int, failure *engine.Error) bool {
	switch engine.ReasonOf(failure) {
	case engine.ReasonUnknownRoute, engine.ReasonUnknownField:
		return true
	}
	if revision == 1 && reply.StatusCode == http.StatusNotFound {
		return slices.ContainsFunc(routesOfRevision2, func(pattern string) bool {
			matches, _ := path.Match(pattern, reply.Request.URL.EscapedPath()) // It fails only for a malformed pattern.
			return matches
		})
	}
	return reply.StatusCode == http.StatusMethodNotAllowed
}
