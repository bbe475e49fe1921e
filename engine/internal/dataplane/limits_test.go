package dataplane

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/limittest"
	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/internal/sessionwire"
	"example.com/space/engine/internal/slots"
)

func (r *rig) tokenOf(sandbox engine.SandboxID, session engine.SessionID) string {
	return r.server.tokens.Sign(sessiontoken.Grant{Session: session, Sandbox: sandbox, ExpiresAt: time.Now().Add(time.Hour)})
}

func (r *rig) occupy(table *slots.Table[engine.SandboxID], sandbox engine.SandboxID, count int) {
	for range count {
		r.check(table.Hold(r.ctx, sandbox))
	}
}

func TestEveryRouteCountsAgainstItsSandbox(t *testing.T) {
	r, sandbox := newRig(t), engine.NewSandboxID()
	r.occupy(r.server.ports, sandbox, slots.PerSandbox)
	r.occupy(r.server.calls, sandbox, slots.PerSandbox)
	for _, e := range endpoints() {
		token := r.tokenOf(sandbox, sessionOf(e))
		if e.id == "attachSession" {
			if got := r.readAll(r.dial(`{"type":"attach","token":"` + token + `"}`)); got[0] != "error:"+string(engine.CodeRateLimited) {
				t.Errorf("%s: %q", e.id, got)
			}
		} else if got := r.visit(e, http.Header{"Authorization": {"Bearer " + token}}); got.Code != http.StatusTooManyRequests || !strings.Contains(got.Body.String(), "4096") {
			t.Errorf("%s: %d %s", e.id, got.Code, got.Body)
		}
	}
	if got := r.request(http.MethodGet, eventsPath+"?follow=false", r.token(process), ""); got.status != http.StatusOK {
		t.Errorf("another sandbox got %d", got.status)
	}
}

func TestATunnelHoldsItsPlaceUntilItCloses(t *testing.T) {
	r, sandbox := newPortRig(t), engine.NewSandboxID()
	listener := r.listen("127.0.0.1")
	session := r.session(listener.Addr())
	session.Token = r.tokenOf(sandbox, session.SessionID)
	r.occupy(r.server.ports, sandbox, slots.PerSandbox-1)
	last, err := r.dialPort(session)
	r.check(err)
	if got := r.request(http.MethodGet, session.URL, session.Token, ""); got.status != http.StatusTooManyRequests || got.header.Get("Retry-After") == "" {
		t.Errorf("one more got %d %v", got.status, got.header)
	}
	r.check(r.server.calls.Hold(r.ctx, sandbox))
	far, err := listener.Accept()
	r.check(err)
	_, _ = far.Close(), last.Close()
	for r.server.ports.Hold(r.ctx, sandbox) != nil {
		r.check(r.ctx.Err())
		time.Sleep(time.Millisecond)
	}
}

func TestEndlessPathsAreRefused(t *testing.T) {
	r := newRig(t)
	for _, e := range batchEndpoints() {
		paths, reply := &limittest.Endless{Unit: strings.Repeat("a\x00", 2048)}, httptest.NewRecorder()
		request := httptest.NewRequestWithContext(r.ctx, e.method, targetOf(e), paths)
		request.Header.Set("Authorization", "Bearer "+r.token(sessionOf(e)))
		limittest.Within(t, 6*guestapi.MaxBatchBytes, func() { r.server.ServeHTTP(reply, request) })
		if reply.Code != http.StatusBadRequest || !strings.Contains(reply.Body.String(), "32 MiB") || paths.Taken() > guestapi.MaxBatchBytes {
			t.Errorf("%s: got %d %s, after %d bytes", e.id, reply.Code, reply.Body, paths.Taken())
		}
	}
}

func TestAnEndlessMessageEndsTheSocket(t *testing.T) {
	r := newRig(t)
	for name, frames := range map[string][]string{"a stranger's": nil, "after the attach": {r.attachFrame()}} {
		limittest.Within(t, 16*sessionwire.MaxMessageBytes, func() {
			conn := r.dial(frames...)
			message, err := conn.Writer(r.ctx, websocket.MessageText)
			r.check(err)
			// It is never finished, so only a limit can end it.
			_, _ = io.CopyN(message, &limittest.Endless{Head: `"`, Unit: "aaaaaaaa"}, sessionwire.MaxMessageBytes+64<<10)
			if seen := r.readAll(conn); !slices.Contains(seen, fmt.Sprint(websocket.StatusMessageTooBig)) {
				t.Errorf("%s: got %q", name, seen)
			}
		})
	}
}
