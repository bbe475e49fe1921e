package netpolicy

import (
	"fmt"

	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

// Outcome says what a change did for a sandbox, a sentence a line, given the policy that came of it.
// It also reports whether a deny rule still wins over something that was allowed.
func Outcome(sandbox string, change engine.ChangeNetwork, result engine.NetworkPolicy) (sentences []string, overruled bool) {
	say := func(format string, a, b string) {
		sentences = append(sentences, termtext.Line(fmt.Sprintf(format, a, b)))
	}
	for _, denied := range change.Deny {
		say("%s may not reach %s now.", sandbox, denied.String())
	}
	for _, allowed := range change.Allow {
		if allowed.Domain == engine.HostName && len(allowed.Ports) == 0 { // this only lifts a deny rule
			say("%s may reach the allowed ports of %s now.", sandbox, allowed.String())
			continue
		}
		before := len(sentences)
		for _, denied := range result.Egress.Deny {
			if Overlap(allowed, denied) {
				overruled = true
				say("The rule allow %s is added, but the rule deny %s still wins wherever both match.", allowed.String(), denied.String())
			}
		}
		if len(sentences) == before {
			say("%s may reach %s now.", sandbox, allowed.String())
		}
	}
	return sentences, overruled
}
