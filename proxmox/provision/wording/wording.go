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
