package sessionwire

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"example.com/space/engine"
)

func TestARecordIsWholeOrCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		event := engine.Event{
			Type: rapid.SampledFrom([]engine.EventType{engine.EventStdout, engine.EventStderr, engine.EventInputAccepted}).Draw(t, "type"),
			Seq:  engine.Seq(rapid.Uint64Min(1).Draw(t, "seq")),
			Data: rapid.SliceOfN(rapid.Byte(), 1, 50).Draw(t, "data"),
		}
		wire, _ := AppendRawEvent(RawKeepAlive(), event)
		if got, err := ReadMessage(bytes.NewReader(wire), ReadRawEvent); err != nil || !reflect.DeepEqual(got, event) {
			t.Fatalf("read %+v, %v", got, err)
		}
		cut := wire[:rapid.IntRange(0, len(wire)-1).Draw(t, "cut")]
		if _, err := ReadRawEvent(bytes.NewReader(cut)); err == nil || errors.Is(err, ErrMalformed) {
			t.Fatalf("a cut record gave %v", err)
		}
	})
}

func TestInputHasTheDocumentedLayout(t *testing.T) {
	frame := engine.Frame{Type: engine.FrameInput, Seq: 258, Data: []byte("hi")}
	wire := AppendRawInput(nil, frame)
	if string(wire) != "\x03\x00\x00\x00\x00\x00\x00\x01\x02\x00\x00\x00\x02hi" {
		t.Errorf("wrote %q", wire)
	}
	if got, err := ReadMessage(bytes.NewReader(wire), ReadRawInput); err != nil || !reflect.DeepEqual(got, frame) {
		t.Errorf("read %+v, %v", got, err)
	}
}

func TestMalformedRecords(t *testing.T) {
	for name, wire := range map[string][]byte{
		"an unknown kind": appendRecord(nil, 9, 1, nil),
		"broken JSON":     appendRecord(nil, kindJSON, 0, []byte("{")),
		"too large":       appendRecord(nil, kindStdout, 1, make([]byte, MaxMessageBytes+1)),
		"more behind it":  append(appendRecord(nil, kindStdout, 1, []byte("x")), 0),
	} {
		if _, err := ReadMessage(bytes.NewReader(wire), ReadRawEvent); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
