package ui

import (
	"fmt"
	"slices"
	"strings"
)

const (
	gutter    = 2 // for the cursor and the mark
	columnGap = 2
)

// Column is one column of a table of R.
type Column[R any] struct {
	Title string
	// Width is its least width. Columns with Grow share what is left over in proportion, each up to Max if that is set.
	Width, Grow, Max int
	// Drop orders the columns that go when the table is narrow: the highest first, and zero never.
	Drop  int
	Right bool
	// Text is made safe by the table.
	Text  func(R) string
	Style func(R) Style // optional
	// Compare, if set, lets the user sort by the column.
	Compare func(a, b R) int
}

// Table is a list with a cursor that stays on its row, a filter, sorting and marks. It draws only the rows in view.
// A screen passes on its Bindings, Input and Escape.
type Table[R any] struct {
	Columns []Column[R]
	Key     func(R) string
	// Search is the text that the filter looks in, by default that of all columns.
	Search func(R) string
	// Arrange, if set, has the last word on the order of the filtered and sorted rows.
	Arrange func([]R) []R
	// Markable lets the user mark rows.
	Markable bool

	all, rows         []R
	cursor, top, page int
	marks             map[string]bool
	filter            Input
	filtering         bool
	sortedBy          int // a column's index plus one; zero is the order given
}

// SetRows replaces the rows. If the selected one is gone, the cursor keeps its place.
func (t *Table[R]) SetRows(rows []R) {
	t.all = rows
	if len(t.marks) > 0 {
		kept := map[string]bool{}
		for _, row := range rows {
			if key := t.Key(row); t.marks[key] {
				kept[key] = true
			}
		}
		t.marks = kept
	}
	t.rebuild()
}

func (t *Table[R]) rebuild() {
	selected, had := t.Selected()
	t.rows = slices.Clone(t.all)
	if words := strings.Fields(strings.ToLower(t.filter.Value())); len(words) > 0 {
		t.rows = slices.DeleteFunc(t.rows, func(row R) bool {
			text := strings.ToLower(t.searchText(row))
			return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
		})
	}
	if t.sortedBy > 0 {
		slices.SortStableFunc(t.rows, t.Columns[t.sortedBy-1].Compare)
	}
	if t.Arrange != nil {
		t.rows = t.Arrange(t.rows)
	}
	if !had || !t.Select(t.Key(selected)) {
		t.Move(0)
	}
}

func (t *Table[R]) searchText(row R) (text string) {
	if t.Search != nil {
		return t.Search(row)
	}
	for _, column := range t.Columns {
		text += column.Text(row) + " "
	}
	return text
}

// Rows are those that pass the filter, in the order shown.
func (t *Table[R]) Rows() []R { return t.rows }

// Selected is the row under the cursor.
func (t *Table[R]) Selected() (row R, found bool) {
	if t.cursor >= len(t.rows) {
		return row, false
	}
	return t.rows[t.cursor], true
}

// Select moves the cursor to a row, and reports whether it is shown.
func (t *Table[R]) Select(key string) bool {
	at := slices.IndexFunc(t.rows, func(row R) bool { return t.Key(row) == key })
	if at >= 0 {
		t.cursor = at
	}
	return at >= 0
}

// Move moves the cursor, as far as either end.
func (t *Table[R]) Move(by int) { t.cursor = max(min(t.cursor+by, len(t.rows)-1), 0) }

// Targets are what an action applies to: the marked rows, filtered out or not, or else the selected one.
func (t *Table[R]) Targets() []R {
	if len(t.marks) > 0 {
		return slices.DeleteFunc(slices.Clone(t.all), func(row R) bool { return !t.marks[t.Key(row)] })
	} else if row, found := t.Selected(); found {
		return []R{row}
	}
	return nil
}

// Input is the filter while it is being typed.
func (t *Table[R]) Input() *Input {
	if !t.filtering {
		return nil
	}
	return &t.filter
}

// Escape clears the filter, or else the marks, and reports whether there were any.
func (t *Table[R]) Escape() bool {
	if t.filtering || t.filter.Value() != "" {
		t.filtering = false
		t.filter.Set("")
		t.rebuild()
		return true
	}
	marked := len(t.marks) > 0
	t.marks = nil
	return marked
}

// Bindings returns a screen's own bindings followed by the table's, or only the filter's while that is being typed.
func (t *Table[R]) Bindings(own ...Binding) []Binding {
	if t.filtering {
		return append(Movement(t.page, t.Move),
			Bind("enter", "keep the filter", "", func() { t.filtering = false }), Bind("esc", "clear", "", func() { t.Escape() }))
	}
	own = append(own, Bind("/", "filter", "filter the rows", func() { t.filtering, t.filter.Changed = true, t.rebuild }))
	if t.Markable {
		own = append(own, Bind("space", "mark", "mark, to act on several", t.mark),
			Bind("ctrl+a", "", "mark all that are shown", t.markAll))
	}
	if slices.ContainsFunc(t.Columns, func(c Column[R]) bool { return c.Compare != nil }) {
		own = append(own, Bind("o", "sort", "sort by the next column", t.sortByNext))
	}
	return append(own, Movement(t.page, t.Move)...)
}

func (t *Table[R]) mark() {
	if row, found := t.Selected(); found {
		t.setMark(row, !t.marks[t.Key(row)])
		t.Move(1)
	}
}

func (t *Table[R]) markAll() {
	for _, row := range t.rows {
		t.setMark(row, true)
	}
}

func (t *Table[R]) setMark(row R, marked bool) {
	if t.marks == nil {
		t.marks = map[string]bool{}
	}
	if marked {
		t.marks[t.Key(row)] = true
	} else {
		delete(t.marks, t.Key(row))
	}
}

func (t *Table[R]) sortByNext() {
	for {
		t.sortedBy = (t.sortedBy + 1) % (len(t.Columns) + 1)
		if t.sortedBy == 0 || t.Columns[t.sortedBy-1].Compare != nil {
			t.rebuild()
			return
		}
	}
}

// Note sums up the filter, the marks and the cursor's place, for the corner of a Box.
func (t *Table[R]) Note() string {
	var parts []string
	if t.filtering {
		parts = append(parts, "/"+t.filter.View(20))
	} else if t.filter.Value() != "" {
		parts = append(parts, Accent.Render("/"+Cut(Safe(t.filter.Value()), 20)))
	}
	if len(t.marks) > 0 {
		parts = append(parts, Marked.Render(fmt.Sprint(len(t.marks), " marked")))
	}
	if len(t.rows) > 0 {
		parts = append(parts, Faint.Render(fmt.Sprint(t.cursor+1, " of ", len(t.rows))))
	}
	return strings.Join(parts, "  ")
}
