package dockerfile

import (
	"strings"
	"testing"

	"github.com/moby/buildkit/frontend/dockerfile/shell"
	"pgregory.net/rapid"
)

func TestGrowthIsNeverUnderestimated(t *testing.T) {
	text := rapid.SampledFrom([]string{"", "x", "xxxxxxxx", "$A", "$E", `\}`, "`}", "'}'", "'$0$0'", `\$A`})
	var words *rapid.Generator[string]
	words = rapid.OneOf(text, rapid.Custom(func(t *rapid.T) string {
		start := rapid.SampledFrom([]string{"${A//?/", "${A///", "${A//*/", "${E//*/", "${A/x/", "${E:-"}).Draw(t, "start")
		return start + text.Draw(t, "text") + words.Draw(t, "inner") + "}"
	}))
	rapid.Check(t, func(t *rapid.T) {
		word, escape := words.Draw(t, "word"), rapid.SampledFrom([]rune("\\`")).Draw(t, "escape")
		v := variables{values: map[string]string{"A": "xxxxxxxxx", "E": ""}, budget: maxVariableBytes}
		if expanded, _ := v.expand(shell.NewLex(escape), word); len(expanded) > v.growth.most {
			t.Fatalf("it made %d bytes, and the bound was %d", len(expanded), v.growth.most)
		}
	})
}

func TestPlainReplacementsDoNotCompound(t *testing.T) {
	v := variables{values: map[string]string{"V": "1.2/3"}, budget: maxVariableBytes}
	expanded, err := v.expand(shell.NewLex('\\'), strings.Repeat(`${V//./_}${V//\//-}`, 100))
	if err != nil || expanded != strings.Repeat("1_2/31.2-3", 100) {
		t.Errorf("got %.40q, %v", expanded, err)
	}
}
