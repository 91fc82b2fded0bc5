// Package form is the screen that edits a VM's spec. Its fields come from model.Fields and its errors from
// model.Draft, so it has no rules of its own.
package form

import (
	"fmt"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/setup/sshkeys"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// Screen edits one layer: a new VM, a preset, or one [[vm]] of a fleet file.
type Screen struct {
	env   *nav.Env
	start nav.FormStart

	doc     *document
	draft   draft
	files   *fileCache
	outlook outlook
	offers  *offers
	ownKeys []sshkeys.Key

	place  place
	lines  []line
	focus  focus
	top    int // the first line in view
	finder *finder

	loading    bool // what the form opens with is still being read
	submitting bool // the review opens once all is read
	listing    bool // the files to open are being listed; keys meant for that list must not land in a field
	submitted  bool // a missing name now counts as a mistake
}

// New opens the form on a new VM, or with start.Path on a fleet file.
func New(env *nav.Env, start nav.FormStart) *Screen {
	s := &Screen{env: env, start: start, files: newFileCache(), loading: true}
	s.offers = newOffers(env, func() tea.Cmd {
		s.outlook.of = nil // each-node depends on the host's nodes
		return s.lookAhead()
	})
	layer := start.Layer
	if len(start.Hosts) > 0 {
		layer, _ = layer.With(keyHosts, strings.Join(start.Hosts, ", "), typedHere(""))
	}
	s.show(newDocument(layer))
	return s
}

// show puts a document in the form, on its first page.
func (s *Screen) show(doc *document) {
	s.doc, s.submitted = doc, false
	s.outlook = outlook{busy: s.outlook.busy}
	s.evaluate()
	s.turnTo(place{})
}

func (s *Screen) Title() string {
	switch doc := s.doc; {
	case doc.fleet.Path != "" && len(doc.fleet.Entries) > 1:
		return fmt.Sprintf("Edit %s, [[vm]] %d of %d", filepath.Base(doc.fleet.Path), doc.entry+1, len(doc.fleet.Entries))
	case doc.fleet.Path != "":
		return "Edit " + filepath.Base(doc.fleet.Path)
	case doc.preset != "":
		return "Preset " + doc.preset
	}
	return "New VM"
}

func (s *Screen) Init() tea.Cmd { return tea.Batch(s.load(), s.fetch()) }
func (s *Screen) Typing() bool  { return s.listing || s.finder != nil || s.focus.input != nil }
func (s *Screen) Moving() bool  { return s.offers.waiting() > 0 }

// Close stops asking the hosts.
func (s *Screen) Close() { s.offers.ask(nil) }

// Unsaved names what quitting would lose.
func (s *Screen) Unsaved() string {
	if s.doc.unsaved() && (s.doc.reviewed != s.doc.version || len(s.env.Runs) == s.doc.runsBefore) {
		return "what you typed in the form"
	}
	return ""
}

func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg.(type) {
	case nav.ConfigChanged:
		s.Close()
		return s.refresh()
	case nav.Shown:
		s.offers.forgetLogins()
		return s.fetch()
	case tea.KeyPressMsg, tea.PasteMsg:
		if s.finder != nil {
			s.finder.update(msg)
		} else if !s.listing {
			return s.typed(msg)
		}
	}
	return nil
}

// typed gives a key or a paste to the field that has the focus.
func (s *Screen) typed(msg tea.Msg) tea.Cmd {
	c, input := s.cell(), s.focus.input
	if paste, pasted := msg.(tea.PasteMsg); pasted && c.kind == valueCell {
		text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(paste.Content) // terminals paste line breaks as CR
		switch {
		case c.field.Source == model.SourceSSHKeys:
			return s.addKeys(text)
		case c.field.Multiline && strings.TrimSpace(text) != "" && (input == nil || strings.ContainsAny(text, "\n\t")):
			return s.set(c.key, s.doc.extended(c, text))
		}
	}
	if key, pressed := msg.(tea.KeyPressMsg); pressed && key.Text != "" && c.field.Source == model.SourceSSHKeys {
		return s.keyMenu(key.Text)
	}
	if input == nil || !input.Update(msg) {
		return nil
	}
	cmd := s.change(c.key, input.Value(), s.focus.edited)
	s.focus.edited = true
	return cmd
}

// set gives a key a whole new value.
func (s *Screen) set(key, text string) tea.Cmd {
	cmd := s.change(key, text, false)
	s.focusOn(s.focus.line, s.focus.column)
	return cmd
}

func (s *Screen) change(key, text string, further bool) tea.Cmd {
	s.submitting = false
	s.takeOver(key)
	s.doc.set(key, text, further)
	s.evaluate()
	s.giveWay(key)
	s.layOut()
	return s.fetch()
}

// reread follows a change that was not typed into the focused field.
func (s *Screen) reread() tea.Cmd {
	cmd := s.refresh()
	s.focusOn(s.focus.line, s.focus.column)
	return cmd
}

// refresh works out all that follows from the document.
func (s *Screen) refresh() tea.Cmd {
	s.evaluate()
	s.layOut()
	return s.fetch()
}

// fetch starts the background work that the draft calls for.
func (s *Screen) fetch() tea.Cmd {
	if !s.env.Holds(s) {
		return nil
	}
	return tea.Batch(s.readFiles(), s.offers.ask(s.draft.hosts), s.lookAhead())
}

// unlessUnsaved asks before a step that would lose typing.
func (s *Screen) unlessUnsaved(title string, step func() tea.Cmd) tea.Cmd {
	if s.Unsaved() == "" {
		return step()
	}
	return s.env.Ask(kit.Confirm{Title: title, Verb: "discard", Danger: true, Yes: step,
		Lines: []string{"You would lose what you typed. To keep it, go back and press ctrl+s."}})
}

// whileOpen goes on after background work, unless that failed or the form has gone.
func (s *Screen) whileOpen(title string, err error, then func() tea.Cmd) tea.Cmd {
	switch {
	case err != nil:
		return s.env.Explain(title, err)
	case !s.env.Holds(s):
		return nil
	}
	return then()
}
