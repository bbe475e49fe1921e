package dataplane

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"example.com/space/engine"
	"example.com/space/engine/internal/dataplane/workertest"
)

// dial opens a socket and sends frames on it.
func (r *rig) dial(frames ...string) *websocket.Conn {
	r.t.Helper()
	conn, _, err := websocket.Dial(r.ctx, r.url+"/v1/sessions/"+process+"/attach", nil) //nolint:bodyclose // Dial owns the body.
	r.check(err)
	r.t.Cleanup(func() { _ = conn.CloseNow() })
	r.send(conn, frames...)
	return conn
}

func (r *rig) send(conn *websocket.Conn, frames ...string) {
	r.t.Helper()
	for _, frame := range frames {
		r.check(conn.Write(r.ctx, websocket.MessageText, []byte(frame)))
	}
}

func (r *rig) attachFrame() string { return `{"type":"attach","token":"` + r.token(process) + `"}` }

// readAll returns a summary of each event, and then the status that closed the socket.
func (r *rig) readAll(conn *websocket.Conn) []string {
	var seen []string
	for {
		_, text, err := conn.Read(r.ctx)
		if err != nil {
			return append(seen, websocket.CloseStatus(err).String())
		}
		var event engine.Event
		r.check(json.Unmarshal(text, &event))
		seen = append(seen, strings.TrimSuffix(fmt.Sprint(event.Type, ":", event.Code, event.Reason, ":", event.Seq), ":0"))
	}
}

func TestEveryFrameIsAnsweredBeforeTheSocketCloses(t *testing.T) {
	r := newRig(t)
	r.Do(func(s *workertest.State) { s.Echo = true })
	seen := r.readAll(r.dial(r.attachFrame(), `{"type":"heartbeat","seq":1}`, `{"type":"signal","seq":2,"signal":2}`,
		`{"type":"input","seq":3,"data_base64":"aGk="}`, `{"type":"close_stdin","seq":4}`))
	for _, want := range []string{"control_accepted::1", "control_accepted::2", "input_accepted::3", "stdout::1", "control_accepted::4", "process_exited:"} {
		if !slices.Contains(seen, want) {
			t.Errorf("%s is not among %q", want, seen)
		}
	}
	if seen[0] != "attached:" || !slices.Equal(seen[len(seen)-2:], []string{"closed:backend_closed", "StatusNormalClosure"}) {
		t.Errorf("got %q", seen)
	}
}

func TestASignalPassesAFullWindowOfInput(t *testing.T) {
	r := newRig(t)
	r.Do(func(s *workertest.State) { s.InputBlocked = true })
	conn := r.dial(r.attachFrame())
	for seq := range engine.InputWindowBytes / engine.MaxInputBytes {
		r.send(conn, fmt.Sprintf(`{"type":"input","seq":%d,"data_base64":%q}`, seq+1, base64.StdEncoding.EncodeToString(make([]byte, engine.MaxInputBytes))))
	}
	r.send(conn, `{"type":"signal","seq":99,"signal":2}`, `{"type":"close"}`)
	want := []string{"attached:", "process_started:", "control_accepted::99", "closed:client_closed", "StatusNormalClosure"}
	if seen := r.readAll(conn); !slices.Equal(seen, want) {
		t.Errorf("got %q", seen)
	}
	r.check(r.Await(r.ctx, func(s *workertest.State) bool { return s.Releases == 1 && s.Readers == 0 }))
}

func TestLostInputEndsTheSocketRetryably(t *testing.T) {
	r := newRig(t)
	r.Do(func(s *workertest.State) { s.AgentAway = true })
	seen := r.readAll(r.dial(r.attachFrame(), `{"type":"input","seq":1,"data_base64":"aGk="}`))
	if want := []string{"attached:", "process_started:", "error:service_unavailable", "closed:error", "StatusTryAgainLater"}; !slices.Equal(seen, want) {
		t.Errorf("got %q", seen)
	}
}

func TestBadFramesEndTheSocket(t *testing.T) {
	r := newRig(t)
	tooLarge := base64.StdEncoding.EncodeToString(make([]byte, engine.MaxInputBytes+1))
	for code, conversations := range map[engine.Code][][]string{
		engine.CodeUnauthorized: {{`{"type":"input"}`}, {`{"type":"attach"}`}, {`{"type":"attach","token":"` + r.token("fs_1") + `"}`}},
		engine.CodeInvalidRequest: {
			{`hello`},
			{r.attachFrame(), r.attachFrame()},
			{r.attachFrame(), `{"type":"signal","signal":65}`},
			{r.attachFrame(), `{"type":"resize","cols":80}`},
			{r.attachFrame(), `{"type":"input","seq":1,"data_base64":"!"}`},
			{r.attachFrame(), `{"type":"input","seq":1,"data_base64":"` + tooLarge + `"}`},
		},
	} {
		for _, frames := range conversations {
			seen := r.readAll(r.dial(frames...))
			if want := []string{"error:" + string(code), "closed:error", "StatusPolicyViolation"}; !slices.Equal(seen[max(0, len(seen)-3):], want) {
				t.Errorf("%.100q gave %q", frames, seen)
			}
		}
	}
	r.check(r.Await(r.ctx, func(s *workertest.State) bool { return s.Readers == 0 && s.Releases == 0 && len(s.Input) == 0 }))
}

func TestASocketThatNeverAttachesIsClosed(t *testing.T) {
	r := newRig(t, func(s *Server) { s.attachTimeout = time.Millisecond })
	if seen := r.readAll(r.dial()); !slices.Equal(seen, []string{"StatusPolicyViolation"}) {
		t.Errorf("got %q", seen)
	}
}
