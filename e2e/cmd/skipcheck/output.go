package main

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// The lines that `go test -v` prints.
var (
	switchLine  = regexp.MustCompile(`^=== (RUN|PAUSE|CONT|NAME) +(\S*)`)
	resultLine  = regexp.MustCompile(`^ *--- (PASS|FAIL|SKIP): (\S+) \(`)
	logLine     = regexp.MustCompile(`^ +\S+\.go:\d+: (.*)`)
	packageLine = regexp.MustCompile(`^(ok  |FAIL)\t`)
)

// continuation starts the further lines of a log message.
const continuation = "        "

type skip struct {
	test     string
	messages []string
}

// testRun is one run of a test or subtest.
type testRun struct {
	// logs has the first line of each message. That of t.Skip is the last, unless a cleanup logs too.
	logs []string
	// hidden is set once the test has passed or been skipped.
	hidden bool
}

// heldLine waits for the result of its package. Its test is nil if it belongs to none, as a panic's lines do.
type heldLine struct {
	text string
	test *testRun
}

// testOutput is a writer that collects the skips in the output of `go test -v`, and passes that output on.
// It reads text, since the test programs that run in the Kind rig and the KVM lab cannot print JSON.
type testOutput struct {
	skips   []skip
	results int

	out     io.Writer
	quiet   bool
	partial []byte
	tests   map[string]*testRun
	current *testRun
	held    []heldLine
}

func newTestOutput(out io.Writer, quiet bool) *testOutput {
	return &testOutput{out: out, quiet: quiet, tests: map[string]*testRun{}, current: &testRun{}}
}

func (o *testOutput) Write(data []byte) (int, error) {
	o.partial = append(o.partial, data...)
	for {
		line, rest, found := bytes.Cut(o.partial, []byte("\n"))
		if !found {
			return len(data), nil
		}
		o.take(string(line))
		o.partial = rest
	}
}

// finish prints what is still held, as after a test program that was killed.
func (o *testOutput) finish() {
	if len(o.partial) > 0 {
		o.take(string(o.partial))
	}
	o.printHeld()
}

func (o *testOutput) take(line string) {
	test := o.parse(line)
	switch {
	case !o.quiet:
	case packageLine.MatchString(line):
		if strings.HasPrefix(line, "ok") {
			o.held = nil
		}
		o.printHeld()
	case test != nil || len(o.held) > 0:
		o.held = append(o.held, heldLine{line, test})
		return
	}
	fmt.Fprintln(o.out, line)
}

// parse returns the test that the line belongs to, if any.
func (o *testOutput) parse(line string) *testRun {
	if match := switchLine.FindStringSubmatch(line); match != nil {
		if match[1] == "RUN" { // Another package, or another pass, may have had a test of this name.
			delete(o.tests, match[2])
		}
		o.current = o.test(match[2])
		return o.current
	}
	if match := resultLine.FindStringSubmatch(line); match != nil && o.tests[match[2]] != nil {
		test := o.tests[match[2]] // A result without a start is only quoted in a log message.
		o.results++
		if test.hidden = match[1] != "FAIL"; match[1] == "SKIP" {
			o.skips = append(o.skips, skip{test: match[2], messages: test.logs})
		}
		return test
	}
	if match := logLine.FindStringSubmatch(line); match != nil && !strings.HasPrefix(line, continuation) {
		o.current.logs = append(o.current.logs, strings.TrimSpace(match[1]))
		return o.current
	}
	if strings.HasPrefix(line, continuation) {
		return o.current
	}
	return nil
}

func (o *testOutput) test(name string) *testRun {
	if o.tests[name] == nil {
		o.tests[name] = &testRun{}
	}
	return o.tests[name]
}

func (o *testOutput) printHeld() {
	for _, line := range o.held {
		if line.test == nil || !line.test.hidden {
			fmt.Fprintln(o.out, line.text)
		}
	}
	o.held = nil
}
