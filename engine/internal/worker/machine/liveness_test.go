package machine

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func never() bool { return false }

func answersAfter(delay time.Duration) func(context.Context) bool {
	return func(ctx context.Context) bool {
		select {
		case <-time.After(delay):
			return true
		case <-ctx.Done():
			return false
		}
	}
}

func TestOnlyALongSilenceWithoutExcuseCounts(t *testing.T) {
	const late = silenceLimit - 2*time.Second
	for name, c := range map[string]struct {
		ping func(context.Context) bool
		// From these times on the ping is answered at once, the guest is excused, or is heard on another connection.
		answers, excused, heard time.Duration
		answered, silent        bool
	}{
		"slow":              {ping: answersAfter(late), answered: true},
		"hung":              {ping: answersAfter(time.Hour), silent: true},
		"refusing":          {ping: func(context.Context) bool { return false }, silent: true},
		"refusing at first": {ping: func(context.Context) bool { return false }, answers: late, answered: true},
		"excused":           {ping: answersAfter(time.Hour), excused: late},
		"busy with output":  {ping: answersAfter(time.Hour), heard: late},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, began := newLiveness(), time.Now()
				past := func(moment time.Duration) bool { return moment > 0 && time.Since(began) >= moment }
				answered := p.probe(t.Context(), func(ctx context.Context) bool { return past(c.answers) || c.ping(ctx) }, func() bool {
					p.heard.Store(past(c.heard))
					return past(c.excused)
				})
				if answered != c.answered || p.silent() != c.silent {
					t.Errorf("answered: %t, silent: %t", answered, p.silent())
				}
			})
		})
	}
}

func TestASilenceEndsAllWaitsUntilTheGuestIsRevived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newLiveness()
		near, _ := net.Pipe()
		conn := p.watch(near)
		waiting, cancel := p.bound(t.Context())
		defer cancel()
		go p.probe(t.Context(), answersAfter(time.Hour), never)
		_, writeErr := conn.Write([]byte("x"))
		_, readErr := conn.Read(make([]byte, 1))
		<-waiting.Done()
		for _, err := range []error{writeErr, readErr, context.Cause(waiting)} {
			if !errors.Is(err, errSilent) {
				t.Errorf("got %v", err)
			}
		}

		p.clearSilent()
		near, far := net.Pipe()
		go func() { _, _ = far.Write([]byte("x")) }()
		if _, err := p.watch(near).Read(make([]byte, 1)); err != nil || !p.heard.Load() {
			t.Errorf("got %v, heard: %t", err, p.heard.Load())
		}
	})
}
