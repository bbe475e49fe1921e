package policy

import (
	"fmt"
	"strings"
	"testing"

	"example.com/space/engine"
)

func hosts(count int, suffix string) (all []engine.Destination) {
	for i := range count {
		all = append(all, engine.Destination{Domain: fmt.Sprintf("host%d.%s", i, suffix)})
	}
	return all
}

// sized has that many rules, of which half deny one path of a.test each.
func sized(count int) engine.NetworkPolicy {
	source := engine.NetworkNone.Policy()
	source.Egress.Allow = append(hosts(count/2-1, "test"), engine.Destination{Domain: "a.test"})
	for i := range count / 2 {
		source.Egress.Deny = append(source.Egress.Deny, engine.Destination{Domain: "a.test", PathPrefixes: []string{fmt.Sprint("/private/", i)}})
	}
	return source
}

func atBothSizes(b *testing.B, name string, run func(b *testing.B, rules int)) {
	for _, rules := range []int{100, 1000} {
		b.Run(fmt.Sprintf("%s/%d", name, rules), func(b *testing.B) { b.ReportAllocs(); run(b, rules) })
	}
}

func BenchmarkScale(b *testing.B) {
	atBothSizes(b, "compile", func(b *testing.B, rules int) {
		for source := sized(rules); b.Loop(); {
			if _, err := Compile(source, nil); err != nil {
				b.Fatal(err)
			}
		}
	})
	atBothSizes(b, "change", func(b *testing.B, rules int) {
		for source, change := sized(rules/2), (engine.ChangeNetwork{Allow: hosts(rules/2, "new.test")}); b.Loop(); {
			if _, err := Change(source, change); err != nil {
				b.Fatal(err)
			}
		}
	})
	// The path grows with the rules, since a guest chooses it.
	atBothSizes(b, "match", func(b *testing.B, rules int) {
		p, err := Compile(sized(rules), nil)
		if err != nil {
			b.Fatal(err)
		}
		target, request := Target{Host: Host{Name: "a.test"}, Port: 443}, Request{Method: "GET", Path: strings.Repeat("/path", rules/5)}
		for b.Loop() {
			if verdict, _ := p.Connection(target); !verdict.Allowed || !p.Request(target, request).Allowed {
				b.Fatal("the request was refused")
			}
		}
	})
}
