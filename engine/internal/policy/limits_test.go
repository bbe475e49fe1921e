package policy

import (
	"fmt"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/limittest"
)

func TestChangesCannotGrowAPolicyWithoutEnd(t *testing.T) {
	source, path := engine.NetworkNone.Policy(), "/"+strings.Repeat("a", 300<<10)
	var err error
	accepted := 0
	for _, rule := range hosts(8, "test") {
		rule.PathPrefixes = []string{path}
		if source, err = Change(source, engine.ChangeNetwork{Allow: []engine.Destination{rule}}); err != nil {
			break
		}
		accepted++
	}
	if accepted != 3 || !strings.Contains(fmt.Sprint(err), "1 MiB") {
		t.Errorf("took %d changes, and then said %v", accepted, err)
	}
}

func TestTooManyRulesAreRefusedUncompiled(t *testing.T) {
	if _, err := Canonical(sized(engine.MaxNetworkRules)); err != nil {
		t.Fatal(err)
	}
	source := sized(50 * engine.MaxNetworkRules)
	limittest.Within(t, 1<<20, func() {
		_, whole := Canonical(source)
		_, changed := Change(engine.NetworkNone.Policy(), engine.ChangeNetwork{Allow: source.Egress.Allow})
		for _, err := range []error{whole, changed} {
			if !strings.Contains(fmt.Sprint(err), "1024 rules") {
				t.Errorf("got %v", err)
			}
		}
	})
}

// Punycode takes time by a name's length times its distinct letters.
func TestALongNameIsRefusedUnencoded(t *testing.T) {
	var name strings.Builder
	for i := range 20_000 {
		name.WriteRune(rune(0x4e00 + i))
	}
	limittest.Within(t, 32<<10, func() {
		if _, err := ParseHost(name.String()); engine.CodeOf(err) != engine.CodeInvalidRequest {
			t.Errorf("got %v", err)
		}
	})
}

func TestARequestsPathIsReadOnceForAllRules(t *testing.T) {
	p, err := Compile(sized(engine.MaxNetworkRules), nil)
	if err != nil {
		t.Fatal(err)
	}
	request := Request{Method: "GET", Path: strings.Repeat("/%41", 8<<10)}
	limittest.Within(t, 8<<20, func() {
		if verdict := p.Request(Target{Host: Host{Name: "a.test"}, Port: 443}, request); !verdict.Allowed {
			t.Errorf("got %+v", verdict)
		}
	})
}
