package sandboxes

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

func TestMetadataFiltersSurviveTheirEscapes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		metadata := rapid.MapOf(rapid.StringN(1, 8, -1), rapid.String()).Draw(t, "metadata")
		pairs := url.Values{}
		for key, value := range metadata {
			pairs.Set(url.PathEscape(key), url.PathEscape(value))
		}
		parsed, err := parseMetadata(pairs.Encode())
		if err != nil || !maps.Equal(parsed, metadata) {
			t.Fatalf("got %q, %v", parsed, err)
		}
	})
}

func TestPagesHoldEachItemOnceWhileItemsGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want, got []edge.ShortID
		for range rapid.IntRange(0, 12).Draw(t, "count") {
			want = append(want, edge.Shorten(engine.NewSandboxID()))
		}
		left := slices.Clone(want)
		limit, order := rapid.IntRange(1, 5).Draw(t, "limit"), rapid.SampledFrom([]string{"asc", "desc"}).Draw(t, "order")
		if order == "desc" {
			slices.Reverse(want)
		}
		for token, more := "", true; more; more = token != "" {
			reply := httptest.NewRecorder()
			request := httptest.NewRequest(http.MethodGet, fmt.Sprintf("/?limit=%d&order=%s&nextToken=%s", limit, order, token), nil)
			items, err := page(&edge.Call{W: reply, R: request}, slices.Clone(left), func(id edge.ShortID) edge.ShortID { return id })
			if err != nil || len(items) > limit {
				t.Fatalf("got %d items, %v", len(items), err)
			}
			got, token = append(got, items...), reply.Header().Get("X-Next-Token")
			if rapid.Bool().Draw(t, "killed") {
				left = slices.DeleteFunc(left, func(id edge.ShortID) bool { return slices.Contains(items, id) })
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
