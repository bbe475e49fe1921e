package guestapi

import (
	"context"
	"errors"
	"fmt"

	"example.com/space/engine"
)

// The limits of watching. A watch that exceeds one ends with an error, after the events that it had collected.
const (
	MaxWatches       = 64
	MaxWatchedDirs   = 16384
	MaxPendingEvents = 16384
)

// WatcherID names a watch whose events wait in the agent.
type WatcherID string

// WatchOptions says how to watch a folder.
type WatchOptions struct {
	Recursive bool `json:"recursive,omitempty"`
	// Details adds a description of each file that still exists when its event is fetched.
	Details bool `json:"details,omitempty"`
	// Remote admits a network filesystem, where changes made by other machines go unseen.
	Remote bool `json:"remote,omitempty"`
}

// WatchEvent is an event, and the details that were asked for.
type WatchEvent struct {
	engine.FileEvent
	Details *FileDetails `json:"details,omitempty"`
}

// Events is a stream of changes.
type Events struct{ call *call }

// Watch returns once the folder is watched. The watch ends with the call.
func (c *Client) Watch(ctx context.Context, target FileTarget, options WatchOptions) (*Events, error) {
	call, err := c.openAccepted(ctx, Request{Op: OpWatch, File: target, Watch: options})
	if err != nil {
		return nil, err
	}
	return &Events{call}, nil
}

// Next waits for an event.
func (e *Events) Next() (WatchEvent, error) {
	frame, err := e.call.receive()
	if err != nil {
		return WatchEvent{}, err
	}
	return e.call.event(frame)
}

// Close ends the watch.
func (e *Events) Close() error { return e.call.Close() }

// AddWatcher starts a watch that lasts until RemoveWatcher, also through a capture. The caller makes up the id.
func (c *Client) AddWatcher(ctx context.Context, id WatcherID, target FileTarget, options WatchOptions) error {
	return c.do(ctx, Request{Op: OpAddWatcher, Watcher: id, File: target, Watch: options})
}

// RemoveWatcher ends a watch, and drops its events.
func (c *Client) RemoveWatcher(ctx context.Context, id WatcherID) error {
	return c.do(ctx, Request{Op: OpRemoveWatcher, Watcher: id})
}

// MaxPollBytes bounds the frames that answer one PollWatcher.
const MaxPollBytes = 8 << 20

// PollWatcher takes the events since the last poll, without waiting. Those beyond MaxPollBytes stay for the next.
func (c *Client) PollWatcher(ctx context.Context, id WatcherID) ([]WatchEvent, error) {
	call, err := c.open(ctx, Request{Op: OpPollWatcher, Watcher: id})
	if err != nil {
		return nil, err
	}
	defer call.Close()
	var events []WatchEvent
	for received := 0; received <= MaxPollBytes+MaxAgentPayload; {
		frame, err := call.receive()
		if err != nil || frame.Type == FrameDone {
			return events, err
		}
		event, err := call.event(frame)
		if err != nil {
			return nil, err
		}
		if len(events) == MaxPendingEvents { // a tiny one takes ten times its size in memory
			break
		}
		events, received = append(events, event), received+len(frame.Payload)
	}
	return nil, call.broken(errors.New("too many events"))
}

func (c *call) event(frame Frame) (WatchEvent, error) {
	var event WatchEvent
	if err := c.decode(frame, FrameFileEvent, &event); err != nil {
		return WatchEvent{}, err
	}
	switch event.Type {
	case engine.FileCreated, engine.FileWritten, engine.FileRemoved, engine.FileRenamed, engine.FileAltered:
	default:
		return WatchEvent{}, c.broken(fmt.Errorf("event of type %.40q", event.Type))
	}
	if event.Details != nil && !event.Details.vet() {
		return WatchEvent{}, c.broken(errImpossibleFile)
	}
	return event, nil
}
