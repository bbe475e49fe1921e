package netpolicy

import (
	"runtime"
	"strings"
	"testing"
)

func TestABombIsRefusedUnexpanded(t *testing.T) {
	const head = "egress:\n  default_action: deny\n  allow: "
	repeats := func(rule string) string { return head + "[&r " + rule + strings.Repeat(", *r", 5000) + "]" }
	if policy, err := Parse([]byte(repeats("{domain: a.test}"))); err != nil || len(policy.Egress.Allow) != 5001 {
		t.Errorf("plain aliases gave %d rules, %v", len(policy.Egress.Allow), err)
	}
	for name, c := range map[string]struct{ text, mention string }{
		"aliases of a list":  {repeats("{methods: [" + strings.Repeat("GET, ", 5000) + "GET]}"), "100000 values"},
		"aliases of a text":  {repeats("a.test/" + strings.Repeat("a", 100_000)), "4 MiB"},
		"an alias of itself": {head + "&r [*r]", "32 deep"},
		"repeated keys":      {head + "{" + strings.Repeat("a: 1, ", 40_000) + "}", "too many keys"},
		"nesting":            {head + strings.Repeat("[", 1<<20), "max depth"},
		"size":               {strings.Repeat("#", MaxBytes+1), "4 MiB"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Parse([]byte(c.text))
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), c.mention) || allocated > 64<<20 {
			t.Errorf("%s: got %v, after allocating %d bytes", name, err, allocated)
		}
	}
}
