package ui

import "strings"

// View draws the heading and the rows around the cursor. The screen says what an empty table means.
func (t *Table[R]) View(width, height int) []string {
	if len(t.rows) == 0 && len(t.all) > 0 {
		return Message("Nothing matches the filter", "Press esc to clear it.", width, height)
	}
	t.page = max(height-1, 1)
	t.top = max(min(t.top, t.cursor, len(t.rows)-t.page), t.cursor-t.page+1, 0)
	widths := t.widths(width - gutter)
	lines := []string{Faint.Render(spaces(gutter) + t.cells(widths, func(i int) (string, Style) {
		if i == t.sortedBy-1 {
			return t.Columns[i].Title + "▾", Plain
		}
		return t.Columns[i].Title, Plain
	}))}
	for at := t.top; at < min(t.top+t.page, len(t.rows)); at++ {
		lines = append(lines, t.line(t.rows[at], at == t.cursor, widths, width))
	}
	return lines
}

func (t *Table[R]) line(row R, selected bool, widths []int, width int) string {
	mark := " "
	if t.marks[t.Key(row)] {
		mark = "*"
	}
	cells := t.cells(widths, func(i int) (string, Style) {
		column := t.Columns[i]
		if selected || column.Style == nil {
			return Safe(column.Text(row)), Plain
		}
		return Safe(column.Text(row)), column.Style(row)
	})
	if selected {
		return Selected.Render(Fit("›"+mark+cells, width))
	}
	return " " + Marked.Render(mark) + cells
}

func (t *Table[R]) cells(widths []int, cell func(column int) (string, Style)) string {
	cells := make([]string, 0, len(widths))
	for i, width := range widths {
		if width == 0 {
			continue
		}
		fit := Fit
		if t.Columns[i].Right {
			fit = FitRight
		}
		text, style := cell(i)
		cells = append(cells, style.Render(fit(text, width)))
	}
	return strings.Join(cells, spaces(columnGap))
}

// widths gives zero to the columns that are dropped.
func (t *Table[R]) widths(available int) []int {
	widths := make([]int, len(t.Columns))
	available += columnGap
	for i, column := range t.Columns {
		widths[i] = max(column.Width, Width(column.Title))
		available -= widths[i] + columnGap
	}
	for available < 0 {
		next := -1
		for i, column := range t.Columns {
			if widths[i] > 0 && column.Drop > 0 && (next < 0 || column.Drop >= t.Columns[next].Drop) {
				next = i
			}
		}
		if next < 0 {
			break
		}
		available, widths[next] = available+widths[next]+columnGap, 0
	}
	for before := 0; available > 0 && available != before; {
		before = available
		for i, column := range t.Columns {
			more := min(column.Grow, available)
			if column.Max > 0 {
				more = min(more, column.Max-widths[i])
			}
			if widths[i] > 0 && more > 0 {
				widths[i], available = widths[i]+more, available-more
			}
		}
	}
	return widths
}

// Box draws the table and its Note in a Box.
func (t *Table[R]) Box(title string, width, height int) []string {
	return Box(title, t.Note(), t.View(width-4, height-2), width, height)
}
