package build

import (
	"context"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/build/steps"
)

const (
	// pollTime is how long a client's call waits for a request, which is less than proxies allow.
	pollTime = 20 * time.Second
	// answerTime is long enough for a user to touch a security key.
	answerTime = time.Minute
)

// agents passes the requests of a build's steps to the SSH agents of its client, which polls for them.
type agents struct {
	requests chan engine.AgentMessage

	mu      sync.Mutex
	lastID  int64
	waiting map[int64]chan []byte
}

func newAgents() *agents {
	return &agents{requests: make(chan engine.AgentMessage), waiting: map[int64]chan []byte{}}
}

func (a *agents) client(secrets engine.MountedSecrets) steps.Client {
	return steps.Client{MountedSecrets: secrets, AskAgent: a.ask}
}

func (a *agents) ask(ctx context.Context, agent string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	replies := make(chan []byte, 1)
	a.mu.Lock()
	a.lastID++
	message := engine.AgentMessage{ID: a.lastID, Agent: agent, Data: request}
	a.waiting[message.ID] = replies
	a.mu.Unlock()
	defer a.takeWaiter(message.ID)
	for requests := a.requests; ; {
		select {
		case requests <- message:
			requests = nil
		case reply := <-replies:
			return reply, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (a *agents) takeWaiter(id int64) chan []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer delete(a.waiting, id)
	return a.waiting[id]
}

// ExchangeAgentMessage implements workerapi.Builder.
func (s *Service) ExchangeAgentMessage(ctx context.Context, id engine.BuildID, reply engine.AgentMessage) (engine.AgentMessage, error) {
	b, err := s.find(id)
	if b == nil && err == nil {
		var kept *failure
		if kept, err = s.findFailure(id); err == nil {
			b = kept.build
		}
	}
	switch {
	case err != nil:
		return engine.AgentMessage{}, err
	case len(reply.Data) > guestapi.MaxAgentMessageBytes:
		return engine.AgentMessage{}, invalid("the agent's reply is over the limit of %d KiB", guestapi.MaxAgentMessageBytes>>10)
	}
	if waiter := b.agents.takeWaiter(reply.ID); waiter != nil {
		waiter <- reply.Data
	}
	select {
	case request := <-b.agents.requests:
		return request, nil
	case <-time.After(pollTime):
		return engine.AgentMessage{}, nil
	case <-ctx.Done():
		return engine.AgentMessage{}, ctx.Err()
	}
}
