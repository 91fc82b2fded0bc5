package kit

import "pvefleet/proxmox/provision/wording"

// Mark gives the symbol and the style that stand for a mark.
func (t *Theme) Mark(mark wording.Mark) (symbol string, style Style) {
	switch mark {
	case wording.MarkAdded:
		return "+", t.Good
	case wording.MarkChanged:
		return "~", t.Accent
	case wording.MarkReplaced:
		return "±", t.Bad
	case wording.MarkRemoved:
		return "-", t.Bad
	case wording.MarkSucceeded:
		return SymbolGood, t.Good
	case wording.MarkWarning:
		return SymbolWarning, t.Warning
	case wording.MarkFailed:
		return SymbolBad, t.Bad
	case wording.MarkOn:
		return SymbolOn, t.Good
	case wording.MarkOff:
		return SymbolOff, t.Muted
	case wording.MarkTemplate:
		return "◇", t.Muted
	default:
		return "=", t.Muted
	}
}

// Label draws a label after its symbol, in its colour. A label without text draws nothing.
func (t *Theme) Label(label wording.Label) string {
	if label.Text == "" {
		return ""
	}
	symbol, style := t.Mark(label.Mark)
	return style.Paint(symbol + " " + label.Text)
}

// LabelText draws a label in its colour, without the symbol.
func (t *Theme) LabelText(label wording.Label) string {
	_, style := t.Mark(label.Mark)
	return style.Paint(label.Text)
}
