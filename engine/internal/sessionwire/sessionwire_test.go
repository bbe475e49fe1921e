package sessionwire

import (
	"bytes"
	"encoding/json"
	"fmt"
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
	})
}

func TestInputIsReadOnlyIfItIsWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		frame := engine.Frame{
			Type: engine.FrameInput,
			Seq:  engine.Seq(rapid.Uint64Min(1).Draw(t, "seq")),
			Data: rapid.SliceOfN(rapid.Byte(), 1, 50).Draw(t, "data"),
		}
		text, _ := json.Marshal(frame)
		if got, err := ParseFrame(text); err != nil || got.Type != frame.Type || got.Seq != frame.Seq || !bytes.Equal(got.Data, frame.Data) {
			t.Fatalf("read %+v, %v", got, err)
		}
		if _, err := ParseFrame(text[:rapid.IntRange(0, len(text)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a cut-off frame passed for whole")
		}
	})
}

func TestInputMayBeSpelledInAnyWay(t *testing.T) {
	own, _ := json.Marshal(engine.Frame{Type: engine.FrameInput, Seq: 7, Data: []byte("???")})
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

// BenchmarkJSON compares this package's JSON with that of encoding/json.
func BenchmarkJSON(b *testing.B) {
	for _, size := range []int{64, engine.MaxInputBytes} {
		event := engine.Event{Type: engine.EventStdout, Seq: 1000, Data: make([]byte, size)}
		frame, _ := json.Marshal(engine.Frame{Type: engine.FrameInput, Seq: 1000, Data: event.Data})
		var own []byte
		var standard bytes.Buffer
		for name, work := range map[string]func(){
			"output/own":      func() { own, _ = AppendEvent(own[:0], event) },
			"output/standard": func() { standard.Reset(); _ = json.NewEncoder(&standard).Encode(event) },
			"input/own":       func() { _, _ = ParseFrame(frame) },
			"input/standard":  func() { _ = json.Unmarshal(frame, new(engine.Frame)) },
		} {
			b.Run(fmt.Sprintf("%s/%d", name, size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					work()
				}
			})
		}
	}
}
