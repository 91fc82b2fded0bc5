// Package form is the screen that edits a VM's spec. Its fields come from model.Fields and its errors from
// model.Draft, so it has no rules of its own.
//
// Other screens open it with nav.Env.OpenForm. Each keystroke changes the document, from which the draft is worked
// out at once. Files, the hosts' choices and the preview are read in the background.
package form

import (
	"fmt"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/setup/sshkeys"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// Screen edits one layer: a new VM, a preset, or one [[vm]] of a fleet file.
type Screen struct {
	env   *nav.Env
	start nav.FormStart

	doc         *document
	draft       draft
	files       *fileCache
	preview     preview
	hostChoices *hostChoices
	ownKeys     []sshkeys.Key

	pageID    pageID
	lines     []line
	focus     focus
	top       int // the first line in view
	keySearch *keySearch

	loading    bool // what the form opens with is still being read
	submitting bool // the review opens once all is read
	listing    bool // the files to open are being listed; keys meant for that list must not land in a field
	submitted  bool // a missing name now counts as a mistake
}

// New opens the form on a new VM, or with start.Path on a fleet file.
func New(env *nav.Env, start nav.FormStart) *Screen {
	s := &Screen{env: env, start: start, files: newFileCache(), loading: true}
	s.hostChoices = newHostChoices(env, func() tea.Cmd {
		s.preview.fleet = nil // The placement each-node depends on the host's nodes.
		return s.updatePreview()
	})
	if s.editsVMs() {
		s.show(newEditDocument(start.Layer))
		return s
	}
	layer := start.Layer
	if len(start.Hosts) > 0 {
		layer, _ = layer.With(keyHosts, strings.Join(start.Hosts, ", "), formPosition(""))
	}
	doc := newDocument(layer)
	doc.noteNotCopied(start.NotCopied)
	s.show(doc)
	return s
}

// show puts a document in the form, on its first page.
func (s *Screen) show(doc *document) {
	s.doc = doc
	s.submitted = false
	s.preview = preview{busy: s.preview.busy}
	s.evaluate()
	s.showPage(pageID{})
}

func (s *Screen) Title() string {
	doc := s.doc
	switch {
	case s.editsVMs():
		return "Edit " + wording.NameOrCount(s.start.Edit)
	case doc.fleet.Path != "" && len(doc.fleet.Entries) > 1:
		file := filepath.Base(doc.fleet.Path)
		return fmt.Sprintf("Edit %s, [[vm]] %d of %d", file, doc.entry+1, len(doc.fleet.Entries))
	case doc.fleet.Path != "":
		return "Edit " + filepath.Base(doc.fleet.Path)
	case doc.preset != "":
		return "Preset " + doc.preset
	}
	return "New VM"
}

func (s *Screen) Init() tea.Cmd { return tea.Batch(s.load(), s.fetch()) }
func (s *Screen) Typing() bool  { return s.listing || s.keySearch != nil || s.focus.input != nil }
func (s *Screen) Moving() bool  { return s.hostChoices.waiting() > 0 }

// Close stops asking the hosts.
func (s *Screen) Close() { s.hostChoices.ask(nil) }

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
		s.hostChoices.forgetLogins()
		return s.fetch()
	case tea.KeyPressMsg, tea.PasteMsg:
		if s.keySearch != nil {
			s.keySearch.update(msg)
		} else if !s.listing {
			return s.typed(msg)
		}
	}
	return nil
}

// typed gives a key or a paste to the field that has the focus.
func (s *Screen) typed(msg tea.Msg) tea.Cmd {
	c := s.cell()
	input := s.focus.input
	if paste, pasted := msg.(tea.PasteMsg); pasted && c.kind == valueCell {
		// Terminals paste line breaks as CR.
		text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(paste.Content)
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
	if input == nil {
		return nil
	}
	replaces := s.focus.selected && replacesSelection(c, msg)
	s.focus.selected = false
	if replaces {
		input.SetValue("")
	}
	if !input.Update(msg) && !replaces {
		return nil
	}
	s.doc.typed[c.key] = true
	cmd := s.change(c.key, input.Value(), s.focus.edited)
	s.focus.edited = true
	return cmd
}

// replacesSelection reports whether a key or a paste brings new text. After a comma, that is added to a list.
func replacesSelection(c cell, msg tea.Msg) bool {
	var text string
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		text = msg.Text
	case tea.PasteMsg:
		text = msg.Content
	}
	return text != "" && (c.field.Type != model.TypeList || text[0] != ',')
}

// set gives a key a whole new value.
func (s *Screen) set(key, text string) tea.Cmd {
	cmd := s.change(key, text, false)
	s.focusOn(s.focus.line, s.focus.column)
	return cmd
}

func (s *Screen) change(key, text string, sameUndoStep bool) tea.Cmd {
	s.submitting = false
	s.copyInheritedRows(key)
	s.doc.set(key, text, sameUndoStep)
	s.evaluate()
	s.dropConflictingAutofill(key)
	s.layOut()
	return s.fetch()
}

// reread is refresh for a change that was not typed into the focused field, whose text must be loaded again.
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
	return tea.Batch(s.readFiles(), s.hostChoices.ask(s.draft.hosts), s.updatePreview())
}

// unlessUnsaved asks before a step that would lose typing.
func (s *Screen) unlessUnsaved(title string, step func() tea.Cmd) tea.Cmd {
	if s.Unsaved() == "" {
		return step()
	}
	return s.env.Ask(kit.Confirm{
		Title:  title,
		Verb:   "discard",
		Danger: true,
		Yes:    step,
		Lines:  []string{"You would lose what you typed. To keep it, go back and press ctrl+s."},
	})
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
