package guestapi

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"example.com/space/engine"
)

const legacyNoUser = `no user \"ada\" in the sandbox's /etc/passwd: name one that exists, or give a uid`

func TestReasonsOfFailures(t *testing.T) {
	for payload, want := range map[string]engine.ErrorReason{
		// What the first release's agent sends.
		`{"code":"invalid_request","message":"` + legacyNoUser + `"}`:              engine.ReasonNoUser,
		`{"code":"not_found","message":"/a: no such file or directory"}`:           engine.ReasonNoFile,
		`{"code":"not_found","message":"rename /a /b: no such file or directory"}`: engine.ReasonNoFile,
		`{"code":"invalid_request","message":"/etc/passwd/a: not a directory"}`:    engine.ReasonNoFile,
		`{"code":"failed_precondition","message":"/a: no space left on device: ` +
			`remove some files, or create a sandbox with a larger disk"}`: engine.ReasonGuestDiskFull,
		`{"code":"not_found","message":"the watch has ended, because /a was moved: watch its new path"}`: "",
		`{"code":"forbidden","message":"/a: read-only file system"}`:                                     "",

		// What a later agent may send.
		`{"code":"not_found","message":"reworded","reason":"no_such_file"}`: engine.ReasonNoFile,
		`{"code":"not_found","message":"x","reason":"unknown_route"}`:       "",
	} {
		var failure Failure
		if err := json.Unmarshal([]byte(payload), &failure); err != nil {
			t.Fatal(err)
		}
		if got := engine.ReasonOf(failure.asError()); got != want {
			t.Errorf("%s has the reason %q, want %q", payload, got, want)
		}
	}
}

func TestReasonsOfExits(t *testing.T) {
	for payload, want := range map[string]engine.ErrorReason{
		`{"code":126,"status":"exited","message":"` + legacyNoUser + `"}`:                             engine.ReasonNoUser,
		`{"code":127,"status":"exited","message":"no user: command not found in the sandbox's PATH"}`: "",
		`{"code":126,"status":"exited","message":"reworded","reason":"no_such_user"}`:                 engine.ReasonNoUser,
		`{"code":0,"status":"exited","reason":"output_open"}`:                                         "",
	} {
		if exit, err := decodeExit(Frame{Type: FrameExit, Payload: []byte(payload)}); err != nil || exit.Reason != want {
			t.Errorf("%s gave %+v and %v, want the reason %q", payload, exit, err, want)
		}
	}
}

// The agent and the worker both apply Printable, so the second pass must change nothing.
func TestPrintableIsBoundedAndStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		got := Printable(strings.Repeat(piece, rapid.IntRange(1, 300).Draw(t, "count")))
		if len(got) > maxMessageBytes || !utf8.ValidString(got) || strings.ContainsAny(got, "\x1b\n") || Printable(got) != got {
			t.Fatalf("got %q", got)
		}
	})
}
