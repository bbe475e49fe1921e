package contextdir

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"example.com/space/engine"
)

// Limits bound a context.
type Limits struct {
	Files int
	Bytes int64
}

func (l Limits) check(entries map[string]engine.ContextEntry) error {
	var total int64
	files, bytes := map[string]int64{}, map[string]int64{}
	for name, entry := range entries {
		top, _, _ := strings.Cut(name, "/")
		files[top]++
		bytes[top] += entry.Size
		total += entry.Size
	}
	switch {
	case len(entries) > l.Files:
		return tooLarge(int64(l.Files), files, func(n int64) string { return humanize.Comma(n) + " files" })
	case total > l.Bytes:
		return tooLarge(l.Bytes, bytes, func(n int64) string { return humanize.IBytes(uint64(n)) })
	}
	return nil
}

func tooLarge(limit int64, shares map[string]int64, format func(int64) string) error {
	const maxShown = 3
	largest := slices.SortedFunc(maps.Keys(shares), func(a, b string) int { return cmp.Or(cmp.Compare(shares[b], shares[a]), cmp.Compare(a, b)) })
	largest = largest[:min(len(largest), maxShown)]
	for i, name := range largest {
		largest[i] = name + " (" + format(shares[name]) + ")"
	}
	return engine.Errorf(engine.CodeInvalidRequest,
		"the build's context is over the limit of %s. The largest parts are %s: list what the build does not need in .dockerignore",
		format(limit), strings.Join(largest, ", "))
}
