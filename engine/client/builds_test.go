package client

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"example.com/space/engine"
)

func TestBuildEventsOutlastCuts(t *testing.T) {
	r := newRig(t)
	r.api.HandleFunc("GET /v1/builds/b/events", func(w http.ResponseWriter, request *http.Request) {
		after, _ := strconv.Atoi(request.Header.Get("Last-Event-ID"))
		if after == 3 {
			fmt.Fprint(w, `data: {"type":"ended","build":{"state":"succeeded","digest":"d"}}`+"\n\n")
			return
		}
		fmt.Fprintf(w, ": keep-alive\n\n"+`data: {"seq":%d,"type":"output"}`+"\n\n"+`data: {"seq":%d,"ty`, after+1, after+2)
	})
	var seen []engine.Seq
	build, err := r.client.WaitBuild(r.ctx, "b", func(event engine.BuildEvent) { seen = append(seen, event.Seq) })
	if err != nil || build.State != engine.BuildSucceeded || !slices.Equal(seen, []engine.Seq{1, 2, 3, 0}) {
		t.Errorf("got %+v, %v after %v", build, err, seen)
	}
}
