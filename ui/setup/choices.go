package setup

import (
	"context"
	"os"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/model/userdir"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/setup"
	"pvefleet/proxmox/setup/sshkeys"
	"pvefleet/ui/kit"
)

// choicesPage shows what will be saved. Every row starts on the usual answer, so enter alone passes it.
type choicesPage struct {
	fieldList
	w       *wizard
	local   *localMachine // nil until the page has been opened
	sshKeys *keysPage

	endpoint   string // of the host that the name and readOnly were filled in for
	readOnly   bool
	useKeyring bool

	nameRow      *field // for a new host
	savedNameRow *field // for a saved host
	storageRow   *field
	bridgeRow    *field
	keysRow      *field
	secretRow    *field
	readOnlyRow  *field
}

// localMachine is what the user's own computer offers. In the demo it is empty.
type localMachine struct {
	home       string
	keys       []sshkeys.Key
	hasKeyring bool
}

func readLocalMachine(ctx context.Context) (localMachine, error) {
	home, _ := userdir.Home() // Without one, only the agent's keys are offered.
	return localMachine{
		home:       home,
		keys:       sshkeys.Find(ctx, home, os.Getenv("SSH_AUTH_SOCK")),
		hasKeyring: secrets.KeyringAvailable(ctx),
	}, nil
}

// shortPath writes a path under the home folder with a tilde.
func (m localMachine) shortPath(path string) string {
	if rest, inside := strings.CutPrefix(path, m.home+"/"); inside && m.home != "" {
		path = "~/" + rest
	}
	return textutil.Printable(path)
}

func newChoicesPage(w *wizard) *choicesPage {
	t := w.env.Theme
	p := &choicesPage{w: w, nameRow: nameField(t, "")}
	p.savedNameRow = &field{
		label: "Name",
		help:  "This address is saved already. Its other settings stay as they are.",
		value: func() string { return textutil.Printable(w.draft.Host.Name) },
	}
	p.storageRow = p.picker("Storage", "Where the disks of new VMs go.", p.storages,
		func() *string { return &w.plan.Choices.Storage })
	p.bridgeRow = p.picker("Bridge", "The network that new VMs join.", p.bridges,
		func() *string { return &w.plan.Choices.Bridge })
	p.keysRow = &field{
		label:  "SSH keys",
		verb:   "choose",
		value:  func() string { return p.sshKeys.summary() },
		change: func() tea.Cmd { return w.show(p.sshKeys) },
	}
	p.secretRow = &field{label: "Token secret", value: p.secretLocation}
	p.readOnlyRow = readOnlyField(t, &p.readOnly)
	p.fieldList = fieldList{theme: t, fields: p.rows}
	return p
}

func nameField(t *kit.Theme, name string) *field {
	return textField(t, "Name", name, "pve1", "What pvefleet and your fleet files call this host.")
}

func (p *choicesPage) stage() stage { return atChoices }

func (p *choicesPage) open() tea.Cmd {
	w := p.w
	switch {
	case p.local == nil && w.env.Demo:
		p.setLocalMachine(localMachine{})
	case p.local == nil:
		const doing = "Looking for SSH keys and a keyring"
		return startRead(w.task, doing, readLocalMachine, func(local localMachine, _ error) tea.Cmd {
			p.setLocalMachine(local)
			return p.open()
		})
	}
	w.draft.SuggestName(w.plan.Name)
	host := w.draft.Host
	if p.endpoint != host.Endpoint {
		p.endpoint = host.Endpoint
		p.readOnly = host.ReadOnly
		p.nameRow.input.SetValue(host.Name)
	}
	p.keysRow.help = "The keys that may log in to new VMs, on every host."
	if _, hasOwn := setup.SSHKeysOf(host.Defaults); hasOwn {
		p.keysRow.help = "The keys for new VMs on other hosts. This one has its own in the config file, which stay."
	}
	p.focus = p.rows()[0]
	return w.show(p)
}

func (p *choicesPage) setLocalMachine(local localMachine) {
	p.local = &local
	p.sshKeys = newKeysPage(p.w, local)
	if !local.hasKeyring {
		p.secretRow.help = "Only you can read the file. No system keyring answers here."
		return
	}
	p.secretRow.help = "Only you can read the file. The keyring is safer, but is often out of reach in an SSH session."
	p.secretRow.verb = "switch"
	p.secretRow.change = func() tea.Cmd {
		p.useKeyring = !p.useKeyring
		return nil
	}
}

