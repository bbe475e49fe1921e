package service

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"time"

	"example.com/space/engine"
)

// BuildLog is the events of one build. Close it after use.
type BuildLog struct {
	io.ReadCloser
	builds *Builds
	caller Caller
	build  engine.Build
	follow bool
	// lost is why the worker has no log, if it has none.
	lost error
}

// OpenLog opens a build's events. With follow they go on until the build ends.
func (s *Builds) OpenLog(ctx context.Context, caller Caller, id engine.BuildID, follow bool) (*BuildLog, error) {
	// The state is read before the log, so that the end is never sent after only a part of the log.
	build, err := s.get(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	log := &BuildLog{builds: s, caller: caller, build: build, follow: follow}
	builder, err := s.builder(ctx, build.Worker)
	if err == nil {
		log.ReadCloser, err = builder.BuildLog(ctx, build.ID, follow && !build.State.Done())
	}
	if err != nil {
		// A worker that has lost a build has no log, and the store will say so. One that is away may return.
		if !build.State.Done() && engine.CodeOf(err) != engine.CodeNotFound {
			return nil, err
		}
		log.ReadCloser, log.lost = io.NopCloser(strings.NewReader("")), err
	}
	return log, nil
}

// Relay calls send with each event that comes after the given one. The last is engine.BuildEnded, if the build has ended.
func (l *BuildLog) Relay(ctx context.Context, after engine.Seq, send func(engine.BuildEvent) error) (err error) {
	if l.lost != nil {
		text := "the build's log is not available: " + l.lost.Error()
		err = send(engine.BuildEvent{Type: engine.BuildNotice, Time: time.Now().UTC(), Text: text})
	}
	for lines := json.NewDecoder(l); err == nil; {
		var event engine.BuildEvent
		if err = lines.Decode(&event); errors.Is(err, io.EOF) {
			err = nil
			break
		}
		if err == nil && event.Seq > after {
			err = send(event)
		}
	}
	build := l.build
	if err == nil && l.follow {
		build, err = l.builds.awaitEnd(ctx, l.caller, build)
	}
	if err == nil && build.State.Done() {
		err = send(engine.BuildEvent{Type: engine.BuildEnded, Time: *build.EndedAt, Build: &build})
	}
	return err
}
