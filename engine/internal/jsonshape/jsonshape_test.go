package jsonshape

import (
	"strings"
	"testing"
)

func TestTheBoundsAreExactAndSkipStrings(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	list := func(count int) string { return "[" + strings.Repeat("0,", count-1) + "0]" }
	for text, passes := range map[string]bool{
		nested(MaxDepth): true, nested(MaxDepth + 1): false,
		list(MaxValues): true, list(MaxValues + 1): false,
		"[" + strings.Repeat("{},", 1000) + "{}]":    true,
		`"\"` + nested(99) + list(2*MaxValues) + `"`: true,
		`["\\",` + nested(MaxDepth) + "]":            false,
		`"\`:                                         true,
	} {
		if err := Check([]byte(text)); (err == nil) != passes {
			t.Errorf("%.50s, of %d bytes: got %v", text, len(text), err)
		}
	}
}
