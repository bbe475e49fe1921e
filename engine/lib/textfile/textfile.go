// Package textfile turns the bytes of a file that a person saved into text.
package textfile

import (
	"errors"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DecodeAny reads UTF-16 with a byte-order mark, and otherwise keeps the bytes, less a UTF-8 mark.
// It is for formats that allow any bytes in a name or a comment, such as ignore files and PEM.
func DecodeAny(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // bad UTF-16 is replaced, and is no error
	return string(text)
}

// Decode is DecodeAny for a file that must be text. Its error quotes nothing, since the file may hold secrets.
func Decode(data []byte) (string, error) {
	text := DecodeAny(data)
	if !utf8.ValidString(text) {
		return "", errors.New("it is not UTF-8 text: save the file as UTF-8")
	}
	return text, nil
}
