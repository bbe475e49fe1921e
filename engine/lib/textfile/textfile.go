// Package textfile turns the bytes of a file that a person saved into text.
package textfile

import (
	"fmt"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode reads UTF-8, or UTF-16 with a byte-order mark. Its error quotes nothing, since the file may hold secrets.
func Decode(data []byte) (string, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		return "", fmt.Errorf("it is not UTF-8 text: save the file as UTF-8 (%w)", err)
	}
	return string(text), nil
}
