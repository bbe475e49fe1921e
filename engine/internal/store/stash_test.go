package store

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
)

func TestStashIsBoundedAndTakesItsBlobsAlong(t *testing.T) {
	s, ctx, stash := open(t), t.Context(), StashKind{Kind: "thing", MaxItems: 3, MaxBytes: 100}
	prefixes := map[string]blob.Prefix{}
	put := func(name string, size int64, failure error) error {
		return s.StashBlobs(ctx, DefaultOrg, stash, name, func(prefix blob.Prefix) (string, int64, error) {
			prefixes[name] = prefix
			return "v", size, failure
		})
	}
	expectGone := func(names ...string) {
		t.Helper()
		stale, err := s.StalePrefixes(ctx)
		check(t, err)
		for name, prefix := range prefixes {
			_, err := s.Stashed(ctx, DefaultOrg, stash, name)
			equal(t, engine.CodeOf(err) == engine.CodeNotFound, slices.Contains(names, name))
			equal(t, slices.Contains(stale, prefix), slices.Contains(names, name))
		}
	}
	check(t, errors.Join(put("a", 40, nil), put("b", 40, nil)))
	cut := errors.New("cut")
	equal(t, errors.Is(put("cut", 1, cut), cut), true)
	expectGone("cut")

	a, err := s.Stashed(ctx, DefaultOrg, stash, "a")
	check(t, err)
	for _, first := range []bool{true, false} {
		done, err := s.Restash(ctx, DefaultOrg, stash, a, "w")
		check(t, err)
		equal(t, done, first)
	}
	check(t, put("c", 40, nil))
	expectGone("cut", "b")
	check(t, errors.Join(put("d", 1, nil), s.Stash(ctx, DefaultOrg, stash, "plain", "v"), s.Trim(ctx, time.Now())))
	expectGone("cut", "b", "a")

	plain, err := s.Stashed(ctx, DefaultOrg, stash, "plain")
	check(t, err)
	_, err = s.Restash(ctx, DefaultOrg, stash, plain, strings.Repeat("v", 70))
	check(t, err)
	expectGone("cut", "b", "a", "c")

	_, err = s.Stashed(ctx, "another", stash, "d")
	equal(t, engine.CodeOf(err), engine.CodeNotFound)
	check(t, s.Trim(ctx, time.Now().Add(HistoryRetention+time.Hour)))
	expectGone("cut", "b", "a", "c", "d")
}
