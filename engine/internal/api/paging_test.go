package api_test

import (
	"fmt"
	"net/http"
	"testing"

	"example.com/space/engine"
)

// BenchmarkScale reads every page of the list of sandboxes, on each listener.
func BenchmarkScale(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		s := stock(b, count, count)
		for _, list := range []struct {
			name string
			page func(cursor string) (int, string)
		}{{"pages", s.nativePage}, {"e2b-pages", s.e2bPage}} {
			b.Run(fmt.Sprintf("%s/%d", list.name, count), func(b *testing.B) {
				defer func(outer testing.TB) { s.TB = outer }(s.TB)
				s.TB = b
				b.ReportAllocs()
				for b.Loop() {
					total, cursor := list.page("")
					for cursor != "" {
						var more int
						more, cursor = list.page(cursor)
						total += more
					}
					equal(b, total, count)
				}
			})
		}
	}
}

func (s *stocked) nativePage(cursor string) (count int, next string) {
	page := decode[engine.Page[struct{}]](s.get(sandboxes+"?cursor="+cursor), http.StatusOK)
	if page.NextCursor != nil {
		next = *page.NextCursor
	}
	return len(page.Data), next
}

func (s *stocked) e2bPage(cursor string) (count int, next string) {
	reply := s.get(s.e2b + e2bSandboxes + "?nextToken=" + cursor)
	return len(decode[[]struct{}](reply, http.StatusOK)), reply.header.Get("X-Next-Token")
}
