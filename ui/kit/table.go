package kit

import (
	"fmt"
	"slices"
)

// Table is a list with a cursor, which stays on its row through a refresh, a sort or a filter.
// Only the rows in view are built.
type Table[T any] struct {
	Columns []Column[T] // without any title, there is no heading line
	// Span, if set, may give a row one text in place of its cells from a column on, such as the cause of a failure.
	Span func(row T) (from int, text string)
	// HoldView keeps the view in place when a new order takes the cursor's row out of it.
	HoldView bool

	theme       *Theme
	id          func(T) string
	all, rows   []T
	keep        func(T) bool
	marks       map[string]bool
	cursor, top int
	page        int
}

// NewTable takes the function that tells rows apart. Large rows are best held by pointer.
func NewTable[T any](theme *Theme, id func(T) string, columns ...Column[T]) *Table[T] {
	return &Table[T]{Columns: columns, theme: theme, id: id, marks: map[string]bool{}}
}

// SetRows replaces the rows, which it keeps and does not change. Marks on rows that are gone are dropped.
func (t *Table[T]) SetRows(rows []T) {
	for i := range t.Columns {
		t.Columns[i].measure(rows)
	}
	if len(t.marks) > 0 {
		marks := make(map[string]bool, len(t.marks))
		for _, row := range rows {
			if id := t.id(row); t.marks[id] {
				marks[id] = true
			}
		}
		t.marks = marks
	}
	t.Reorder(rows)
}

// Reorder takes the rows that the table has, in another order.
func (t *Table[T]) Reorder(rows []T) {
	cursor := t.cursor
	t.all = rows
	t.Filter(t.keep)
	if t.HoldView && (t.cursor < t.top || t.cursor >= t.top+t.page) {
		t.Move(cursor - t.cursor)
	}
}

// Filter shows only the rows that keep accepts, now and after SetRows; nil shows all.
func (t *Table[T]) Filter(keep func(T) bool) {
	current, had := t.Current()
	t.keep = keep
	t.rows = t.all
	if keep != nil {
		t.rows = slices.DeleteFunc(slices.Clone(t.all), func(row T) bool { return !keep(row) })
	}
	if !had || !t.Select(t.id(current)) {
		t.Move(0)
	}
}

// Rows are those that pass the filter.
func (t *Table[T]) Rows() []T { return t.rows }

// Visible are the rows that the last View showed.
func (t *Table[T]) Visible() []T {
	return t.rows[min(t.top, len(t.rows)):min(t.top+t.page, len(t.rows))]
}

// All are the rows, filtered out or not.
func (t *Table[T]) All() []T { return t.all }

// Total counts the rows, filtered out or not.
func (t *Table[T]) Total() int { return len(t.all) }

// Current is the row under the cursor.
func (t *Table[T]) Current() (row T, found bool) {
	if t.cursor >= len(t.rows) {
		return row, false
	}
	return t.rows[t.cursor], true
}

// Select moves the cursor to a row, and reports whether it is there.
func (t *Table[T]) Select(id string) bool {
	index := slices.IndexFunc(t.rows, func(row T) bool { return t.id(row) == id })
	if index >= 0 {
		t.cursor = index
	}
	return index >= 0
}

// Move moves the cursor by a number of rows, stopping at the ends.
func (t *Table[T]) Move(by int) { t.cursor = max(min(t.cursor+by, len(t.rows)-1), 0) }

// Mark sets or clears a row's mark.
func (t *Table[T]) Mark(id string, on bool) {
	if on {
		t.marks[id] = true
	} else {
		delete(t.marks, id)
	}
}

// Marks counts the marked rows, filtered out or not.
func (t *Table[T]) Marks() int { return len(t.marks) }

// Unmark clears every mark.
func (t *Table[T]) Unmark() { clear(t.marks) }

// Chosen is the marked rows, filtered out or not; with no mark, the row under the cursor.
func (t *Table[T]) Chosen() []T {
	if len(t.marks) > 0 {
		return slices.DeleteFunc(slices.Clone(t.all), func(row T) bool { return !t.marks[t.id(row)] })
	}
	if row, found := t.Current(); found {
		return []T{row}
	}
	return nil
}

// Keys move the cursor.
func (t *Table[T]) Keys() []Binding { return scrollKeys(t.Move, t.page) }

// ArrowKeys move the cursor up and down only, and so leave the other keys to a text field.
func (t *Table[T]) ArrowKeys() []Binding { return t.Keys()[:2] }

// MarkKeys select many rows.
func (t *Table[T]) MarkKeys() []Binding {
	const why = "There is nothing to select"
	return []Binding{
		Act("space", "select", "Select or unselect this row", func() {
			id := t.id(t.rows[t.cursor])
			t.Mark(id, !t.marks[id])
			t.Move(1)
		}).Unless(len(t.rows) == 0, why),
		Act("ctrl+a", "", "Select all that are shown, or none", func() {
			if !slices.ContainsFunc(t.rows, func(row T) bool { return !t.marks[t.id(row)] }) {
				t.Unmark()
				return
			}
			for _, row := range t.rows {
				t.Mark(t.id(row), true)
			}
		}).Unless(len(t.rows) == 0, why),
	}
}

// Position is "12/340" when the last View could not show every row, and empty otherwise.
func (t *Table[T]) Position() string {
	if len(t.rows) <= t.page {
		return ""
	}
	return fmt.Sprintf("%d/%d", t.cursor+1, len(t.rows))
}

// View draws the heading and as many rows as there are and fit, each exactly width cells.
func (t *Table[T]) View(width, height int) []string {
	widths := layOut(t.Columns, width-3)
	lines := make([]string, 0, max(height, 1))
	if slices.ContainsFunc(t.Columns, func(column Column[T]) bool { return column.Title != "" }) {
		heading := joinCells(t.Columns, widths, width-3, func(i int) string { return t.Columns[i].Title })
		lines = append(lines, "   "+t.theme.Muted.Paint(heading))
	}
	t.page = max(height-len(lines), 0)
	t.top = max(min(t.top, t.cursor, len(t.rows)-t.page), t.cursor-max(t.page, 1)+1, 0)
	for index := t.top; index < min(t.top+t.page, len(t.rows)); index++ {
		row := t.rows[index]
		mark := "  "
		if len(t.marks) > 0 && t.marks[t.id(row)] {
			mark = t.theme.Accent.Bold().Paint(SymbolGood) + " "
		}
		lines = append(lines, t.theme.markedRow(mark, t.line(row, widths, width-3), index == t.cursor))
	}
	return lines
}

func (t *Table[T]) line(row T, widths []int, width int) string {
	cell := func(i int) string { return t.Columns[i].draw(row, widths[i]) }
	if t.Span != nil {
		if from, text := t.Span(row); text != "" {
			used := usedWidth(widths[:from])
			return joinCells(t.Columns[:from], widths, used, cell) + Fit(text, width-used)
		}
	}
	return joinCells(t.Columns, widths, width, cell)
}
