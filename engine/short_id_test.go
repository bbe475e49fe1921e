package engine_test

import (
	"strings"
	"testing"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"example.com/space/engine"
)

func drawID(t *rapid.T) string {
	return engine.SandboxIDPrefix + uuid.UUID(rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "uuid")).String()
}

func TestEveryPrintedFormOfAnIDMatchesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := drawID(t)
		short, digits := engine.ShortID(id), id[len(engine.SandboxIDPrefix):]
		for _, text := range []string{id, short, id[:22], short[len(engine.SandboxIDPrefix):], digits, strings.ReplaceAll(digits, "-", "")} {
			pattern, isID := engine.ParseIDPattern(engine.SandboxIDPrefix, text)
			isName := engine.CreateSandbox{Template: "base", Name: text}.Validate() == nil
			if !isID || !pattern.Matches(id) || pattern.Bare != isName {
				t.Fatalf("%s for %s: got %+v, %t", text, id, pattern, isID)
			}
		}
	})
}

func TestNoOtherPartOfAnIDMatchesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := drawID(t)
		digits := id[len(engine.SandboxIDPrefix):]
		start := digits[:rapid.IntRange(0, len(digits)-1).Draw(t, "length")]
		if strings.HasSuffix(id, start) && len(start) == engine.ShortIDDigits {
			t.Skip("the start is also the short id")
		}
		for _, text := range []string{start, "SBX_" + start, "snap_" + digits, id[:11], digits[29:], digits[27:]} {
			if pattern, _ := engine.ParseIDPattern(engine.SandboxIDPrefix, text); pattern.Matches(id) {
				t.Fatalf("%q matches %s", text, id)
			}
		}
	})
}
