package client

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"example.com/space/engine"
)

func TestARefusalByAnotherRevisionNamesTheOlderSide(t *testing.T) {
	status := func(c *Client) error { _, err := c.Status(t.Context()); return err }
	deleted := func(c *Client) error { _, err := c.DeletedSandboxes(t.Context()); return err }
	nodeVolumes := func(c *Client) error { _, err := c.NodeVolumes(t.Context(), "a/b"); return err }
	recoverOne := func(c *Client) error {
		_, err := c.RecoverSandbox(t.Context(), "id", engine.Recover{})
		return err
	}
	for i, c := range []struct {
		revision int
		reason   engine.ErrorReason
		call     func(*Client) error
		want     string
	}{
		{1, "", deleted, "the engine is older"},
		{1, "", recoverOne, "the engine is older"},
		{1, "", nodeVolumes, "the engine is older"},
		{1, "", status, "refused"},
		{engine.APIRevision, engine.ReasonUnknownRoute, status, "refused"},
		{engine.APIRevision + 1, engine.ReasonUnknownRoute, status, "the engine is newer"},
		{engine.APIRevision + 1, engine.ReasonUnknownField, status, "the engine is newer"},
		{engine.APIRevision + 1, "", deleted, "refused"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(engine.APIRevisionHeader, strconv.Itoa(c.revision))
			w.WriteHeader(http.StatusNotFound)
			reply(w, engine.Errorf(engine.CodeNotFound, "refused").WithReason(c.reason))
		}))
		err := c.call(must(New(Config{APIURL: server.URL, DataPlaneURL: server.URL, Token: "t"}))(t))
		server.Close()
		if err == nil || !strings.HasPrefix(err.Error(), c.want) || (engine.CodeOf(err) == engine.CodeNotFound) != (c.want == "refused") {
			t.Errorf("case %d: got %s %v, want %q", i, engine.CodeOf(err), err, c.want)
		}
	}
}

func TestTheDataPlaneNamesAnUnknownRoute(t *testing.T) {
	r := newRig(t)
	_, err := r.client.open(r.ctx, r.client.dataPlane(http.MethodGet, "/v1/nothing", "t"))
	if engine.ReasonOf(err) != engine.ReasonUnknownRoute {
		t.Errorf("got %#v", err)
	}
}
