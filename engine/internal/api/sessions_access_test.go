package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"example.com/space/engine"
)

// sessions is one of each kind, on one sandbox.
type sessions struct {
	command engine.Command
	files   engine.FileSession
	port    engine.PortSession
}

// openSessions uses the same idempotency keys for every caller, since a session's id comes from its key.
func (r *rig) openSessions(by engine.IssuedToken) sessions {
	path := pathOf(decode[engine.OperationRef](r.post(sandboxes+"?wait=60s", plain, as(by, keyHeader, "create")...), 202).SandboxID)
	return sessions{
		command: decode[engine.Command](r.post(path+"/commands", `{"command":["private"]}`, as(by, keyHeader, "command")...), 201),
		files:   decode[engine.FileSession](r.post(path+"/file-sessions", "", as(by, keyHeader, "files")...), 201),
		port:    decode[engine.PortSession](r.post(path+"/port-sessions", `{"port":80}`, as(by, keyHeader, "port")...), 201),
	}
}

// firstEvent is the answer to a WebSocket's attach frame.
func (r *rig) firstEvent(url, token string) string {
	conn, _, err := websocket.Dial(r.Context(), url, nil) //nolint:bodyclose // Dial owns the body.
	r.check(err)
	defer func() { _ = conn.CloseNow() }()
	r.check(conn.Write(r.Context(), websocket.MessageText, []byte(`{"type":"attach","token":"`+token+`"}`)))
	_, event, err := conn.Read(r.Context())
	r.check(err)
	return string(event)
}

func TestNoDataPlaneRouteServesAnotherOrganization(t *testing.T) {
	r := newRig(t)
	stranger := r.issue(`{"org":"other"}`)
	ours, theirs := r.openSessions(r.issue(`{}`)), r.openSessions(stranger)
	ids := strings.NewReplacer("/v1/sessions/{session_id}/files", ours.files.URL, "/v1/sessions/{session_id}/http/{service_path}", ours.port.URL,
		"/v1/sessions/{session_id}/tunnel", ours.port.TunnelURL, "{session_id}", string(ours.command.SessionID))
	tried := 0
	for path, methods := range decode[struct {
		Paths map[string]map[string]struct{}
	}](r.get("/openapi.json"), 200).Paths {
		if !strings.HasPrefix(path, "/v1/sessions/") {
			continue
		}
		for method := range methods {
			tried++
			for whose, token := range map[string]string{
				"management": stranger.Secret, "command's": theirs.command.Attach.Token, "files'": theirs.files.Token, "port's": theirs.port.Token,
			} {
				if target := r.streams + ids.Replace(path); strings.HasSuffix(path, "/attach") {
					if got := r.firstEvent(target, token); !strings.Contains(got, `"code":"unauthorized"`) {
						t.Errorf("%s with their %s token: %s", path, whose, got)
					}
				} else if got := r.send(strings.ToUpper(method), target+"?path=/a", "", "Authorization", "Bearer "+token); got.status != http.StatusUnauthorized {
					t.Errorf("%s %s with their %s token: %d %s", method, path, whose, got.status, got.body)
				}
			}
		}
	}
	if got := r.firstEvent(r.streams+ours.command.Attach.URL, ours.command.Attach.Token); tried == 0 || !strings.Contains(got, `"attached"`) {
		t.Errorf("tried %d routes, and the owner got %s", tried, got)
	}
	t.Logf("%d routes", tried)
}
