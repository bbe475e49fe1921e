package console

import (
	"strings"
	"testing"
)

func TestTablesAlignByWidthAndKeepEscapesAsText(t *testing.T) {
	var out strings.Builder
	err := (&Console{Out: &out}).Table([]string{"NAME", "STATE"}, [][]string{{"日本語", "a"}, {"e\u0301🙂", "b"}, {"\x1b[2J\t", ""}})
	want := "NAME        STATE\n日本語      a\ne\u0301🙂         b\n\\x1b[2J\\t   -\n"
	if err != nil || out.String() != want {
		t.Errorf("got\n%s\nwant\n%s\n%v", &out, want, err)
	}
}
