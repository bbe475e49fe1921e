package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// sample runs the tests in testdata/sample whose names match, with a list of that text.
func sample(t *testing.T, tests, list string, quiet bool) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "list")
	if err := os.WriteFile(path, []byte(list), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CGO_ENABLED", "0")
	var output strings.Builder
	command := []string{"go", "test", "-v", "-run", tests, "./testdata/sample"}
	err := run(options{list: path, step: "unit", quiet: quiet, command: command}, &output)
	return output.String(), err
}

func expectText(t *testing.T, text string, present, absent []string) {
	t.Helper()
	for _, part := range present {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	for _, part := range absent {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

func TestEachUnlistedSkipIsReportedAsTheLineThatAllowsIt(t *testing.T) {
	list := "# A comment.\n* | needs a cat | No cats.\nother | needs a dog | Only in another step.\n"
	output, err := sample(t, "Skips|Passes", list, false)
	if err == nil {
		t.Fatal("unlisted skips were allowed")
	}
	expectText(t, output, []string{"--- PASS: TestPasses", "all is well", "ok  \t"}, nil)
	expectText(t, err.Error(), []string{"TestSkips/dog", "TestSkipsSilently"}, []string{"TestSkips/cat"})

	_, lines, _ := strings.Cut(err.Error(), "\n")
	output, err = sample(t, "Skips|Passes", list+lines, true)
	if err != nil || !strings.HasPrefix(output, "ok  \t") || strings.Count(output, "\n") != 1 {
		t.Errorf("with those lines, a quiet run gave %q and %v", output, err)
	}
}

func TestAQuietRunShowsFailures(t *testing.T) {
	output, err := sample(t, "Passes|Fails|Panics", "", true)
	if err == nil {
		t.Error("a failure was lost")
	}
	expectText(t, output,
		[]string{"--- FAIL: TestFails", "first line", "second line", "panic: oh no", "goroutine ", "FAIL\t"},
		[]string{"TestPasses", "all is well"})
}

func TestARunWithoutResultsFails(t *testing.T) {
	if _, err := sample(t, "NoSuchTest", "", false); err == nil {
		t.Error("a run of no tests passed")
	}
}

func TestABadListIsRefusedWithItsLine(t *testing.T) {
	for _, line := range []string{"unit | no reason", "unit | no reason | ", "unit |  | no message", "unit | ( | why"} {
		if _, err := sample(t, "Passes", "\n"+line, false); err == nil || !strings.Contains(err.Error(), "list:2:") {
			t.Errorf("%q gave %v", line, err)
		}
	}
}
