package cli

import (
	"net/http"
	"sync/atomic"
	"testing"

	"example.com/space/engine"
)

func TestAWorkerIsDrainedOnlyOnceItsVolumesHaveLeft(t *testing.T) {
	for ready, want := range map[bool]result{
		true:  {stderr: "Moving 1 volume to the shared store.\nw1 is drained"},
		false: {code: 1, stderr: "w1 still has the only copy of 1 volume, such as data"},
	} {
		m := newMockEngine(t, nil)
		var asked atomic.Int32
		m.Handle("POST /v1/nodes/w1:drain", reply(engine.Drained{}))
		m.Handle("GET /v1/nodes", reply(engine.Page[engine.Node]{Data: []engine.Node{{ID: "w1", Ready: ready, Draining: true}}}))
		m.HandleFunc("GET /v1/nodes/w1/volumes", func(w http.ResponseWriter, r *http.Request) {
			var left engine.Page[engine.Volume]
			if asked.Add(1) < 3 {
				left.Data = []engine.Volume{{Name: "data"}}
			}
			reply(left)(w, r)
		})
		m.expect("node drain w1", want)
	}
}
