package api

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

const (
	// stallLimit is how long a reader may take nothing before it is cut off.
	stallLimit = time.Minute
	// batchPause lets the commits of a busy moment gather, so that an object is read once for several.
	batchPause = 20 * time.Millisecond
)

func (s *Server) eventRoutes() {
	route(s, get("listStats", "/v1/stats", "Sample the CPU and memory of the sandboxes that have a VM"), s.listStats)
	events := get("streamEvents", "/v1/events", "Follow the organization's changes")
	events.Responses = map[string]*huma.Response{"200": {
		Description: "Events named by their type. One named error, whose data is {\"error\": ...}, says why the stream ends.",
		Content:     map[string]*huma.MediaType{eventStreamType: {Schema: schemaOf[engine.Change](s.schemas())}},
	}}
	stream(s, events, s.streamEvents)
}

type streamEventsInput struct {
	Initial bool   `query:"initial" doc:"Sends the present state of everything ahead of the event synced."`
	Stats   string `query:"stats" doc:"The interval between samples, from 1s to 1h. Without it there are none."`
}

func (in streamEventsInput) interval() (time.Duration, error) {
	if in.Stats == "" {
		return 0, nil
	}
	parsed, err := engine.ParseDuration(in.Stats)
	if interval := time.Duration(parsed); err == nil && interval >= engine.MinStatsInterval && interval <= engine.MaxStatsInterval {
		return interval, nil
	}
	return 0, invalid("stats=%.40q is not an interval from 1s to 1h: try stats=2s", in.Stats)
}

func (s *Server) streamEvents(c *call, in *streamEventsInput) error {
	interval, err := in.interval()
	if err != nil {
		return err
	}
	feed := s.Store.Follow()
	defer feed.Close()
	out := &changeWriter{muted: true}
	seen := newView(s, c, out.send)
	if err := seen.readAll(); err != nil {
		return err
	}
	out.start(c.w)
	if in.Initial {
		seen.replay()
	}
	out.send(engine.Change{Type: engine.ChangeSynced})

	samples := make(chan []engine.SandboxStats)
	if interval > 0 {
		var sampling sync.WaitGroup
		defer sampling.Wait()
		ctx, cancel := context.WithCancel(c)
		defer cancel()
		sampling.Go(func() { s.keepSampling(ctx, c.Org, interval, samples) })
	}
	if err := relayChanges(c, feed, seen, samples, out); err != nil && c.Err() == nil {
		out.event("error", map[string]*engine.Error{"error": s.refuse(c, err).body})
		_ = out.Flush() // The stream ends either way.
	}
	return nil
}

// relayChanges returns nil once the reader has gone.
func relayChanges(c *call, feed *store.Feed, seen *view, samples <-chan []engine.SandboxStats, out *changeWriter) (err error) {
	var expiry <-chan time.Time
	if c.ExpiresAt != nil {
		expiry = time.After(time.Until(*c.ExpiresAt))
	}
	keepAlive, sweep := time.Tick(engine.KeepAliveInterval), time.Tick(time.Minute)
	for err == nil && out.Flush() == nil {
		select {
		case <-feed.Ready():
			time.Sleep(batchPause)
			if topics, lost := feed.Take(); lost {
				err = seen.readAll()
			} else {
				err = seen.read(topics)
			}
		case stats := <-samples:
			out.send(engine.Change{Type: engine.ChangeStats, Stats: stats})
		case <-keepAlive:
			fmt.Fprint(out, ": keep-alive\n\n")
			// A worker stops being ready by silence alone, and word of a revocation may be held up.
			err = seen.read([]store.Topic{store.TopicTokens, store.TopicWorkers})
		case <-sweep:
			err = seen.sweep()
		case <-expiry:
			err = seen.checkToken()
		case <-c.Done():
			return nil
		}
	}
	return err
}

// changeWriter writes server-sent events. A failure sticks, and Flush reports it.
type changeWriter struct {
	*bufio.Writer
	muted bool
}

func (w *changeWriter) start(response http.ResponseWriter) {
	w.Writer, w.muted = bufio.NewWriterSize(impatient{startStream(response, eventStreamType)}, 32<<10), false
}

func (w *changeWriter) send(change engine.Change) {
	if !w.muted {
		change.Time = time.Now().UTC()
		w.event(string(change.Type), change)
	}
}

func (w *changeWriter) event(name string, data any) {
	fmt.Fprintf(w, "event: %s\ndata: ", name)
	_ = json.NewEncoder(w).Encode(data) // Flush reports it.
	fmt.Fprint(w, "\n")
}

// impatient gives each write stallLimit.
type impatient struct{ flusher }

func (i impatient) Write(data []byte) (int, error) {
	control := http.NewResponseController(i.w)
	_ = control.SetWriteDeadline(time.Now().Add(stallLimit)) // Where there are no deadlines, the reader can only hold up itself.
	defer control.SetWriteDeadline(time.Time{})              //nolint:errcheck // As above.
	return i.flusher.Write(data)
}
