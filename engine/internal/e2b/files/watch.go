package files

import (
	"crypto/rand"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/connectwire"
	"example.com/space/engine/internal/guestapi"
)

type watchRequest struct {
	Path               string `json:"path"`
	Recursive          bool   `json:"recursive"`
	IncludeEntry       bool   `json:"includeEntry"`
	AllowNetworkMounts bool   `json:"allowNetworkMounts"`
}

func (r watchRequest) options() guestapi.WatchOptions {
	return guestapi.WatchOptions{Recursive: r.Recursive, Details: r.IncludeEntry, Remote: r.AllowNetworkMounts}
}

type eventType string

var eventTypes = map[engine.FileEventType]eventType{
	engine.FileCreated: "EVENT_TYPE_CREATE", engine.FileWritten: "EVENT_TYPE_WRITE", engine.FileRemoved: "EVENT_TYPE_REMOVE",
	engine.FileRenamed: "EVENT_TYPE_RENAME", engine.FileAltered: "EVENT_TYPE_CHMOD",
}

type event struct {
	Name  string    `json:"name"`
	Type  eventType `json:"type"`
	Entry *entry    `json:"entry,omitempty"`
}

func eventOf(change guestapi.WatchEvent) event {
	told := event{Name: change.Name, Type: eventTypes[change.Type]}
	if change.Details != nil {
		told.Entry = new(entryOf(*change.Details))
	}
	return told
}

type watchMessage struct {
	Start      *connectwire.Empty `json:"start,omitempty"`
	Filesystem *event             `json:"filesystem,omitempty"`
	Keepalive  *connectwire.Empty `json:"keepalive,omitempty"`
}

type watcher struct {
	ID guestapi.WatcherID `json:"watcherId"`
}

type eventsReply struct {
	Events []event `json:"events,omitempty"`
}

func watchDir(c *connectwire.Call, in watchRequest, send func(watchMessage) error) error {
	events, err := c.Agent.Watch(c, targetOf(in.Path, c.User), in.options())
	if err != nil {
		return explain(err)
	}
	defer events.Close()
	for message := (watchMessage{Start: &connectwire.Empty{}}); ; {
		if err := send(message); err != nil {
			return err
		}
		change, err := events.Next()
		if err != nil {
			return err
		}
		message = watchMessage{Filesystem: new(eventOf(change))}
	}
}

func createWatcher(c *connectwire.Call, in watchRequest) (watcher, error) {
	id := guestapi.WatcherID(rand.Text())
	return watcher{id}, c.Agent.AddWatcher(c, id, targetOf(in.Path, c.User), in.options())
}

func watcherEvents(c *connectwire.Call, in watcher) (reply eventsReply, err error) {
	changes, err := c.Agent.PollWatcher(c, in.ID)
	for _, change := range changes {
		reply.Events = append(reply.Events, eventOf(change))
	}
	return reply, err
}

func removeWatcher(c *connectwire.Call, in watcher) (connectwire.Empty, error) {
	return connectwire.Empty{}, c.Agent.RemoveWatcher(c, in.ID)
}
