package api

import (
	"net/http/httptest"
	"testing"

	"example.com/space/engine/internal/httpserve"
)

func TestAStreamAsksProxiesNotToHoldItBack(t *testing.T) {
	w := httptest.NewRecorder()
	startStream(w, httpserve.EventStreamType)
	reply := w.Result()
	defer reply.Body.Close()
	if got := reply.Header.Get("X-Accel-Buffering"); got != "no" {
		t.Errorf("X-Accel-Buffering is %q", got)
	}
}
