package sessionwire

import (
	"bytes"
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"example.com/space/engine"
)

func TestOutputAgreesWithEncodingJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		event := engine.Event{
			Type: rapid.SampledFrom([]engine.EventType{engine.EventStdout, engine.EventStderr, engine.EventInputAccepted}).Draw(t, "type"),
			Seq:  engine.Seq(rapid.Uint64Min(1).Draw(t, "seq")),
			Data: rapid.SliceOfN(rapid.Byte(), 1, 50).Draw(t, "data"),
		}
		text, _ := AppendEvent(nil, event)
		if want, _ := json.Marshal(event); !bytes.Equal(text, want) {
			t.Fatalf("wrote %s, want %s", text, want)
		}
		if got, err := ParseEvent(text); err != nil || got.Type != event.Type || got.Seq != event.Seq || !bytes.Equal(got.Data, event.Data) {
			t.Fatalf("read %+v, %v", got, err)
		}
		if _, err := ParseEvent(text[:rapid.IntRange(0, len(text)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a cut-off event passed for whole")
		}
	})
}

func TestInputMayBeSpelledInAnyWay(t *testing.T) {
	own, _ := AppendFrame(nil, engine.Frame{Type: engine.FrameInput, Seq: 7, Data: []byte("???")})
	for _, text := range []string{
		string(own),
		`{"type":"input","seq":7,"data_base64":"Pz8\/"}`,
		`{"type":"input","seq":7,"data_base64":"Pz8/","more":"x"}`,
		`{ "data_base64": "Pz8/", "seq": 7, "type": "input" }`,
	} {
		if got, err := ParseFrame([]byte(text)); err != nil || got.Type != engine.FrameInput || got.Seq != 7 || string(got.Data) != "???" {
			t.Errorf("%s gave %+v, %v", text, got, err)
		}
	}
}
