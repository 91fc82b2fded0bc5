// Package wording is the one table of words for states, actions and results. The UI, the command line and the run log
// all take their words from here, so that a thing has the same name wherever a user meets it.
//
// Functions return plain text, or a [Label] whose [Mark] the caller turns into a symbol and a colour.
package wording

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Label is the name of a state, an action or a result, and how it is to be marked.
type Label struct {
	Text string
	Mark Mark
}

// Mark is the meaning that a label's symbol and colour convey.
type Mark int

// The marks of planned actions, of results and of states.
const (
	MarkUnchanged Mark = iota
	MarkAdded
	MarkChanged
	MarkReplaced
	MarkRemoved

	MarkSucceeded
	MarkWarning
	MarkFailed

	MarkOn
	MarkOff
	MarkTemplate
)

// Count is a number with its noun: "1 host", "3 hosts".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Duration is a length of time in its two largest units: "1.5s", "45s", "3m 20s", "12d 4h".
func Duration(d time.Duration) string {
	seconds := int(d.Round(time.Second).Seconds())
	switch {
	case d < 10*time.Second:
		milliseconds := d.Round(100 * time.Millisecond).Milliseconds()
		return strconv.FormatFloat(float64(milliseconds)/1000, 'f', -1, 64) + "s"
	case seconds < 60:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm %ds", seconds/60, seconds%60)
	case seconds < 86400:
		return fmt.Sprintf("%dh %dm", seconds/3600, seconds/60%60)
	default:
		return fmt.Sprintf("%dd %dh", seconds/86400, seconds/3600%24)
	}
}

// Time is a moment in the local time zone, to the minute.
func Time(at time.Time) string { return at.Local().Format("2006-01-02 15:04") }

// CountLabels merges the labels that have the same text, in the order in which they first appear.
// Each text gains its count: "2 create".
func CountLabels(labels []Label) []Label {
	counts := map[string]int{}
	var distinct []Label
	for _, label := range labels {
		if counts[label.Text] == 0 {
			distinct = append(distinct, label)
		}
		counts[label.Text]++
	}
	for i, label := range distinct {
		distinct[i].Text = fmt.Sprintf("%d %s", counts[label.Text], label.Text)
	}
	return distinct
}

func joinLabels(labels []Label) string {
	texts := make([]string, len(labels))
	for i, label := range labels {
		texts[i] = label.Text
	}
	return strings.Join(texts, ", ")
}
