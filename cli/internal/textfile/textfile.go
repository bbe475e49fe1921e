// Package textfile reads text as editors and shells save it.
package textfile

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Lines decodes UTF-8, or UTF-16 with a byte-order mark, and splits it at any kind of line end. Its errors quote nothing.
func Lines(data []byte) ([]string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("it is not text: %w", err)
	}
	text := strings.TrimSuffix(string(data), "\x1a") // the end-of-file mark of DOS
	lines := strings.Split(strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, line := range lines {
		if !utf8.ValidString(line) || strings.ContainsAny(line, "\x00\ufffd") {
			return nil, fmt.Errorf("line %d is not UTF-8 text: save the file as UTF-8", i+1)
		}
	}
	return lines, nil
}
