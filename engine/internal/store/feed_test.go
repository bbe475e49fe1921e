package store

import (
	"fmt"
	"slices"
	"testing"

	"example.com/space/engine"
)

func TestAFeedHearsEveryTopicOfALargeCommit(t *testing.T) {
	s := open(t)
	feed := s.Follow()
	defer feed.Close()
	want := make([]Topic, 1000)
	for i := range want {
		want[i] = Topic(engine.NewSandboxID())
	}
	check(t, s.write(t.Context(), s.relaxed, func(t *transaction) error { t.announce(want...); return nil }))
	var got []Topic
	for len(got) < len(want) {
		receive(t, feed.Ready(), "a change")
		topics, lost := feed.Take()
		equal(t, lost, false)
		got = append(got, topics...)
	}
	equal(t, slices.Equal(got, want), true)
}

func TestAFeedThatLagsOrIsCutOffSaysSo(t *testing.T) {
	s := &Store{}
	feed := s.Follow()
	for name, lose := range map[string]func(){"cut off": s.bus.publishAll, "lagging": func() {
		for i := range 3 * maxFeedTopics {
			s.bus.publish(Topic(fmt.Sprint(i)))
		}
	}} {
		lose()
		receive(t, feed.Ready(), name)
		topics, lost := feed.Take()
		equal(t, lost && len(topics) == 0, true)
		s.bus.publish(TopicWork, TopicWork)
		topics, lost = feed.Take()
		equal(t, fmt.Sprint(topics, lost), "[work] false")
	}
	feed.Close()
	equal(t, len(s.bus.feeds), 0)
}
