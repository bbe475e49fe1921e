package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"example.com/space/engine/lib/termtext"
)

// JSON writes value to Out, indented.
func (c *Console) JSON(value any) error { return c.writeJSON(value, "  ") }

// JSONLine writes one object of a stream to Out.
func (c *Console) JSONLine(value any) error { return c.writeJSON(value, "") }

func (c *Console) writeJSON(value any, indent string) error {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// JSON lets C1 controls and bidirectional overrides through, and terminals act on them.
	for _, r := range encoded.String() {
		if r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := safe.WriteTo(c.Out)
	return err
}

// Table writes aligned rows to Out under a header, if there is one. It escapes every cell, and shows an empty one as "-".
func (c *Console) Table(header []string, rows [][]string) error {
	if header != nil {
		rows = append([][]string{header}, rows...)
	}
	text := align(rows)
	if header != nil {
		first, rest, _ := strings.Cut(text, "\n")
		text = c.OutPalette().Bold(first) + "\n" + rest
	}
	_, err := fmt.Fprint(c.Out, text)
	return err
}

// align pads by the columns that text takes on a terminal, which for wide and combining characters is not their count.
func align(rows [][]string) string {
	const gap = 3
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(shown(cell)))
		}
	}
	var table strings.Builder
	for _, row := range rows {
		padding := 0
		for i, cell := range row {
			cell = shown(cell)
			table.WriteString(strings.Repeat(" ", padding) + cell)
			padding = widths[i] - ansi.StringWidth(cell) + gap
		}
		table.WriteByte('\n')
	}
	return table.String()
}

func shown(cell string) string { return cmp.Or(termtext.Line(cell), "-") }
