package kit

import "strings"

const columnGap = 2

// Column is one column of a Table. Give it Text, Cell or both.
type Column[T any] struct {
	Title    string
	Min, Max int  // cells; it grows from Min towards Max as room allows. A Max of 0 keeps it at Min.
	Keep     int  // a Text of up to this many cells is shown whole, at the cost of columns that can be dropped
	Right    bool // for numbers
	Drop     int  // when the table is narrow, columns with the highest Drop go first; 0 stays

	// Text is the plain content. With it, the column grows no wider than the widest text it has held.
	Text func(row T) string
	// Cell is the painted content, for a given width. Without it, Text is shown.
	Cell func(row T, width int) string

	widest int // stays 0 without Text
}

func (c *Column[T]) measure(rows []T) {
	if c.Text == nil {
		return
	}
	c.widest = max(c.widest, Width(c.Title))
	for _, row := range rows {
		if c.widest >= max(c.Max, c.Keep) {
			return
		}
		if text := c.Text(row); len(text) > c.widest { // No text has more cells than bytes.
			c.widest = max(c.widest, Width(text))
		}
	}
}

func (c *Column[T]) draw(row T, width int) string {
	if c.Cell != nil {
		return c.Cell(row, width)
	}
	return c.Text(row)
}

// layOut gives each column its width; 0 for one that is dropped. Text gets room before bars do.
func layOut[T any](columns []Column[T], room int) []int {
	widths := make([]int, len(columns))
	for i, column := range columns {
		widths[i] = max(column.Min, min(column.Keep, column.widest), 1)
	}
	for usedWidth(widths)-columnGap > room {
		dropped := -1
		for i, column := range columns {
			if widths[i] > 0 && column.Drop > 0 && (dropped < 0 || column.Drop >= columns[dropped].Drop) {
				dropped = i
			}
		}
		if dropped < 0 {
			break
		}
		widths[dropped] = 0
	}
	shrink(columns, widths, room)
	spare := room - usedWidth(widths) + columnGap
	spare = grow(widths, spare, func(i int) int { return min(columns[i].Max, columns[i].widest) })
	grow(widths, spare, func(i int) int {
		if columns[i].Text != nil {
			return 0
		}
		return columns[i].Max
	})
	return widths
}

// shrink makes the columns that cannot be dropped fit: it narrows the widest text, and then drops the numbers, last
// first, because a number that is cut reads as another one.
func shrink[T any](columns []Column[T], widths []int, room int) {
	for usedWidth(widths)-columnGap > room {
		widest, lastNumber := -1, -1
		for i, column := range columns {
			switch {
			case column.Right && widths[i] > 0:
				lastNumber = i
			case widths[i] > column.Min && (widest < 0 || widths[i] > widths[widest]):
				widest = i
			}
		}
		switch {
		case widest >= 0:
			widths[widest]--
		case lastNumber >= 0:
			widths[lastNumber] = 0
		default:
			return
		}
	}
}

// grow shares spare cells evenly among the columns that are shown, up to each one's limit. It returns what is left.
func grow(widths []int, spare int, limit func(column int) int) int {
	for grew := true; grew; {
		grew = false
		for i := range widths {
			if spare > 0 && widths[i] > 0 && widths[i] < limit(i) {
				widths[i]++
				spare--
				grew = true
			}
		}
	}
	return spare
}

// usedWidth is the cells that columns take, each with the gap after it.
func usedWidth(widths []int) int {
	total := 0
	for _, width := range widths {
		if width > 0 {
			total += width + columnGap
		}
	}
	return total
}

// joinCells lays cells out in exactly total cells.
func joinCells[T any](columns []Column[T], widths []int, total int, cell func(column int) string) string {
	var line strings.Builder
	for i := range columns {
		width := min(widths[i], total)
		if width <= 0 {
			continue
		}
		if columns[i].Right {
			line.WriteString(FitRight(cell(i), width))
		} else {
			line.WriteString(Fit(cell(i), width))
		}
		gap := min(columnGap, total-width)
		line.WriteString(repeat(" ", gap))
		total -= width + gap
	}
	return line.String() + repeat(" ", total)
}
