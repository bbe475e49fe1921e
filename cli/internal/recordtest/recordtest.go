// Package recordtest writes a session's events in the binary form that the SDK reads, for the tests' mock engines.
package recordtest

import (
	"encoding/binary"
	"encoding/json"

	"example.com/space/engine"
)

// Encode returns an event as a record of the JSON kind: 9 zero bytes, the length and the JSON.
func Encode(event engine.Event) []byte {
	text, _ := json.Marshal(event) // An event always has a JSON form.
	return append(binary.BigEndian.AppendUint32(make([]byte, 9), uint32(len(text))), text...)
}

// MediaType is the type of a stream of records.
const MediaType = "application/vnd.space.records"
