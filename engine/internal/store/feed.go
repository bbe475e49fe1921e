package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"example.com/space/engine"
)

// maxFeedTopics bounds what a Feed remembers for a reader that lags.
const maxFeedTopics = 4096

// CommitLag bounds how long after its recorded time a write can appear: a transaction's limit, and as much for clocks that differ.
const CommitLag = 2 * writeTimeout

// Feed collects the topics that change, of all organizations. It never holds up a writer.
type Feed struct {
	bus   *bus
	ready chan struct{}
	// The bus's lock guards these.
	topics map[Topic]bool
	lost   bool
}

// Follow starts a Feed. Follow first and read second, so as to miss nothing.
func (s *Store) Follow() *Feed {
	feed := &Feed{bus: &s.bus, ready: make(chan struct{}, 1), topics: map[Topic]bool{}}
	s.bus.mu.Lock()
	defer s.bus.mu.Unlock()
	s.bus.feeds = append(s.bus.feeds, feed)
	return feed
}

// Ready signals when there may be something to Take.
func (f *Feed) Ready() <-chan struct{} { return f.ready }

// Take returns the topics that changed since the last call, sorted. If lost is set they are unknown, and anything may have changed.
func (f *Feed) Take() (topics []Topic, lost bool) {
	f.bus.mu.Lock()
	taken, lost := f.topics, f.lost
	f.topics, f.lost = map[Topic]bool{}, false
	f.bus.mu.Unlock()
	return slices.Sorted(maps.Keys(taken)), lost
}

// Close stops collecting.
func (f *Feed) Close() {
	f.bus.mu.Lock()
	defer f.bus.mu.Unlock()
	f.bus.feeds = slices.DeleteFunc(f.bus.feeds, func(other *Feed) bool { return other == f })
}

func (f *Feed) add(topic Topic) {
	if !f.lost {
		f.topics[topic] = true
	}
	if len(f.topics) > maxFeedTopics {
		f.lose()
	}
	nudge(f.ready)
}

func (f *Feed) lose() {
	clear(f.topics)
	f.lost = true
	nudge(f.ready)
}

// announceEach runs a statement that returns the ids of what it changed, and announces them.
func (t *transaction) announceEach(query string, args ...any) (changed int, err error) {
	ids, err := collect(t, scanOne[Topic], query, args...)
	t.announce(ids...)
	return len(ids), err
}

// FinishedSince returns when each of the organization's operations finished, if that was at or after since.
func (s *Store) FinishedSince(ctx context.Context, org OrgID, since time.Time) (map[engine.OperationID]time.Time, error) {
	finished := map[engine.OperationID]time.Time{}
	_, err := list(ctx, s, func(row scanner) (none struct{}, err error) {
		var id engine.OperationID
		var at micros
		err = row.Scan(&id, &at)
		finished[id] = at.time()
		return none, err
	}, `SELECT id, completed_at FROM operations WHERE completed_at >= $1 AND org_id = $2`, microsOf(since), org)
	return finished, err
}

// Awake returns the organization's sandboxes that have a VM, for each worker that is not away.
func (s *Store) Awake(ctx context.Context, org OrgID) (map[engine.WorkerID][]engine.SandboxID, error) {
	awake := map[engine.WorkerID][]engine.SandboxID{}
	_, err := list(ctx, s, func(row scanner) (id engine.SandboxID, err error) {
		var worker engine.WorkerID
		err = row.Scan(&id, &worker)
		awake[worker] = append(awake[worker], id)
		return id, err
	}, `SELECT sandboxes.id, worker_id FROM sandboxes JOIN workers ON workers.id = worker_id
		WHERE org_id = $1 AND deleted_at IS NULL AND settled IN ('running', 'paused') AND NOT away`, org)
	return awake, err
}
