package kit

import (
	"image/color"
	"math"
	"strings"
	"testing"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/vt"
)

// luminance is as WCAG defines it.
func luminance(c color.Color) float64 {
	linear := func(channel uint32) float64 { return math.Pow((float64(channel)/0xffff+0.055)/1.055, 2.4) }
	r, g, b, _ := c.RGBA()
	return 0.2126*linear(r) + 0.7152*linear(g) + 0.0722*linear(b)
}

func TestTheSelectedRowIsReadable(t *testing.T) {
	for _, profile := range []colorprofile.Profile{colorprofile.TrueColor, colorprofile.ANSI256} {
		for _, dark := range []bool{true, false} {
			theme := NewTheme()
			theme.Adapt(dark, profile)
			styles := []Style{{}, theme.Muted, theme.Accent, theme.Good, theme.Warning, theme.Bad}
			var line strings.Builder
			for _, style := range styles {
				line.WriteString(style.Paint("x"))
			}
			screen := vt.NewEmulator(20, 1)
			terminal := colorprofile.Writer{Forward: screen, Profile: profile}
			if _, err := terminal.WriteString(theme.Row(line.String(), 10, true)); err != nil {
				t.Fatal(err)
			}
			for i := range styles {
				style := screen.CellAt(i+2, 0).Style
				text, background := luminance(style.Fg)+0.05, luminance(style.Bg)+0.05
				if contrast := max(text/background, background/text); contrast < 4.5 {
					t.Errorf("%v, dark %t: style %d has a contrast of %.1f", profile, dark, i, contrast)
				}
			}
		}
	}
}
