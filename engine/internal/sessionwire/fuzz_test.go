package sessionwire

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"example.com/space/engine"
)

func FuzzFrameAgainstEncodingJSON(f *testing.F) {
	f.Add([]byte(`{"type":"input","seq":7,"data_base64":"aGk="}`))
	f.Add([]byte(`{"type":"input","seq":18446744073709551616,"data_base64":"aGk="}`))
	f.Add([]byte(`{"type":"resize","cols":80,"rows":24}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var want engine.Frame
		if json.Unmarshal(text, &want) != nil {
			_, _ = ParseFrame(text) // It may be more lenient, and must only return.
			return
		}
		got, err := ParseFrame(text)
		sameData := bytes.Equal(got.Data, want.Data)
		if got.Data, want.Data = nil, nil; err != nil || !sameData || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v (%v), want %+v", got, err, want)
		}
	})
}

func FuzzInputRecord(f *testing.F) {
	f.Add(AppendRawInput(nil, engine.Frame{Seq: 3, Data: []byte("hi")}))
	f.Add(RawKeepAlive())
	f.Add(bytes.Repeat([]byte{0xff}, recordHeaderBytes))
	f.Fuzz(func(t *testing.T, message []byte) {
		if frame, err := ReadMessage(bytes.NewReader(message), ReadRawInput); err == nil && !bytes.Equal(AppendRawInput(nil, frame), message) {
			t.Fatalf("%q was read as %+v", message, frame)
		}
	})
}
