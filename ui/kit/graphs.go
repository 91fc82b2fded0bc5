package kit

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Bar is width cells, of which the share from 0 to 1 is painted in style. The two parts differ in weight too.
func (t *Theme) Bar(share float64, width int, style Style) string {
	filled := scale(share, width)
	return style.Paint(repeat("━", filled)) + t.Faint.Paint(repeat("─", width-filled))
}

// minGaugeWidth is the least width at which a gauge has its bar.
const minGaugeWidth = 9

// Gauge is a percentage and its bar in width cells, coloured by how full it is. The figure comes first: after the bar,
// it would stand nearer to the next column's.
func (t *Theme) Gauge(share float64, width int) string {
	style := t.Good
	switch {
	case share >= 0.9:
		style = t.Bad
	case share >= 0.75:
		style = t.Warning
	}
	figure := fmt.Sprintf("%3d%%", int(math.Round(clamp(share)*100)))
	if width >= minGaugeWidth {
		return figure + " " + t.Bar(share, width-5, style)
	}
	if style == t.Good {
		return figure
	}
	return style.Paint(figure)
}

// Share is part over whole, and 0 for a whole of nothing.
func Share[N ~int | ~int64 | ~uint64](part, whole N) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

var blocks = []rune(" ▁▂▃▄▅▆▇█")

// Sparkline draws shares from 0 to 1, oldest first, stretched over width cells and height lines.
// Where several fall in one cell it shows the highest, so that no peak is lost.
func Sparkline(shares []float64, width, height int, style Style) []string {
	lines := make([]string, height)
	if len(shares) == 0 {
		return lines
	}
	for row := range lines {
		var line strings.Builder
		for x := range width {
			from := x * len(shares) / width
			peak := slices.Max(shares[from:max((x+1)*len(shares)/width, from+1)])
			eighths := max(scale(peak, height*8), 1) - (height-1-row)*8
			line.WriteRune(blocks[min(max(eighths, 0), 8)])
		}
		lines[row] = style.Paint(line.String())
	}
	return lines
}

func scale(share float64, steps int) int { return int(math.Round(clamp(share) * float64(steps))) }

func clamp(share float64) float64 {
	if share > 0 { // false for NaN
		return min(share, 1)
	}
	return 0
}
