package setup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/setup"
	"pvefleet/proxmox/setup/sshkeys"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// keyChoice is one row of the keys page.
type keyChoice struct {
	entry  string // a key or a file of keys, as ssh_keys holds it; "" for the pair that is yet to be made
	origin string
	on     bool
}

// keysPage chooses the SSH keys of the config's defaults.
type keysPage struct {
	w       *wizard
	local   localMachine
	saved   []string
	choices []*keyChoice
	table   *kit.Table[*keyChoice]
	problem error
	hint    string // how to make ssh use the pair that was made
}

func newKeysPage(w *wizard, local localMachine) *keysPage {
	t := w.env.Theme
	p := &keysPage{w: w, local: local}
	p.table = kit.NewTable(t, func(c *keyChoice) string { return c.entry },
		kit.Column[*keyChoice]{Min: 3, Cell: func(c *keyChoice, _ int) string {
			if c.on {
				return t.Good.Paint("[" + kit.SymbolGood + "]")
			}
			return t.Muted.Paint("[ ]")
		}},
		kit.Column[*keyChoice]{Min: 20, Max: 60, Text: (*keyChoice).label},
		kit.Column[*keyChoice]{Min: 20, Max: 60, Cell: func(c *keyChoice, _ int) string { return t.Muted.Paint(c.origin) }})
	p.saved, _ = setup.SSHKeysOf(w.env.Config.Defaults)
	propose := setup.NeedsSSHKeys(w.env.Config, w.draft.Host)
	for _, entry := range p.saved {
		p.add(entry, "in the config", true)
	}
	for _, key := range local.keys {
		p.add(key.Line, p.originOf(key), propose && key.IsOwn())
	}
	if local.home != "" {
		p.add("", "goes into ~/.ssh, without a passphrase", propose && len(p.chosen()) == 0)
	}
	return p
}

func (p *keysPage) originOf(key sshkeys.Key) string {
	switch {
	case key.Path != "":
		return p.local.shortPath(key.Path)
	case key.Source == sshkeys.Agent:
		return "SSH agent"
	default:
		return "~/.ssh/authorized_keys"
	}
}

func (c *keyChoice) label() string {
	words := strings.Fields(textutil.Printable(c.entry))
	body := slices.IndexFunc(words, isKeyBody)
	switch {
	case c.entry == "":
		return "a new key"
	case body < 1:
		return textutil.Printable(c.entry)
	default:
		comment := strings.Join(words[body+1:], " ")
		tail := words[body][max(len(words[body])-12, 0):]
		name := cmp.Or(comment, "…"+tail)
		return name + " (" + strings.TrimPrefix(words[body-1], "ssh-") + ")"
	}
}

// isKeyBody tells the base64 of a key from its type and comment.
func isKeyBody(word string) bool { return strings.HasPrefix(word, "AAAA") }

func (p *keysPage) add(entry, origin string, on bool) {
	if i := slices.IndexFunc(p.choices, func(c *keyChoice) bool { return c.entry == entry }); i >= 0 {
		p.choices[i].on = p.choices[i].on || on
		return
	}
	p.choices = append(p.choices, &keyChoice{entry, origin, on})
	p.table.SetRows(p.choices)
}

func (p *keysPage) chosen() []*keyChoice {
	return slices.DeleteFunc(slices.Clone(p.choices), func(c *keyChoice) bool { return !c.on })
}

func (p *keysPage) summary() string {
	t := p.w.env.Theme
	chosen := p.chosen()
	if len(chosen) == 0 {
		return withDetail(t, t.Warning.Paint("none"), "each VM will need a key or a password")
	}
	text := chosen[0].label()
	detail := chosen[0].origin
	if len(chosen) > 1 {
		var labels []string
		for _, c := range chosen {
			labels = append(labels, c.label())
		}
		text = wording.Count(len(chosen), "key")
		detail = strings.Join(labels, ", ")
	}
	others := slices.DeleteFunc(slices.Clone(p.choices), func(c *keyChoice) bool { return c.on || c.entry == "" })
	if len(others) > 0 {
		detail += " · " + wording.Count(len(others), "other")
	}
	return withDetail(t, text, detail)
}

