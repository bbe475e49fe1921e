package relay

import (
	"context"
	"sync"
	"time"

	"example.com/space/engine/lib/termtext"
)

// Notices are what work in the background has to tell the user. A relay writes them to stderr, but not while a full-screen
// program runs.
type Notices chan string

// NewNotices returns a queue that drops what it has no room for.
func NewNotices() Notices { return make(Notices, 64) }

// Tell never blocks.
func (n Notices) Tell(news string) {
	select {
	case n <- news:
	default:
	}
}

// InBackground runs work until the returned function is called, which waits for it.
func InBackground(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() { cancel(); running.Wait() }
}

func (r *relay) showNotices() {
	for {
		select {
		case news := <-r.Notices:
			if r.Agent && r.screen != nil {
				r.screen.Overlay(termtext.Line("space: "+news), int(r.size().Cols))
				continue
			}
			for r.screen != nil && r.screen.IsAlternate() {
				select {
				case <-time.After(200 * time.Millisecond):
				case <-r.done:
					return
				}
			}
			r.report(news)
		case <-r.done:
			return
		}
	}
}
