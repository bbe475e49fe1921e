package dockerfile

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"example.com/space/engine"
)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func parse(t *testing.T, text string, args map[string]string, target string) *File {
	t.Helper()
	file, err := Parse(text, Options{Args: args, Target: target})
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return file
}

var refused = []struct {
	text string
	line int
	says string
}{
	{"", 1, "no instructions"},
	{"ARG A", 1, "no FROM"},
	{"RUN x\nFROM a", 1, "only ARG"},
	{"FROM a\n\n# note\nRNU x", 4, "unknown instruction"},
	{"FROM a\nRUN <<EOF\nx", 2, "unterminated heredoc"},
	{"FROM a\nRUN \x00", 2, "NUL"},
	{"FROM a\n\n# caf\xe9\nRUN true", 3, "save the file as UTF-8"},
	{"FROM a\nRUN", 2, "needs a command"},
	{"FROM a\nENV A=\"x", 2, "quote"},
	{"FROM scratch\nWORKDIR ${A:?set A}", 2, "set A"},
	{"# syntax=example.com/other:1\nFROM a", 1, "frontend"},
	{"FROM $NOTHING", 1, "empty"},
	{"FROM --platform=linux/arm64 a", 1, "linux/arm64"},
	{"FROM a\nONBUILD FROM b", 2, "ONBUILD"},
	{"FROM a AS one\nONBUILD COPY x\nFROM one", 3, "the ONBUILD trigger"},
	{"FROM a\nRUN --device=gpu,required x", 2, "device"},
	{"FROM a\nRUN --mount=type=tmpfs,target=/ x", 2, "target"},
	{"FROM a\nADD --checksum=v1 git@example.com:a/b.git /x", 2, "not a commit"},
	{"FROM a\nADD https://example.com/b.git?brunch=v1 /x", 2, "brunch"},
	{"FROM a\nADD --checksum=sha256:12 https://example.com/b /x", 2, "checksum"},
	{"FROM a\nADD --checksum=sha256:12 b /x", 2, "URL"},
	{"FROM a\nCOPY https://example.com/b /x", 2, "use ADD"},
	{"FROM a\nCOPY --chmod=999 a /x", 2, "not a mode"},
	{"FROM a\nCOPY --unknown a /x", 2, "unknown"},
	{"FROM a\nCOPY --from=3 a /x", 2, "no stage 3"},
	{"FROM a\nCOPY --from=$B a /x", 2, "variable"},
	{"FROM a AS me\nCOPY --from=me a /x", 2, "defined before"},
	{"FROM a AS one\nCOPY --from=two a /x\nFROM one AS two", 2, "defined before"},
	{"FROM " + strings.Repeat("a", maxBaseBytes+1), 1, "over the limit"},
	{"FROM a\nEXPOSE http", 2, "not a port"},
	{"FROM scratch\nENV A=12345678\n" + strings.Repeat("ENV A=$A$A\n", 40), 21, "MiB"},
	{"FROM scratch\nENV A=12345678\nENV B=" + strings.Repeat("${A//?/", 8) + "$A" + strings.Repeat("}", 8), 3, "could expand"},
	{"FROM scratch\nENV A=" + strings.Repeat("a", 3000) + "\nENV B=${A//?/" + strings.Repeat("b", 3000) + "}", 3, "could expand"},
	{"FROM scratch\nENV B=" + strings.Repeat("${A:-", maxModifiers+1) + strings.Repeat("}", maxModifiers+1), 2, "split it"},
	{"FROM scratch AS a\nENV A=12345678\n" + strings.Repeat("ENV A=$A$A\n", 17) + "FROM a\nENV B=$A$A$A", 21, "MiB"},
	{"FROM a\n" + strings.Repeat("RUN x\n", maxInstructions), maxInstructions + 1, "instructions"},
}

func TestRefusalsNameTheirLine(t *testing.T) {
	for _, c := range refused {
		_, err := Parse(c.text, Options{})
		if engine.CodeOf(err) != engine.CodeInvalidRequest ||
			!strings.HasPrefix(err.Error(), fmt.Sprintf("Dockerfile line %d: ", c.line)) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.80q: got %v, want line %d and %q", c.text, err, c.line, c.says)
		}
	}
	if _, err := Parse("FROM a AS one", Options{Target: "two"}); err == nil || !strings.Contains(err.Error(), "one") {
		t.Errorf("an unknown target does not list the stages: %v", err)
	}
}

var outlines = []struct {
	text, target   string
	bases, sources []string
}{
	{text: "FROM scratch"},
	{text: "# syntax=docker/dockerfile:1.7-labs\nFROM --platform=$BUILDPLATFORM a", bases: []string{"a"}},
	{text: "ARG V=1\nARG I=a:$V-$TARGETARCH\nFROM $I", bases: []string{"a:1-amd64"}},
	{text: "FROM go AS go\nFROM GO", bases: []string{"go"}},
	{text: "FROM --platform=linux/arm64 a\nONBUILD RUN x\nCOPY x x\nFROM b", bases: []string{"b"}},
	{text: "FROM a AS One\nCOPY x .\nFROM b\nCOPY y .", target: "oNE", bases: []string{"a"}, sources: []string{"x"}},
	{text: "FROM a\nFROM b\nCOPY --from=0 x .\nCOPY --from=c y .\nRUN --mount=from=d,target=/d x", bases: []string{"a", "c", "d", "b"}},
	{text: "FROM a\nCOPY ./b/ /c *.go $HOME/\nRUN --mount=source=d,target=/d x", bases: []string{"a"}, sources: []string{"*.go", "b", "c", "d"}},
	{text: "FROM a\nARG D=src\nCOPY $D/x .\nADD https://example.com/y .\nCOPY <<E z\nE", bases: []string{"a"}, sources: []string{"src/x"}},
	{text: "FROM a\nCOPY x .\nRUN --mount=target=. x", bases: []string{"a"}, sources: []string{"."}},
	{text: "FROM a\nCOPY a/../../b /x\nRUN --mount=source=../c,target=/c x", bases: []string{"a"}, sources: []string{"b", "c"}},
	{text: "FROM a AS base\nFROM base\nADD git@example.com:a/b.git github.com/a/b /x/", bases: []string{"a", GitBase}, sources: []string{"github.com/a/b"}},
	{text: "FROM a AS b\nONBUILD COPY x x\nONBUILD COPY --from=c y y\nFROM b AS d\nFROM d", bases: []string{"a", "c"}, sources: []string{"x"}},
	// What the base's environment decides could be anything.
	{text: "FROM a AS b\nENV D=${APP:-x}\nFROM b\nCOPY $D/y .", bases: []string{"a"}, sources: []string{"."}},
	{text: "FROM a\nEXPOSE $PORT\nRUN --mount=type=cache,target=/c,uid=$UID x", bases: []string{"a"}, sources: []string{"."}},
}

