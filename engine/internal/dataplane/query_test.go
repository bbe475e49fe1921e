package dataplane

import (
	"net/http"
	"strings"
	"testing"

	"example.com/space/engine/internal/dataplane/workertest"
)

func TestNoRouteIgnoresAnEmptyOrMalformedParameter(t *testing.T) {
	r := newRig(t)
	for _, e := range endpoints() {
		if e.proxied {
			continue
		}
		target, token := targetOf(e), r.token(sessionOf(e))
		targets := []string{target + "&path=b", target + "&usr=root", target + "&user=a;b", target + "&user=%zz"}
		for _, p := range e.params {
			if p == pathParam {
				targets = append(targets, strings.TrimSuffix(target, "a"))
			} else if p.in == "" && p != cursorParam {
				targets = append(targets, target+"&"+p.name+"=")
			}
		}
		for _, target := range targets {
			if got := r.request(e.method, target, token, "").status; got != http.StatusBadRequest {
				t.Errorf("%s %s: status %d", e.method, target, got)
			}
		}
		if got := r.request(e.method, strings.Replace(target, string(sessionOf(e)), "", 1), token, "").status; got != http.StatusNotFound {
			t.Errorf("%s without a session: status %d", e.id, got)
		}
	}
	r.Do(func(s *workertest.State) {
		if len(s.Attaches)+len(s.FileCalls) > 0 {
			t.Errorf("the worker saw %+v and %+v", s.Attaches, s.FileCalls)
		}
	})
}
