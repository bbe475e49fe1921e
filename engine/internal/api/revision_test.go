package api_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// The client knows these errors by their reasons.
func TestTheClientRecognizesWhatAnOlderEngineDoesNotKnow(t *testing.T) {
	r := newRig(t)
	for _, refused := range []response{
		r.get("/v1/novelties"), r.send(http.MethodPut, sandboxes, "{}"), r.post(sandboxes, `{"template": "base", "novelty": 1}`),
	} {
		equal(t, refused.header.Get(engine.APIRevisionHeader), strconv.Itoa(engine.APIRevision))
		older := r.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(engine.APIRevisionHeader, strconv.Itoa(engine.APIRevision-1))
			w.WriteHeader(refused.status)
			_, _ = io.WriteString(w, refused.body)
		}))
		sdk, err := client.New(client.Config{APIURL: older, DataPlaneURL: older, Token: adminToken})
		r.check(err)
		if _, err := sdk.Status(t.Context()); engine.CodeOf(err) != engine.CodeFailedPrecondition || !strings.Contains(err.Error(), "`space up`") {
			t.Errorf("%s became %v", refused.body, err)
		}
	}
}
