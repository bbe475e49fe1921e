package service

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"example.com/space/engine"
)

// burstSeconds is how many seconds' worth of requests a token may make at once.
const burstSeconds = 5

// requestRates has a token bucket for each token that was used lately. Each copy of the API counts for itself.
type requestRates struct {
	mu      sync.Mutex
	buckets map[engine.TokenID]*rate.Limiter
	swept   time.Time
}

func (r *requestRates) take(token engine.TokenID, perSecond int, now time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.swept) > time.Minute { // a full bucket is as good as a new one
		maps.DeleteFunc(r.buckets, func(_ engine.TokenID, l *rate.Limiter) bool { return l.TokensAt(now) >= float64(l.Burst()) })
		r.swept = now
	}
	bucket := r.buckets[token]
	if bucket == nil || bucket.Limit() != rate.Limit(perSecond) {
		bucket = rate.NewLimiter(rate.Limit(perSecond), burstSeconds*min(perSecond, 1<<30))
		r.buckets[token] = bucket
	}
	if bucket.AllowN(now, 1) {
		return nil
	}
	return engine.Errorf(engine.CodeRateLimited,
		"the token is over its %d requests a second: slow down, or ask the administrator for `space org set ORG --max-request-rate`",
		perSecond).WithReason(engine.ReasonRequestRate)
}