func TestOutline(t *testing.T) {
	for _, c := range outlines {
		outline := parse(t, c.text, nil, c.target).Outline()
		expect(t, c.text, outline.Bases, c.bases)
		expect(t, c.text, outline.Sources[engine.MainContext], c.sources)
	}
}

func TestNamedContextsStandInForStagesAndImages(t *testing.T) {
	file, err := Parse("FROM a AS built\nCOPY unread /\nFROM docker.io/library/alpine:latest\nCOPY --from=built x /\n"+
		"COPY --from=more y /\nRUN --mount=from=more,source=z,target=/z x",
		Options{Contexts: map[engine.ContextName]string{"built": "", "more": "", "alpine": "other:1"}})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "the outline", file.Outline(),
		Outline{Bases: []string{"other:1"}, Sources: map[engine.ContextName][]string{"built": {"."}, "more": {"y", "z"}}})
}

func TestTriggersOfBasesRunOnceAndMayNameFurtherBases(t *testing.T) {
	known := map[string]engine.ImageConfig{
		"a": {OnBuild: []string{"ARG N", "COPY --from=b x /$N", `CMD ["x"]`}}, "b": {OnBuild: []string{"RUN never"}},
	}
	request := engine.CreateBuild{Dockerfile: "FROM a\nONBUILD RUN next\nENTRYPOINT y", Args: map[string]string{"N": "n"}}
	file, err := Load(request, func(draft []Stage, i int) (engine.ImageConfig, error) { return known[draft[i].Base], nil })
	if err != nil {
		t.Fatal(err)
	}
	stages, err := file.Plan(file.Bases)
	if err != nil || len(stages) != 2 || len(stages[0].Steps) != 1 || len(file.Notices()) > 0 {
		t.Fatalf("got %+v, %q, %v", stages, file.Notices(), err)
	}
	copied := stages[1].Steps[2]
	expect(t, "the trigger", fmt.Sprint(copied.Line, " ", copied.Text, " ", copied.Copies[0].Dest), "1 ONBUILD COPY --from=b x /$N /n")
	expect(t, "the new triggers", stages[1].Config.OnBuild, []string{"RUN next"})
	expect(t, "the trigger's CMD", stages[1].Config.Cmd, nil)
}

func TestWorkdirKeepsItsFinalSlash(t *testing.T) {
	stage := plan(t, "FROM scratch\nWORKDIR /a//b/\nRUN x", nil)[0]
	expect(t, "the folders", []string{stage.Config.Workdir, stage.Steps[2].Run.Cwd}, []string{"/a/b/", "/a/b"})
}

func TestUnusedArgumentsGiveNotices(t *testing.T) {
	args := map[string]string{"A": "", "B": "", "TYPO": "", "http_proxy": "", "TARGETARCH": "amd64"}
	notices := parse(t, "ARG A\nFROM a\nARG B", args, "").Notices()
	if len(notices) != 1 || !strings.Contains(notices[0], "TYPO") {
		t.Errorf("got %q", notices)
	}
}

func TestEncodingsReadTheSame(t *testing.T) {
	const clean = "# escape=`\nFROM scratch\nRUN a `\n  b\nRUN <<EOF\n#!/bin/sh\né\nEOF\nCOPY <<EOF /f\nx\nEOF\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{windows, "\ufeff" + windows, wide} {
		expect(t, text, plan(t, text, nil), plan(t, clean, nil))
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range refused {
		f.Add(c.text)
	}
	for _, c := range outlines {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse(text, Options{Args: map[string]string{"A": "1"}})
		if err != nil {
			if engine.CodeOf(err) != engine.CodeInvalidRequest || !strings.HasPrefix(err.Error(), "Dockerfile line ") {
				t.Fatalf("the error has no line: %v", err)
			}
			return
		}
		outline, bases := file.Outline(), map[string]engine.ImageConfig{}
		for _, base := range outline.Bases {
			bases[base] = engine.ImageConfig{Env: map[string]string{"APP": "app"}}
		}
		stages, _ := file.Plan(bases) // it may refuse what a draft could not know
		for i, stage := range stages {
			for _, step := range stage.Steps {
				if slices.Max(append(step.StageReads(), stage.Parent)) >= StageIndex(i) {
					t.Errorf("stage %d reads one that is not built yet", i)
				}
			}
		}
		if !outline.Covers(outlineOf(stages)) {
			t.Errorf("the plan reads %q, and the outline has only %q", outlineOf(stages).Sources, outline.Sources)
		}
	})
}
