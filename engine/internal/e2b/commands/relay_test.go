package commands

import (
	"bytes"
	"encoding/json"
	"io"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"example.com/space/engine"
)

type recorded []engine.Event

func (r *recorded) Close() error { return nil }

func (r *recorded) Next() (engine.Event, error) {
	if len(*r) == 0 {
		return engine.Event{}, io.EOF
	}
	next := (*r)[0]
	*r = (*r)[1:]
	return next, nil
}

func TestFramesHoldWholeCharactersAndEveryByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written := rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) })).Draw(t, "written")
		output := recorded{{Type: engine.EventProcessStarted, PID: 7}}
		for rest := written; len(rest) > 0; {
			cut := rapid.IntRange(1, len(rest)).Draw(t, "cut")
			output = append(output, engine.Event{Type: engine.EventStdout, Data: rest[:cut]}, engine.Event{Type: engine.EventStderr, Data: rest[:cut]})
			rest = rest[cut:]
		}
		output = append(output, engine.Event{Type: engine.EventProcessExited, Status: engine.ExitExited, ExitCode: new(0)})

		var stdout, stderr []byte
		err := (&relay{send: func(sent reply) error {
			if data := sent.Event.Data; data != nil {
				if utf8.Valid(written) && (!utf8.Valid(data.Stdout) || !utf8.Valid(data.Stderr)) {
					t.Fatalf("the frame %q cuts a character", *data)
				}
				stdout, stderr = append(stdout, data.Stdout...), append(stderr, data.Stderr...)
			}
			return nil
		}}).run(&output)
		if err != nil || !bytes.Equal(stdout, written) || !bytes.Equal(stderr, written) {
			t.Fatalf("got %q and %q, %v", stdout, stderr, err)
		}
	})
}

func TestEnds(t *testing.T) {
	for _, test := range []struct {
		status engine.ExitStatus
		code   int
		want   string
	}{
		{engine.ExitExited, 0, `{"exited":true,"status":"exit status 0"}`},
		{engine.ExitExited, 137, `{"exitCode":137,"exited":true,"status":"exit status 137","error":"exit status 137"}`},
		{engine.ExitSignaled, 143, `{"exitCode":-1,"status":"signal: terminated","error":"signal: terminated"}`},
		{engine.ExitTimedOut, 124, `{"exitCode":-1,"status":"signal: killed","error":"signal: killed"}`},
	} {
		if got, _ := json.Marshal(endOf(test.status, test.code)); string(got) != test.want {
			t.Errorf("%s with %d: got %s, want %s", test.status, test.code, got, test.want)
		}
	}
}
