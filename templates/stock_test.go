package templates

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

func TestStockKnowsItsNamesAndNoOthers(t *testing.T) {
	if names := StockNames(); !slices.Equal(names, []string{Browser, CodeInterpreter, Desktop, "dev", Docker, E2BBase, "nodejs", "python-data"}) {
		t.Errorf("got %q", names)
	}
	for _, name := range append(StockNames(), "", "base", "nodejs/../nodejs") {
		recipe, ok := Stock(name)
		if ok != slices.Contains(StockNames(), name) || ok != strings.HasSuffix(recipe.Dockerfile, "USER user\n") {
			t.Errorf("%q: got %q, %v", name, recipe.Dockerfile, ok)
		}
		for _, installed := range StockPackages(name) {
			if !strings.Contains(recipe.Dockerfile, " "+installed+" ") || strings.Contains(StockFrom(name, "other").Dockerfile, "apt-get") {
				t.Errorf("%s does not install %s exactly once: %s", name, installed, recipe.Dockerfile)
			}
		}
	}
}

func TestARecipeCarriesItsFilesUnchanged(t *testing.T) {
	recipe, _ := Stock(CodeInterpreter)
	parsed, err := parser.Parse(strings.NewReader(recipe.Dockerfile))
	if err != nil {
		t.Fatal(err)
	}
	carried := map[string]parser.Heredoc{}
	for _, instruction := range parsed.AST.Children {
		for _, heredoc := range instruction.Heredocs {
			carried[heredoc.Name] = heredoc
		}
	}
	sources, _ := filepath.Glob(CodeInterpreter + "/code_interpreter/*.??")
	sources = append(sources, CodeInterpreter+"/install.sh", CodeInterpreter+"/requirements.txt")
	if len(carried) != len(sources) {
		t.Errorf("it carries %d files, want %q", len(carried), sources)
	}
	for _, source := range sources {
		want, err := os.ReadFile(source)
		if got := carried[filepath.Base(source)]; err != nil || got.Expand || got.Content != string(want) {
			t.Errorf("%s: got %+v, %v", source, got, err)
		}
	}
}
