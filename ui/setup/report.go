package setup

import (
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// report draws findings, the worst first, each over its fix.
type report struct {
	env      *nav.Env
	findings []setup.Finding
	text     *kit.Text
}

func newReport(env *nav.Env, findings []setup.Finding) *report {
	findings = slices.Clone(findings)
	slices.SortStableFunc(findings, func(a, b setup.Finding) int { return int(b.Level - a.Level) })
	return &report{env: env, findings: findings, text: kit.NewText(env.Theme)}
}

func countFindings(findings []setup.Finding) string {
	var counts [setup.Failure + 1]int
	for _, finding := range findings {
		counts[finding.Level]++
	}
	var parts []string
	for _, level := range []setup.Level{setup.Failure, setup.Warning} {
		if counts[level] > 0 {
			parts = append(parts, wording.Count(counts[level], level.String()))
		}
	}
	if parts == nil {
		return "all is well"
	}
	return strings.Join(parts, ", ")
}

func levelStyle(t *kit.Theme, level setup.Level) (kit.Style, string) {
	switch level {
	case setup.Failure:
		return t.Bad, kit.SymbolBad
	case setup.Warning:
		return t.Warning, kit.SymbolWarning
	default:
		return t.Good, kit.SymbolGood
	}
}

func (r *report) keys() []kit.Binding { return append([]kit.Binding{r.copyKey()}, r.text.Keys()...) }

func (r *report) copyKey() kit.Binding {
	fixable := slices.DeleteFunc(slices.Clone(r.findings), func(f setup.Finding) bool { return f.Fix == "" })
	copyFix := func() tea.Cmd {
		if len(fixable) == 1 {
			return r.env.Copy(fixable[0].Fix)
		}
		var options []kit.Option
		for i, finding := range fixable {
			options = append(options, kit.Option{Value: strconv.Itoa(i), Label: string(finding.Check), Detail: finding.Detail})
		}
		return r.env.Ask(kit.Pick{Title: "Copy which fix?", Options: options, Done: func(values []string) tea.Cmd {
			i, _ := strconv.Atoi(values[0])
			return r.env.Copy(fixable[i].Fix)
		}})
	}
	return kit.Bind("c", "copy fix", "Copy a fix", copyFix).Unless(len(fixable) == 0, "There is nothing to fix")
}

// viewBelow draws the findings below some lines, which scroll with them.
func (r *report) viewBelow(head []string, width, height int) kit.View {
	t := r.env.Theme
	lines := slices.Clone(head)
	const indent = 4 + labelWidth - 1
	for _, finding := range r.findings {
		style, symbol := levelStyle(t, finding.Level)
		check := kit.Fit(string(finding.Check), indent-4)
		if finding.Level > setup.OK {
			check = style.Bold().Paint(check)
		} else {
			check = t.Muted.Paint(check)
		}
		lines = append(lines, hangLists("  "+style.Paint(symbol)+" "+check, kit.Style{}, finding.Detail, width)...)
		for line := range strings.Lines(finding.Fix) {
			line = textutil.Printable(strings.TrimSpace(line))
			if isComment := strings.HasPrefix(line, "#"); isComment {
				lines = append(lines, hangLists("      ", t.Muted, line, width)...)
			} else {
				lines = append(lines, hangLists("    "+t.Accent.Paint(kit.SymbolArrow+" "), kit.Style{}, line, width)...)
			}
		}
		if finding.Fix != "" {
			lines = append(lines, "")
		}
	}
	r.text.SetLines(lines)
	return scrollView(t, r.text, width, height)
}

// hangLists is kit.Hang for text with lists of privileges or fingerprints.
// It breaks them after a comma or a colon.
func hangLists(prefix string, style kit.Style, text string, width int) []string {
	room := width - kit.Width(prefix)
	words := strings.Split(text, " ")
	for i, word := range words {
		var broken strings.Builder
		for len(word) > room {
			end := strings.LastIndexAny(word[:room], ",:") + 1
			if end == 0 {
				break
			}
			broken.WriteString(word[:end] + "\n")
			word = word[end:]
		}
		words[i] = broken.String() + word
	}
	return kit.Hang(prefix, style, strings.Join(words, " "), width)
}
