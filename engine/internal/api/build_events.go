package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/space/engine"
)

type streamBuildInput struct {
	BuildParam
	Follow bool   `query:"follow" default:"true" doc:"With false, the stream stops at the present end of the log."`
	After  string `header:"Last-Event-ID" doc:"Resumes right after that event."`
}

func (s *Server) streamBuild(c *call, in *streamBuildInput) error {
	after, err := strconv.ParseUint(in.After, 10, 63)
	if in.After != "" && err != nil {
		return invalid("Last-Event-ID %.40q is not the id of an event: send a number", in.After)
	}
	// The state is read before the log, so that the end is never sent behind a part of it.
	build, err := s.build(c, in.BuildParam)
	if err != nil {
		return err
	}
	log, logErr := s.openBuildLog(c, build, in.Follow && !build.State.Done())
	if logErr != nil {
		// A worker that has lost a build has no log, and the store will say so. One that is away may return.
		if !build.State.Done() && engine.CodeOf(logErr) != engine.CodeNotFound {
			return logErr
		}
		log = io.NopCloser(strings.NewReader(""))
	}
	defer log.Close()
	out := startStream(c.w, eventStreamType)
	events := &buildEvents{out: out}
	defer events.keepAlive(c)()
	if logErr != nil {
		err = events.send(engine.BuildEvent{Type: engine.BuildNotice, Time: time.Now().UTC(), Text: "the build's log is not available: " + logErr.Error()})
	} else {
		err = events.relay(log, engine.Seq(after))
	}
	if err == nil && in.Follow {
		build, err = s.awaitBuild(c, c, build)
	}
	if err == nil && build.State.Done() {
		err = events.send(engine.BuildEvent{Type: engine.BuildEnded, Time: *build.EndedAt, Build: &build})
	}
	if err != nil {
		panic(http.ErrAbortHandler) // A clean end would say that this was all.
	}
	return nil
}

func (s *Server) openBuildLog(ctx context.Context, build engine.Build, follow bool) (io.ReadCloser, error) {
	builder, err := s.builder(ctx, build.Worker)
	if err != nil {
		return nil, err
	}
	return builder.BuildLog(ctx, build.ID, follow)
}

// buildEvents writes server-sent events, and comments between them.
type buildEvents struct {
	mu  sync.Mutex
	out io.Writer
}

func (e *buildEvents) write(text string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, err := io.WriteString(e.out, text)
	return err
}

func (e *buildEvents) send(event engine.BuildEvent) error {
	data, err := json.Marshal(event)
	if err != nil {
		return err
	}
	var id string
	if event.Seq != 0 {
		id = fmt.Sprintf("id: %d\n", event.Seq)
	}
	return e.write(fmt.Sprintf("event: %s\n%sdata: %s\n\n", event.Type, id, data))
}

func (e *buildEvents) relay(log io.Reader, after engine.Seq) error {
	for lines := json.NewDecoder(log); ; {
		var event engine.BuildEvent
		err := lines.Decode(&event)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && event.Seq > after {
			err = e.send(event)
		}
		if err != nil {
			return err
		}
	}
}

// keepAlive sends comments through a silent step. None follows stop.
func (e *buildEvents) keepAlive(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var sending sync.WaitGroup
	sending.Go(func() {
		for ticks := time.Tick(keepAliveInterval); ; {
			select {
			case <-ticks:
				_ = e.write(": keep-alive\n\n") // The next event finds a cut connection too.
			case <-ctx.Done():
				return
			}
		}
	})
	return func() { cancel(); sending.Wait() }
}
