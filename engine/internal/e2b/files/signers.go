package files

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/store"
)

const (
	maxRecent = 256
	// maxRows bounds the sandboxes and the keys that a search reads, and maxTries their pairs.
	maxRows  = 20_000
	maxTries = 200_000
	// A search that finds nothing is followed by a rest of this many times its length, which bounds what callers without a token can cost.
	restFactor = 9
	maxRest    = 2 * time.Second
	maxWait    = 5 * time.Second
)

// signers finds the access token behind a signature. A signed URL need not name its sandbox, so tokens are tried.
// Finding one grants nothing: it is then redeemed like any other.
type signers struct {
	edge *edge.Edge
	// turn lets one search run at a time.
	turn chan struct{}

	mu sync.Mutex
	// recent are the tokens of the last transfers, whose URLs need no search and so outlast a flood of bad ones.
	recent []string
}

func newSigners(e *edge.Edge) *signers { return &signers{edge: e, turn: make(chan struct{}, 1)} }

func (s *signers) remember(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.recent, token) {
		s.recent = append(s.recent[max(0, len(s.recent)+1-maxRecent):], token)
	}
}

// find searches only the named sandbox, if one is named.
func (s *signers) find(ctx context.Context, signed signature, named edge.ShortID) (string, error) {
	s.mu.Lock()
	recent := s.recent // It is only ever appended to.
	s.mu.Unlock()
	if i := slices.IndexFunc(recent, signed.madeWith); i >= 0 {
		return recent[i], nil
	}
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return "", ctx.Err()
	case <-time.After(maxWait):
		return "", edge.Errorf(http.StatusTooManyRequests, "too many signed URLs are waiting to be checked: try again")
	}
	began := time.Now()
	token, err := s.search(ctx, signed, named)
	if err == nil {
		<-s.turn
	} else {
		time.AfterFunc(min(restFactor*time.Since(began), maxRest), func() { <-s.turn })
	}
	return token, err
}

func (s *signers) search(ctx context.Context, signed signature, named edge.ShortID) (string, error) {
	sandboxes, err := s.candidates(ctx, named)
	if err != nil {
		return "", err
	}
	tokens, err := s.edge.Guests.NewestTokens(ctx, maxRows)
	if err != nil {
		return "", err
	}
	const administrator engine.TokenID = ""
	keys := map[store.OrgID][]engine.TokenID{store.DefaultOrg: {administrator}}
	for _, token := range tokens {
		keys[token.Org] = append(keys[token.Org], token.ID)
	}
	tries := 0
	for _, sandbox := range sandboxes {
		id := edge.Shorten(sandbox.ID)
		for _, key := range keys[sandbox.Org] {
			if token := s.edge.Grant(edge.ForEnvd, id, key); signed.madeWith(token) {
				return token, nil
			}
			if tries++; tries == maxTries {
				return "", errBadSignature
			}
		}
	}
	return "", errBadSignature
}

func (s *signers) candidates(ctx context.Context, named edge.ShortID) ([]store.Owned[engine.SandboxID], error) {
	if named == "" {
		return s.edge.Guests.NewestSandboxes(ctx, maxRows)
	}
	sandbox, err := s.edge.Find(ctx, named)
	return []store.Owned[engine.SandboxID]{{ID: sandbox.ID, Org: sandbox.Org}}, err
}