func (p *keysPage) stage() stage { return atChoices }
func (p *keysPage) typing() bool { return false }

func (p *keysPage) update(msg tea.Msg) {
	if paste, pasted := msg.(tea.PasteMsg); pasted {
		p.problem = p.paste(strings.ReplaceAll(paste.Content, "\r", "\n"))
	}
}

func (p *keysPage) paste(text string) error {
	keys, err := model.ParseKeys(text)
	for _, key := range keys {
		p.add(key, "pasted", true)
		p.table.Select(key)
	}
	return err
}

func checkOneKey(text string) error {
	if len(slices.DeleteFunc(strings.Fields(text), func(word string) bool { return !isKeyBody(word) })) > 1 {
		return errors.New("this is more than one key; give one at a time")
	}
	_, err := model.ParseKeys(text)
	return err
}

func (p *keysPage) keys() []kit.Binding {
	current, found := p.table.Current()
	toggle := func() {
		current.on = !current.on
		p.problem = nil
	}
	return append([]kit.Binding{
		kit.Bind("enter", "done", "Keep these keys", p.w.back),
		kit.Act("space", "tick", "Use this key, or do not", toggle).Unless(!found, "There is no key yet"),
		kit.Bind("a", "add a key", "Paste or type a public key", p.askForKey),
	}, p.table.Keys()...)
}

func (p *keysPage) askForKey() tea.Cmd {
	return p.w.env.Ask(kit.Prompt{
		Title:       "Add a public key",
		Lines:       []string{"Paste the line of its .pub file."},
		Placeholder: "ssh-ed25519 AAAA… you@laptop",
		Check:       checkOneKey,
		Done: func(text string) tea.Cmd {
			p.problem = p.paste(text)
			return nil
		},
	})
}

func (p *keysPage) view(width, height int) kit.View {
	t := p.w.env.Theme
	head := intro(t, "Which keys may log in to new VMs?",
		"Tick any number of them, or paste public keys right here.", width)
	var foot []string
	if p.problem != nil {
		foot = indented(append([]string{""}, nav.ErrorLines(t, p.problem, width-2)...))
	}
	lines := slices.Concat(head, p.table.View(width, max(height-len(head)-len(foot), 1)), foot)
	return kit.View{Lines: kit.Clip(lines, width, height), Note: p.table.Position()}
}

// save first makes the new pair if that was chosen. It writes the keys to the config only if they have changed.
func (p *keysPage) save(done func(error) tea.Cmd) tea.Cmd {
	var entries []string
	for _, choice := range p.chosen() {
		if choice.entry == "" {
			return p.generate(choice, done)
		}
		entries = append(entries, choice.entry)
	}
	if slices.Equal(entries, p.saved) {
		return done(nil)
	}
	path := p.w.env.ConfigPath
	before := p.saved
	store := func(context.Context) ([]string, error) { return entries, setup.SaveSSHKeys(path, before, entries) }
	return startWrite(p.w.task, "Saving the SSH keys", store, func(entries []string, err error) tea.Cmd {
		if err == nil {
			p.saved = entries
		}
		return done(err)
	})
}

func (p *keysPage) generate(choice *keyChoice, done func(error) tea.Cmd) tea.Cmd {
	home := p.local.home
	generate := func(context.Context) (sshkeys.Key, error) { return sshkeys.Generate(home, sshkeys.DefaultComment()) }
	return startWrite(p.w.task, "Making an SSH key", generate, func(key sshkeys.Key, err error) tea.Cmd {
		if err != nil {
			return done(err)
		}
		choice.entry = key.Line
		choice.origin = p.originOf(key)
		p.hint = sshkeys.Hint(key)
		return p.save(done)
	})
}
