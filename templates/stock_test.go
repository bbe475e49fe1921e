package templates

import (
	"slices"
	"strings"
	"testing"
)

func TestStockKnowsItsNamesAndNoOthers(t *testing.T) {
	if names := StockNames(); !slices.Equal(names, []string{"nodejs", "python-data"}) {
		t.Errorf("got %q", names)
	}
	for _, name := range append(StockNames(), "", "base", "nodejs/../nodejs") {
		if text, ok := Stock(name); ok != slices.Contains(StockNames(), name) || ok != strings.HasSuffix(text, "USER user\n") {
			t.Errorf("%q: got %q, %v", name, text, ok)
		}
	}
}
