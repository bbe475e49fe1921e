package engine

import (
	"encoding/json"
	"strconv"
)

// Metadata is the labels of a sandbox.
type Metadata map[string]MetadataValue

// MetadataValue is a string, an integer or a boolean. It keeps its kind through JSON.
type MetadataValue struct {
	text    string
	literal bool // an integer or a boolean, which JSON writes without quotes
}

// StringValue returns a string label.
func StringValue(s string) MetadataValue { return MetadataValue{text: s} }

// IntValue returns an integer label.
func IntValue(n int64) MetadataValue {
	return MetadataValue{text: strconv.FormatInt(n, 10), literal: true}
}

// BoolValue returns a boolean label.
func BoolValue(b bool) MetadataValue {
	return MetadataValue{text: strconv.FormatBool(b), literal: true}
}

// String returns the value as a person would type it.
func (v MetadataValue) String() string { return v.text }

// MarshalJSON implements json.Marshaler.
func (v MetadataValue) MarshalJSON() ([]byte, error) {
	if v.literal {
		return []byte(v.text), nil
	}
	return json.Marshal(v.text)
}

// UnmarshalJSON implements json.Unmarshaler.
func (v *MetadataValue) UnmarshalJSON(data []byte) error {
	text := string(data)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		*v = IntValue(n)
		return nil
	}
	if text == "true" || text == "false" {
		*v = BoolValue(text == "true")
		return nil
	}
	*v = MetadataValue{}
	if text == "null" || json.Unmarshal(data, &v.text) != nil {
		return Errorf(CodeInvalidRequest, "metadata value %.40s is not a string, an integer or a boolean", text)
	}
	return nil
}
