package guest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

func TestTokens(t *testing.T) {
	a, ctx := bootAgent(t), t.Context()
	zero := a.clientWith(guestapi.Token{})
	check(t, zero.Ping(ctx))
	check(t, zero.Freeze(ctx))
	check(t, zero.Activate(ctx, guestapi.Identity{}))
	_, err := zero.Stat(ctx, guestapi.FileTarget{Path: "/"}, false)
	wantCode(t, err, engine.CodeForbidden)
	wantCode(t, a.Ping(ctx), engine.CodeForbidden)

	check(t, zero.Activate(ctx, a.identity()))
	check(t, zero.Activate(ctx, a.identity()))
	check(t, a.Ping(ctx))
	wantCode(t, zero.Ping(ctx), engine.CodeForbidden)
	wantCode(t, zero.Activate(ctx, guestapi.Identity{Token: guestapi.Token{9}}), engine.CodeForbidden)
}

func TestStartWaitsForTheThaw(t *testing.T) {
	a := newAgent(t)
	check(t, a.Freeze(t.Context()))
	spec := guestapi.ProcessSpec{ID: engine.NewProcessID(), CreateCommand: shell("true")}
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := a.Start(brief, spec); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a start while frozen gave %v", err)
	}
	_, err := a.Attach(t.Context(), spec.ID, 0)
	wantCode(t, err, engine.CodeNotFound)
	check(t, a.Activate(t.Context(), a.identity()))
	a.run(shell("echo thawed")).want(0, engine.ExitExited, "thawed\n")
}

func TestNothingStartsAfterShutdown(t *testing.T) {
	a := newAgent(t)
	check(t, a.Shutdown(t.Context()))
	_, err := a.Start(t.Context(), guestapi.ProcessSpec{ID: engine.NewProcessID(), CreateCommand: shell("true")})
	wantCode(t, err, engine.CodeFailedPrecondition)
}

func TestAnUnknownOperationAsksForARestart(t *testing.T) {
	err := new(Server).dispatch(&call{Request: guestapi.Request{Op: "newer"}})
	if wantCode(t, err, engine.CodeFailedPrecondition); !strings.Contains(err.Error(), "`space restart`") {
		t.Errorf("got %v", err)
	}
}
