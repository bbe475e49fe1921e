package client

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"example.com/space/engine"
)

// explainMismatch rewrites the refusal of a route or a field by an engine of another API revision.
// The code changes too, lest a missing route be taken for a missing sandbox.
func explainMismatch(reply *http.Response, failure *engine.Error) {
	revision, _ := strconv.Atoi(reply.Header.Get(engine.APIRevisionHeader))
	if revision == engine.APIRevision || !isUnknownToEngine(reply.StatusCode, failure.Message) {
		return
	}
	relation, remedy := "older", "upgrade it by running this version's `space up` where the engine runs"
	if revision > engine.APIRevision {
		relation, remedy = "newer", "install the version that `space version` shows for the engine"
	}
	failure.Code = engine.CodeFailedPrecondition
	failure.Message = fmt.Sprintf("the engine is %s than this program (API revision %d, not %d), and does not know this request: %s\nIt said: %s",
		relation, revision, engine.APIRevision, remedy, failure.Message)
	failure.Details = append(failure.Details, engine.Detail{Key: "api_revision", Value: strconv.Itoa(revision)})
}

// isUnknownToEngine goes by the words, since they are all that engines of every revision give.
func isUnknownToEngine(status int, message string) bool {
	switch status {
	case http.StatusNotFound:
		return strings.HasPrefix(message, "there is no route ") || strings.HasPrefix(message, "the data plane has no route ")
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return strings.Contains(message, ": unexpected property") || strings.Contains(message, "json: unknown field")
	default:
		return status == http.StatusMethodNotAllowed
	}
}
