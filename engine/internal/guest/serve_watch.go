package guest

import (
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/files"
	"example.com/space/engine/internal/guestapi"
)

// watches counts all watches, and holds those that are polled.
type watches struct {
	mu     sync.Mutex
	count  int
	polled map[guestapi.WatcherID]*files.Watch
}

func (s *Server) watch(c *call) error {
	switch c.Op {
	case guestapi.OpPollWatcher:
		watch, err := s.watches.find(c.Watcher, false)
		if err == nil {
			_, err = sendEvents(c, watch, guestapi.MaxPollBytes)
		}
		return c.done(err)
	case guestapi.OpRemoveWatcher:
		watch, err := s.watches.find(c.Watcher, true)
		if err == nil {
			s.watches.end(watch)
		}
		return c.done(err)
	}
	if c.Root != "" {
		return engine.Errorf(engine.CodeInvalidRequest, "a watch cannot be confined to a root")
	}
	target, err := files.Resolve(c.File, s.accounts, c.defaults)
	if err != nil {
		return err
	}
	watch, err := s.watches.start(target, c.Watch)
	if err != nil {
		return err
	}
	if c.Op == guestapi.OpAddWatcher {
		return c.done(s.watches.keep(c.Watcher, watch))
	}
	defer s.watches.end(watch)
	return streamEvents(c, watch)
}

func (w *watches) start(target files.Target, options guestapi.WatchOptions) (*files.Watch, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.count == guestapi.MaxWatches {
		return nil, engine.Errorf(engine.CodeFailedPrecondition, "the sandbox has %d watches, which is the limit: stop some", w.count)
	}
	watch, err := target.Watch(options)
	if err == nil {
		w.count++
	}
	return watch, files.Classify(err)
}

func (w *watches) end(watch *files.Watch) {
	watch.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count--
}

func (w *watches) keep(id guestapi.WatcherID, watch *files.Watch) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.polled[id] != nil {
		watch.Close()
		w.count--
		return engine.Errorf(engine.CodeConflict, "watcher %.80q exists: choose another id", id)
	}
	if w.polled == nil {
		w.polled = map[guestapi.WatcherID]*files.Watch{}
	}
	w.polled[id] = watch
	return nil
}

func (w *watches) find(id guestapi.WatcherID, forget bool) (*files.Watch, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	watch := w.polled[id]
	if watch == nil {
		return nil, engine.Errorf(engine.CodeNotFound, "watcher %.80q does not exist: it was removed, or the sandbox has restarted", id)
	}
	if forget {
		delete(w.polled, id)
	}
	return watch, nil
}

// sendEvents encodes before it sends, so that a slow caller does not hold up the watch.
func sendEvents(c *call, watch *files.Watch, maxBytes int) (sent int, err error) {
	var frames []byte
	sent, err = watch.Take(func(event guestapi.WatchEvent) bool {
		frames = append(frames, guestapi.EncodeJSON(guestapi.FrameFileEvent, event)...)
		return len(frames) < maxBytes
	})
	if sent == 0 {
		return 0, files.Classify(err)
	}
	return sent, c.send(frames)
}

func streamEvents(c *call, watch *files.Watch) error {
	if err := c.done(nil); err != nil {
		return err
	}
	left := make(chan struct{})
	go func() {
		defer close(left)
		_, _ = c.frames.Next() // The caller sends nothing more.
	}()
	for {
		if sent, err := sendEvents(c, watch, guestapi.MaxChunkBytes); err != nil {
			return err
		} else if sent > 0 {
			continue
		}
		select {
		case <-watch.Changed():
		case <-left:
			return nil
		}
	}
}
