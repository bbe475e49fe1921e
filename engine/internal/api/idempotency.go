package api

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"sync"

	"github.com/google/uuid"

	"example.com/space/engine/internal/store"
)

// KeyParam makes a mutation safe to repeat.
type KeyParam struct {
	Key string `header:"Idempotency-Key" maxLength:"255" pattern:"^[ -~]*$" patternDescription:"printable ASCII" doc:"Replays the first result for 24 hours."`
}

// seed is the UUID in the id of whatever a request creates. Requests with one key share it, so they cannot create twice.
type seed string

// once runs a mutation, or replays the response that its key already has. A failure is not kept: its retry runs again.
func once[Body, Out any](s *Server, c *call, key KeyParam, body Body, mutate func(seed) (Out, error)) (out Out, err error) {
	if key.Key != "" {
		unlock, err := s.keys.lock(c, orgKey{c.Org, key.Key})
		if err != nil {
			return out, err
		}
		defer unlock()
	}
	claimed, err := claim(s, c, key, body)
	if err != nil {
		return out, err
	}
	if claimed.Response != nil {
		err = json.Unmarshal(claimed.Response, &out)
		return out, err
	}
	if out, err = mutate(seed(claimed.Seed)); err != nil || key.Key == "" {
		return out, err
	}
	response, err := json.Marshal(out)
	if err == nil {
		// A client that has left is the one that will retry.
		err = s.Store.KeepResponse(context.WithoutCancel(c), c.Org, key.Key, response)
	}
	if err != nil {
		s.Log.Warn("could not keep a response for replay", "path", c.r.URL.Path, "error", err)
	}
	return out, nil
}

// claim binds the key to this request by this user. The fingerprint is of the parsed body, so spacing and the order of fields do not count.
func claim[Body any](s *Server, c *call, key KeyParam, body Body) (store.Claim, error) {
	if key.Key == "" {
		return store.Claim{Seed: uuid.Must(uuid.NewV7()).String()}, nil
	}
	request, err := json.Marshal(struct {
		Method, Path string
		Caller       store.Owner
		Body         Body
	}{c.r.Method, c.r.URL.Path, c.Owner, body})
	if err != nil {
		return store.Claim{}, err
	}
	fingerprint := sha256.Sum256(request)
	return s.Store.ClaimKey(c, c.Org, key.Key, hex.EncodeToString(fingerprint[:]))
}

type orgKey struct {
	org store.OrgID
	key string
}

// keyLocks makes twins in one process take turns, so that even a mutation that creates nothing, like a signal, happens once.
type keyLocks struct{ held sync.Map }

func (l *keyLocks) lock(ctx context.Context, key orgKey) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		holder, taken := l.held.LoadOrStore(key, released)
		if !taken {
			return func() { l.held.Delete(key); close(released) }, nil
		}
		select {
		case <-holder.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
