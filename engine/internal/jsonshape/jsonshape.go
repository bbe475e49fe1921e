// Package jsonshape refuses JSON that would take far more memory decoded than it does as text.
package jsonshape

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"sync"

	"example.com/space/engine"
)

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

// Explain returns an error of encoding/json in words that make sense to a client in any language.
func Explain(err error) error {
	if _, ours := errors.AsType[*engine.Error](err); ours || err == nil {
		return err
	}
	text := "a value in it is not in the form that its field takes"
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		text = fmt.Sprintf("it is not valid JSON, from byte %d on", syntax.Offset)
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		text = "its JSON is cut short"
	} else if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		text = fmt.Sprintf("%.200s must be %s", cmp.Or(wrong.Field, "it"), describe(wrong.Type))
	}
	return engine.Errorf(engine.CodeInvalidRequest, "%s", text)
}

func describe(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "a string"
	case zero.CanInt() || zero.CanUint():
		return "a whole number within its range"
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}

var stringOrFloat = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\d+[.eE][-+.\deE]+`) })

// PlainIntegers rewrites numbers such as 155.0 and 1e3, which JSON Schema counts as integers, in the form that Go accepts.
func PlainIntegers(text []byte) []byte {
	return stringOrFloat().ReplaceAllFunc(text, func(token []byte) []byte {
		if number, err := strconv.ParseFloat(string(token), 64); err == nil && number < 1e19 && number == math.Trunc(number) {
			return strconv.AppendFloat(nil, number, 'f', 0, 64)
		}
		return token
	})
}
