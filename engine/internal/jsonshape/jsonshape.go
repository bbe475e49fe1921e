// Package jsonshape refuses JSON that would take far more memory decoded than it does as text.
package jsonshape

import "example.com/space/engine"

// The bounds of a request's JSON.
const (
	MaxDepth  = 32
	MaxValues = 100_000
)

// Check allocates nothing for text that passes, and leaves the syntax to the decoder.
func Check(text []byte) error {
	depth, values, quoted := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			depth, values = depth+1, values+1
		case c == ']' || c == '}':
			depth--
		case c == ',':
			values++
		}
		if depth > MaxDepth {
			return engine.Errorf(engine.CodeInvalidRequest, "the JSON nests more than %d deep", MaxDepth)
		}
		if values > MaxValues {
			return engine.Errorf(engine.CodeInvalidRequest,
				"the JSON has more than %d values: send large data as a file or on stdin", MaxValues)
		}
	}
	return nil
}
