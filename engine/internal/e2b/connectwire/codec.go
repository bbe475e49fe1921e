package connectwire

import (
	"encoding/json"

	"example.com/space/engine/internal/e2b/edge"
)

// jsonCodec leaves the conventions of protobuf's JSON to the messages: `omitempty` on every field, `string` on
// 64-bit numbers, and names for enums.
type jsonCodec string

func (c jsonCodec) Name() string { return string(c) }

func (jsonCodec) Marshal(message any) ([]byte, error) { return json.Marshal(message) }

func (jsonCodec) Unmarshal(text []byte, message any) error { return edge.Decode(text, message) }

// protobufRefusal takes the place of the library's binary codec, which needs generated messages.
type protobufRefusal struct{}

func (protobufRefusal) Name() string { return "proto" }

func (protobufRefusal) Marshal(any) ([]byte, error) { return nil, errProtobuf() }

func (protobufRefusal) Unmarshal([]byte, any) error { return errProtobuf() }

func errProtobuf() error { return edge.Unsupported("binary protobuf, only Connect's JSON codec") }
