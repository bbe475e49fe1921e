package api_test

import (
	"net/http"
	"slices"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b"
	"example.com/space/engine/internal/e2b/edge"
)

const e2bSandboxes = "/v2/sandboxes"

type e2bListed struct {
	ID edge.ShortID `json:"sandboxID"`
}

func (r *rig) serveE2B() string {
	server, err := e2b.New(r.e2bConfig(), r.metrics)
	r.check(err)
	return r.serve(server)
}

func TestE2BListsPagesOfMoreSandboxesThanItReadsAtOnce(t *testing.T) {
	s := stock(t, 250, 250)
	oldest, suspended := s.ids[:1], s.ids[1:]
	s.do(oldest[0], ":wake")
	newest := []engine.SandboxID{s.create(`{"template":"base","metadata":{"team":"b","size":1}}`)}
	for query, want := range map[string]struct {
		oldestFirst []engine.SandboxID
		running     string
	}{
		"":                                  {slices.Concat(s.ids, newest), "2"},
		"state=paused&limit=70":             {suspended, "0"},
		"state=running&limit=1":             {slices.Concat(oldest, newest), "2"},
		"metadata=team%3Da":                 {s.ids, "1"},
		"metadata=team%3Db%26size%3D1":      {newest, "1"},
		"metadata=team%3Da%26size%3D1":      {nil, "0"},
		"startedAfter=2999-01-01T00:00:00Z": {nil, "0"},
	} {
		for _, order := range []string{"asc", "desc"} {
			var got []engine.SandboxID
			for token, more := "", true; more; more = token != "" {
				reply := s.get(s.e2b + e2bSandboxes + "?order=" + order + "&nextToken=" + token + "&" + query)
				for _, listed := range decode[[]e2bListed](reply, http.StatusOK) {
					id, err := edge.SandboxID(string(listed.ID))
					s.check(err)
					got = append(got, id)
				}
				equal(t, reply.header.Get("X-Total-Running"), want.running)
				token = reply.header.Get("X-Next-Token")
			}
			if order == "desc" {
				slices.Reverse(got)
			}
			if !slices.Equal(got, want.oldestFirst) {
				t.Errorf("%q in %s order: got %v, want %v", query, order, got, want.oldestFirst)
			}
		}
	}
}
