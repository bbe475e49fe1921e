package store

import (
	"context"
	"sync"

	"example.com/space/engine"
)

// Topic names something in the store that can change. The id of a sandbox, snapshot, volume or build is its topic,
// and that of an operation changes once, when it finishes.
type Topic string

// The topics that are not about one sandbox.
const (
	// TopicWork changes when an operation is queued.
	TopicWork Topic = "work"
	// TopicPools changes with a pool's size, or the release that a tag points to.
	TopicPools Topic = "pools"
	// TopicStale changes when blobs are discarded.
	TopicStale Topic = "stale"
	// TopicWorkers changes with each report of a worker, and when one is marked away.
	TopicWorkers Topic = "workers"
	// TopicDeadlines changes when a deadline is set, or begins to count.
	TopicDeadlines Topic = "deadlines"
	// TopicTokens changes when a token is revoked.
	TopicTokens Topic = "tokens"
)

// SecretsTopic changes with the organization's secrets.
func SecretsTopic(org OrgID) Topic { return "secrets:" + Topic(org) }

// SandboxTopic changes with the sandbox and with its operations.
func SandboxTopic(id engine.SandboxID) Topic { return Topic(id) }

// Subscribe signals after each commit on the topic. Subscribe first and read second, so as to miss nothing.
// A signal says only "read again": several may merge into one, and some may be spurious.
func (s *Store) Subscribe(topic Topic) (signals <-chan struct{}, cancel func()) {
	return s.bus.subscribe(topic)
}

// Watch calls check now and after each change of the topic, until it is done, it fails, or ctx ends.
func (s *Store) Watch(ctx context.Context, topic Topic, check func() (done bool, err error)) error {
	signals, cancel := s.Subscribe(topic)
	defer cancel()
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-signals:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// bus notifies the subscribers in this process of commits. Its zero value is ready.
type bus struct {
	mu          sync.Mutex
	subscribers map[Topic]map[chan struct{}]bool
	feeds       []*Feed
}

func (b *bus) publish(topics ...Topic) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, topic := range topics {
		b.signal(topic)
		for _, feed := range b.feeds {
			feed.add(topic)
		}
	}
}

func (b *bus) publishAll() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for topic := range b.subscribers {
		b.signal(topic)
	}
	for _, feed := range b.feeds {
		feed.lose()
	}
}

func (b *bus) signal(topic Topic) {
	for signals := range b.subscribers[topic] {
		nudge(signals)
	}
}

func nudge(signals chan<- struct{}) {
	select {
	case signals <- struct{}{}:
	default:
	}
}

func (b *bus) subscribe(topic Topic) (<-chan struct{}, func()) {
	signals := make(chan struct{}, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.subscribers == nil {
		b.subscribers = map[Topic]map[chan struct{}]bool{}
	}
	if b.subscribers[topic] == nil {
		b.subscribers[topic] = map[chan struct{}]bool{}
	}
	b.subscribers[topic][signals] = true
	return signals, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.subscribers[topic], signals)
		if len(b.subscribers[topic]) == 0 {
			delete(b.subscribers, topic)
		}
	}
}
