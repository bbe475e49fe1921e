package connectwire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"example.com/space/engine/internal/e2b/edge"
)

// jsonCodec leaves the conventions of protobuf's JSON to the messages: `omitempty` on every field, `string` on
// 64-bit numbers, and names for enums.
type jsonCodec string

func (c jsonCodec) Name() string { return string(c) }

func (jsonCodec) Marshal(message any) ([]byte, error) { return json.Marshal(message) }

// Unmarshal refuses an unknown field by name, so that nothing is accepted and ignored.
func (jsonCodec) Unmarshal(text []byte, message any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(message)
	if err == nil || errors.Is(err, io.EOF) {
		return nil
	}
	if field, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		return edge.Unsupported("the field %.80s", field)
	}
	return err
}

// protobufRefusal takes the place of the library's binary codec, which needs generated messages.
type protobufRefusal struct{}

func (protobufRefusal) Name() string { return "proto" }

func (protobufRefusal) Marshal(any) ([]byte, error) { return nil, errProtobuf() }

func (protobufRefusal) Unmarshal([]byte, any) error { return errProtobuf() }

func errProtobuf() error { return edge.Unsupported("binary protobuf, only Connect's JSON codec") }
