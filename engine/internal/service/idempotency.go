package service

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"example.com/space/engine/internal/keylock"
	"example.com/space/engine/internal/store"
)

// Key makes a mutation safe to repeat. With an empty Value, each request runs.
type Key struct {
	Value string
	// Method and Path are those of the management API's route. The key is bound to them and to the request's body.
	Method, Path string
}

const maxKeyBytes = 255

// seed is the UUID in the id of whatever a request creates. Requests with one key share it, so they cannot create twice.
type seed string

// once runs a mutation, or replays the response that its key already has. A failure is not kept, so its retry runs again.
func once[Body, Out any](
	ctx context.Context, s *shared, caller Caller, key Key, body Body, mutate func(seed) (Out, error),
) (out Out, err error) {
	if key.Value == "" {
		return mutate(seed(uuid.Must(uuid.NewV7()).String()))
	}
	if len(key.Value) > maxKeyBytes || strings.ContainsFunc(key.Value, func(r rune) bool { return r < ' ' || r > '~' }) {
		return out, invalid("the Idempotency-Key must be at most %d characters of printable ASCII", maxKeyBytes)
	}
	unlock, err := s.keys.Lock(ctx, orgKey{caller.Org, key.Value})
	if err != nil {
		return out, err
	}
	defer unlock()
	// The fingerprint is of the parsed body, so spacing and the order of fields do not count.
	request, err := json.Marshal(struct {
		Method, Path string
		Caller       store.Owner
		Body         Body
	}{key.Method, key.Path, caller.Owner, body})
	if err != nil {
		return out, err
	}
	claimed, err := s.Store.ClaimKey(ctx, caller.Org, key.Value, fmt.Sprintf("%x", sha256.Sum256(request)))
	if err != nil {
		return out, err
	}
	if claimed.Response != nil {
		err = json.Unmarshal(claimed.Response, &out)
		return out, err
	}
	if out, err = mutate(seed(claimed.Seed)); err != nil {
		return out, err
	}
	response, err := json.Marshal(out)
	if err == nil {
		// A client that has disconnected is the one that will retry.
		err = s.Store.KeepResponse(context.WithoutCancel(ctx), caller.Org, key.Value, response)
	}
	if err != nil {
		s.Log.Warn("could not keep a response for replay", "path", key.Path, "error", err)
	}
	return out, nil
}

// Acknowledgement is the result of a request that has nothing else to report.
type Acknowledgement struct {
	OK bool `json:"ok"`
}

type orgKey struct {
	org store.OrgID
	key string
}

// keyLocks makes requests with the same key take turns within a process, so that even a mutation that creates nothing,
// like a signal, happens once.
type keyLocks = keylock.Locks[orgKey]
