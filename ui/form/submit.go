package form

import (
	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/ui/kit"
)

// submit reads the spec's files afresh, and then opens the review or goes to what is wrong.
func (s *Screen) submit() tea.Cmd {
	s.submitting = true
	s.submitted = true
	s.files = newFileCache()
	return tea.Batch(s.refresh(), s.continueSubmit())
}

// continueSubmit goes on with a submission once nothing is still being read or checked.
func (s *Screen) continueSubmit() tea.Cmd {
	if !s.submitting || s.loading || s.files.pending() || s.preview.busy {
		return nil
	}
	s.submitting = false
	switch {
	case s.env.Top() != s:
		return nil
	case s.backToReview():
		// That review may have variables that the form does not know, so only it can judge the problems.
	case len(s.problems()) > 0:
		return s.goToProblem(s.problems()[0])
	}
	if path := s.doc.fleet.Path; path != "" && s.doc.unsaved() {
		return s.env.Ask(kit.Confirm{
			Title: "Save, then review?",
			Verb:  "save",
			Lines: []string{"The review is of the file. Your changes go into " + textutil.Printable(path) + "."},
			Yes:   func() tea.Cmd { return s.saveFleet(path, s.doc.fleet.Name, s.review) },
		})
	}
	return s.review()
}

func (s *Screen) backToReview() bool { return s.start.FromReview && s.doc.fleet.Path == s.start.Path }

func (s *Screen) review() tea.Cmd {
	if s.backToReview() {
		return s.env.Pop()
	}
	s.doc.reviewed = s.doc.version
	s.doc.runsBefore = len(s.env.Runs)
	if s.editsVMs() {
		return s.env.OpenReview(s.editRequest())
	}
	return tea.Batch(s.saveLastUsed(), s.env.OpenReview(plan.Request{Fleet: s.draft.fleet}))
}
