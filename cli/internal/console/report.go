package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode"

	"example.com/space/cli/internal/plain"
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
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = plain.Line(cell); cell == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	if err := columns.Flush(); err != nil {
		return err
	}
	text := table.String()
	if header != nil {
		first, rest, _ := strings.Cut(text, "\n")
		text = c.OutPalette().Bold(first) + "\n" + rest
	}
	_, err := fmt.Fprint(c.Out, text)
	return err
}