func (p *choicesPage) rows() []*field {
	rows := []*field{p.nameRow, p.storageRow, p.bridgeRow, p.keysRow}
	if !p.w.draft.IsNew() {
		rows[0] = p.savedNameRow
	}
	if p.w.plan.HasSecretToSave() {
		rows = append(rows, p.secretRow)
	}
	return append(rows, p.readOnlyRow)
}

func (p *choicesPage) secretLocation() string {
	if p.local.hasKeyring {
		return radioButtons(p.theme, "in the config file", "in the system keyring", p.useKeyring)
	}
	return "in the config file"
}

// picker makes a row whose value is picked from a list.
// The options and the value are functions because they belong to the plan, which each login replaces.
func (p *choicesPage) picker(label, help string, options func() []kit.Option, chosen func() *string) *field {
	pick := func() tea.Cmd {
		return p.w.env.Ask(kit.Pick{
			Title:   label,
			Options: options(),
			Chosen:  []string{*chosen()},
			Done: func(values []string) tea.Cmd {
				*chosen() = values[0]
				return nil
			},
		})
	}
	value := func() string { return describeChoice(p.theme, options(), *chosen()) }
	return &field{label: label, help: help, verb: "choose", value: value, change: pick}
}

func describeChoice(t *kit.Theme, options []kit.Option, chosen string) string {
	if chosen == "" {
		return t.Warning.Paint("none found")
	}
	var details []string
	for _, option := range options {
		if option.Value == chosen && option.Detail != "" {
			details = append(details, option.Detail)
		}
	}
	if len(options) > 1 {
		details = append(details, wording.Count(len(options)-1, "other"))
	}
	return withDetail(t, textutil.Printable(chosen), strings.Join(details, " · "))
}

// withDetail lines up the details of short values.
func withDetail(t *kit.Theme, value, detail string) string {
	return kit.Fit(value, max(kit.Width(value), 10)) + "  " + t.Muted.Paint(detail)
}

func (p *choicesPage) storages() (options []kit.Option) {
	for _, storage := range p.w.plan.Choices.Storages {
		detail := storage.Type + ", " + storage.Free.Rounded() + " free"
		options = append(options, kit.Option{Value: storage.ID, Detail: detail})
	}
	return options
}

func (p *choicesPage) bridges() (options []kit.Option) {
	for _, bridge := range p.w.plan.Choices.Bridges {
		detail := bridge.Comment
		if detail == "" && bridge.HasGateway {
			detail = "the node's own network"
		}
		options = append(options, kit.Option{Value: bridge.Name, Detail: detail})
	}
	return options
}

func (p *choicesPage) keys() []kit.Binding {
	return p.keysAfter(kit.Bind("enter", "save", "Make the agreed changes, and save the host", p.submit))
}

func (p *choicesPage) view(width, height int) kit.View {
	w := p.w
	status := "The host needs no change."
	switch {
	case w.unsaved != nil:
		status = "The token is made, and waits to be saved."
	case !w.plan.AsAdmin():
		status = "The token logs in."
	case len(w.plan.Changes) > 0:
		status = "Saving makes the " + planSummary(w.plan) + " that you agreed to."
	}
	head := intro(p.theme, "Ready to save", status+"\nThese are only defaults: each VM can have its own.", width)
	view := p.viewBelow(head, width, height)
	view.Note = p.theme.Muted.Paint("The config file is " + p.local.shortPath(w.env.ConfigPath))
	return view
}

func (p *choicesPage) submit() tea.Cmd {
	draft := p.w.draft
	if draft.IsNew() {
		draft.Host.Name = strings.TrimSpace(p.nameRow.input.Value())
		if err := draft.CheckName(); err != nil {
			return p.fail(p.nameRow, err)
		}
	}
	draft.Host.ReadOnly = p.readOnly
	draft.UseKeyring = p.useKeyring && p.w.plan.HasSecretToSave()
	finish := &finishPage{w: p.w, draft: draft}
	p.w.show(finish)
	return finish.run()
}
