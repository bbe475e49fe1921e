package dataplane

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/dataplane/workertest"
	"example.com/space/engine/internal/sessiontoken"
)

func sessionOf(e endpoint) engine.SessionID {
	switch {
	case strings.HasPrefix(e.path, filesPath):
		return "fs_1"
	case e.proxied || strings.HasSuffix(e.path, "/tunnel"):
		return "port_80_1"
	default:
		return process
	}
}

func TestEveryRouteRefusesAllButItsSessionsToken(t *testing.T) {
	r := newRig(t)
	for _, e := range endpoints() {
		session := sessionOf(e)
		path := strings.NewReplacer("{session_id}", string(session), "{service_path}", "a").Replace(e.path)
		for whose, token := range map[string]string{
			"no":                "",
			"an expired":        r.server.tokens.Sign(grantFor(session, -time.Second)),
			"another session's": r.token(session + "2"),
			"another engine's":  sessiontoken.NewSigner([]byte("other")).Sign(grantFor(session, time.Hour)),
		} {
			if e.id == "attachSession" { // It takes its token in the first frame.
				if got := r.readAll(r.dial(`{"type":"attach","token":"` + token + `"}`)); !strings.HasPrefix(got[0], "error:"+string(engine.CodeUnauthorized)) {
					t.Errorf("%s with %s token: %q", e.id, whose, got)
				}
			} else if got := r.request(e.method, path+"?path=a", token, "").status; got != http.StatusUnauthorized {
				t.Errorf("%s with %s token: status %d", e.id, whose, got)
			}
		}
	}
	r.Do(func(s *workertest.State) {
		if len(s.Attaches)+len(s.FileCalls) > 0 {
			t.Errorf("the worker saw %+v and %+v", s.Attaches, s.FileCalls)
		}
	})
}
