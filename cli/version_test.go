package cli

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"example.com/space/engine"
)

func TestVersionAndStatusNoteAnotherBuild(t *testing.T) {
	for notice, status := range map[string]engine.Status{
		"":                   {Version: engine.Version(), APIRevision: engine.APIRevision},
		"They work together": {Version: "v9", APIRevision: engine.APIRevision},
		"Run `space up`":     {Version: "v0"},
		"is newer":           {Version: "v9", APIRevision: engine.APIRevision + 1},
	} {
		m := newMockEngine(t, nil)
		m.Handle("GET /v1/status", reply(status))
		for _, line := range []string{"version", "status", "version --json"} {
			if got := m.run(line); got.code != 0 || !strings.Contains(got.stdout, status.Version) || !strings.Contains(got.stderr, notice) || notice == "" && got.stderr != "" {
				t.Errorf("%s on %+v: got %+v", line, status, got)
			}
		}
		if got := m.run("ls"); got.code != 0 || got.stderr != "" {
			t.Errorf("ls on %+v: got %+v", status, got)
		}
	}
}

func TestVersionNeedsNoEngine(t *testing.T) {
	got := (&mockEngine{t: t}).run("version --json")
	var report versionReport
	check(t, json.Unmarshal([]byte(got.stdout), &report))
	if got.code != 0 || got.stderr != "" || report.Version == "" || report.Go == "" || report.Engine != nil || report.EngineError == "" {
		t.Errorf("got %+v", got)
	}
}

func TestAnUnknownRequestNamesTheMismatch(t *testing.T) {
	withReason := func(code engine.Code, reason engine.ErrorReason, message string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(code.HTTPStatus())
			reply(engine.Errorf(code, "%s", message).WithReason(reason))(w, r)
		}
	}
	noRoute := withReason(engine.CodeNotFound, engine.ReasonUnknownRoute, `there is no route "/v1/x": see /openapi.json`)
	noField := withReason(engine.CodeInvalidRequest, engine.ReasonUnknownField, "the request is malformed")
	noSandbox := refusing(http.StatusNotFound, engine.CodeNotFound, "there is no sandbox")
	for _, c := range []struct {
		revision int
		refusal  http.HandlerFunc
		want     string
	}{
		{engine.APIRevision - 1, noRoute, "space: the engine is older"}, {engine.APIRevision - 1, noField, "`space up`"}, {engine.APIRevision + 1, noRoute, "space: the engine is newer"},
		{engine.APIRevision, noRoute, "space: there is no route"}, {engine.APIRevision - 1, noSandbox, "space: there is no sandbox"},
	} {
		m := newMockEngine(t, nil)
		m.HandleFunc("GET /v1/volumes", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(engine.APIRevisionHeader, strconv.Itoa(c.revision))
			c.refusal(w, r)
		})
		if got := m.run("volume ls"); !got.matches(result{1, "", c.want}) || strings.Contains(m.history(), ", ") {
			t.Errorf("revision %d: got %+v after %s, want %s", c.revision, got, m.history(), c.want)
		}
	}
}
