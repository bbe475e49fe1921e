// Package sessionwire encodes a session's events and frames: as raw records, which the Go SDK and the calls to workers
// use, and as JSON for other clients. Output and input are nearly all of the traffic, so their JSON bypasses
// encoding/json, which is slower: see the benchmarks.
package sessionwire

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strconv"

	"example.com/space/engine"
)

// MaxMessageBytes is the size of the largest event or frame.
const MaxMessageBytes = 1 << 20

const (
	beforeType = `{"type":"`
	beforeSeq  = `","seq":`
	beforeData = `,"data_base64":"`
	afterData  = `"}`
)

// AppendEvent appends the event as one line of JSON.
func AppendEvent(buffer []byte, event engine.Event) ([]byte, error) {
	if event.Type == engine.EventStdout || event.Type == engine.EventStderr {
		return appendChunk(buffer, string(event.Type), event.Seq, event.Data), nil
	}
	text, err := json.Marshal(event)
	return append(buffer, text...), err
}

// ParseFrame reads a frame. The result shares no memory with text.
func ParseFrame(text []byte) (engine.Frame, error) {
	if seq, data, ok := parseChunk(text, string(engine.FrameInput)); ok {
		return engine.Frame{Type: engine.FrameInput, Seq: seq, Data: data}, nil
	}
	var frame engine.Frame
	err := json.Unmarshal(text, &frame)
	return frame, err
}

func appendChunk(buffer []byte, kind string, seq engine.Seq, data []byte) []byte {
	buffer = append(append(append(buffer, beforeType...), kind...), beforeSeq...)
	buffer = append(strconv.AppendUint(buffer, uint64(seq), 10), beforeData...)
	return append(base64.StdEncoding.AppendEncode(buffer, data), afterData...)
}

// parseChunk reads exactly what appendChunk writes, and leaves any other spelling to encoding/json.
func parseChunk(text []byte, kind string) (engine.Seq, []byte, bool) {
	var ok bool
	for _, prefix := range [...]string{beforeType, kind, beforeSeq} {
		if text, ok = bytes.CutPrefix(text, []byte(prefix)); !ok {
			return 0, nil, false
		}
	}
	digits, rest, hasData := bytes.Cut(text, []byte(beforeData))
	encoded, whole := bytes.CutSuffix(rest, []byte(afterData))
	if !hasData || !whole {
		return 0, nil, false
	}
	seq, err := strconv.ParseUint(string(digits), 10, 64)
	if err != nil {
		return 0, nil, false
	}
	data, err := base64.StdEncoding.AppendDecode(nil, encoded)
	return engine.Seq(seq), data, err == nil
}
