package setup

import (
	"context"
	"errors"
	"os"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/textutil"
	"pvefleet/model/userdir"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/setup"
	"pvefleet/proxmox/setup/sshkeys"
	"pvefleet/ui/kit"
)

// choicesPage shows what will be saved. Every row starts on the obvious answer, so enter alone passes it.
type choicesPage struct {
	sheet
	w        *wizard
	local    *machine // nil until the page has been opened
	sshKeys  *keysPage
	keep     setup.Keep
	readOnly bool
	endpoint string // of the host that the name and readOnly were filled in for

	name, savedName, storage, bridge, keyRow, secret, readOnlyRow *field
}

// machine is what the user's own computer offers. In the demo it is empty.
type machine struct {
	home    string
	keys    []sshkeys.Key
	keyring bool
}

func readMachine(ctx context.Context) (machine, error) {
	m := machine{keyring: secrets.KeyringAvailable(ctx)}
	if home, err := userdir.Home(); err == nil {
		m.home, m.keys = home, sshkeys.Find(ctx, home, os.Getenv("SSH_AUTH_SOCK"))
	}
	return m, nil
}

// short writes a path under the home folder with a tilde.
func (m machine) short(path string) string {
	if rest, inside := strings.CutPrefix(path, m.home+"/"); inside && m.home != "" {
		path = "~/" + rest
	}
	return textutil.Printable(path)
}

func newChoicesPage(w *wizard) *choicesPage {
	t := w.env.Theme
	p := &choicesPage{w: w, name: nameField(t, "")}
	p.savedName = &field{label: "Name", help: "This address is saved already. Its other settings stay as they are.",
		value: func() string { return textutil.Printable(w.host.Name) }}
	p.storage = p.picker("Storage", "Where the disks of new VMs go.", p.storages, func() *string { return &w.access.choices.Storage })
	p.bridge = p.picker("Bridge", "The network that new VMs join.", p.bridges, func() *string { return &w.access.choices.Bridge })
	p.keyRow = &field{label: "SSH keys", verb: "choose",
		value: func() string { return p.sshKeys.summary() }, change: func() tea.Cmd { return w.show(p.sshKeys) }}
	p.secret = &field{label: "Token secret", value: p.keptIn}
	p.readOnlyRow = readOnlyField(t, &p.readOnly)
	p.sheet = sheet{theme: t, fields: p.rows}
	return p
}

func nameField(t *kit.Theme, name string) *field {
	return textField(t, "Name", name, "pve1", "What pvefleet and your fleet files call this host.")
}

func checkName(cfg *model.Config, name string) error {
	switch free := setup.FreeName(cfg, name); {
	case name == "":
		return errors.New("type a name for this host")
	case free != name:
		return errors.New("another host is called " + name + "; " + free + " is free")
	}
	return config.CheckHostName(name)
}

func (p *choicesPage) stage() stage { return atChoices }

func (p *choicesPage) open() tea.Cmd {
	w := p.w
	switch {
	case p.local == nil && w.env.Demo:
		p.use(machine{})
	case p.local == nil:
		return look(w.work, "Looking for SSH keys and a keyring", readMachine, func(local machine, _ error) tea.Cmd {
			p.use(local)
			return p.open()
		})
	}
	if p.endpoint != w.host.Endpoint {
		p.endpoint, p.readOnly = w.host.Endpoint, w.host.ReadOnly
		p.name.input.SetValue(setup.FreeName(w.env.Config, w.access.name))
	}
	p.keyRow.help = "The keys that may log in to new VMs, on every host."
	if _, own := w.host.Defaults.Text(keysSetting); own {
		p.keyRow.help = "The keys for new VMs on other hosts. This one has its own in the config file, which stay."
	}
	p.focus = p.rows()[0]
	return w.show(p)
}

func (p *choicesPage) use(local machine) {
	p.local, p.sshKeys = &local, newKeysPage(p.w, local)
	p.secret.help = "Only you can read the file. No system keyring answers here."
	if local.keyring {
		p.secret.help = "Only you can read the file. The keyring is safer, but is often out of reach in an SSH session."
		p.secret.verb, p.secret.change = "switch", func() tea.Cmd {
			p.keep = setup.InFile + setup.InKeyring - p.keep
			return nil
		}
	}
}

func (p *choicesPage) rows() []*field {
	rows := []*field{p.name, p.storage, p.bridge, p.keyRow}
	if p.w.host.Name != "" {
		rows[0] = p.savedName
	}
	if p.w.access.hasSecret() {
		rows = append(rows, p.secret)
	}
	return append(rows, p.readOnlyRow)
}

func (p *choicesPage) keptIn() string {
	if p.local.keyring {
		return either(p.theme, "in the config file", "in the system keyring", p.keep == setup.InKeyring)
	}
	return "in the config file"
}

func (p *choicesPage) picker(label, help string, options func() []kit.Option, chosen func() *string) *field {
	value := func() string {
		if *chosen() == "" {
			return p.theme.Warning.Paint("none found")
		}
		detail, all := "", options()
		for _, option := range all {
			if option.Value == *chosen() {
				detail = option.Detail
			}
		}
		if len(all) > 1 {
			detail = strings.TrimPrefix(detail+" · "+wording.Count(len(all)-1, "other"), " · ")
		}
		return detailed(p.theme, textutil.Printable(*chosen()), detail)
	}
	return &field{label: label, help: help, verb: "choose", value: value, change: func() tea.Cmd {
		return p.w.env.Ask(kit.Pick{Title: label, Options: options(), Chosen: []string{*chosen()}, Done: func(values []string) tea.Cmd {
			*chosen() = values[0]
			return nil
		}})
	}}
}

// detailed lines up the details of short values.
func detailed(t *kit.Theme, value, detail string) string {
	return kit.Fit(value, max(kit.Width(value), 10)) + "  " + t.Muted.Paint(detail)
}

func (p *choicesPage) storages() (options []kit.Option) {
	for _, storage := range p.w.access.choices.Storages {
		options = append(options, kit.Option{Value: storage.ID, Detail: storage.Type + ", " + storage.Free.Rounded() + " free"})
	}
	return options
}

func (p *choicesPage) bridges() (options []kit.Option) {
	for _, bridge := range p.w.access.choices.Bridges {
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
	words := "The host needs no change."
	switch a := p.w.access; {
	case p.w.issued:
		words = "The token is made, and waits to be saved."
	case a.plan == nil:
		words = "The token logs in."
	case len(a.plan.Changes) > 0:
		words = "Saving makes the " + a.summary() + " that you agreed to."
	}
	view := p.under(intro(p.theme, "Ready to save", words+"\nThese are only defaults: each VM can have its own.", width), width, height)
	view.Note = p.theme.Muted.Paint("The config file is " + p.local.short(p.w.env.ConfigPath))
	return view
}

func (p *choicesPage) hostName() string {
	if p.w.host.Name != "" {
		return p.w.host.Name
	}
	return strings.TrimSpace(p.name.input.Value())
}

func (p *choicesPage) submit() tea.Cmd {
	if err := checkName(p.w.env.Config, p.hostName()); err != nil && p.w.host.Name == "" {
		return p.fail(p.name, err)
	}
	finish := &finishPage{w: p.w}
	p.w.show(finish)
	return finish.run()
}
