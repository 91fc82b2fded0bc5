package setup

import (
	"maps"

	tea "charm.land/bubbletea/v2"

	"pvefleet/proxmox"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
)

// addressPage asks where the host is.
type addressPage struct {
	fieldList
	w          *wizard
	connection *connectionFields
}

func newAddressPage(w *wizard) *addressPage {
	start := w.draft.Host
	if w.env.Demo && !w.forSavedHost && len(w.env.Config.Hosts) > 0 {
		start = w.env.Config.Hosts[0]
	}
	p := &addressPage{w: w, connection: newConnectionFields(w.env, start)}
	p.fieldList = fieldList{
		theme:  w.env.Theme,
		focus:  p.connection.address,
		fields: func() []*field { return p.connection.fields(p.focus) },
	}
	return p
}

func (p *addressPage) stage() stage { return atAddress }

func (p *addressPage) keys() []kit.Binding {
	return p.keysAfter(kit.Bind("enter", "connect", "Connect, and look at the certificate", p.submit))
}

func (p *addressPage) view(width, height int) kit.View {
	head := intro(p.theme, "Where is your Proxmox VE host?", "For a cluster, any one node will do.", width)
	return p.viewBelow(head, width, height)
}

func (p *addressPage) submit() tea.Cmd {
	w := p.w
	draft, ok := p.read()
	if !ok {
		return nil
	}
	doing := "Connecting to " + shortAddress(draft.Host.Endpoint)
	return startRead(w.task, doing, draft.Probe, func(certificate proxmox.Certificate, err error) tea.Cmd {
		if err != nil {
			return p.fail(p.connection.address, &proxmox.Error{
				Message: err.Error(),
				Fix:     "check the address, and that this machine can open it in a browser; then press enter",
			})
		}
		p.clearProblem()
		w.forgetLogin()
		w.draft = draft
		if certificate.Trusted {
			w.draft.Trust(certificate)
			return w.login.open()
		}
		question := trustQuestion{certificate: certificate, pinned: draft.Host.Fingerprint}
		return w.show(&certificatePage{w: w, question: question, text: kit.NewText(p.theme)})
	})
}

// read returns the draft for the typed address, or marks the field at fault.
func (p *addressPage) read() (draft setup.Draft, ok bool) {
	endpoint, typedHeaders, ok := p.connection.read(&p.fieldList)
	if !ok {
		return draft, false
	}
	// At the same address the draft stays, so a certificate that was just trusted is not asked about again.
	draft = p.w.draft
	var err error
	if endpoint != draft.Host.Endpoint {
		if draft, err = setup.DraftForAddress(p.w.env.Config, endpoint); err != nil {
			p.fail(p.connection.address, err)
			return draft, false
		}
	}
	draft.Host.Headers = map[string]string{}
	if !p.w.forSavedHost { // The rows did not show the saved headers, so the user cannot have removed one.
		maps.Copy(draft.Host.Headers, draft.Original().Headers)
	}
	maps.Copy(draft.Host.Headers, typedHeaders)
	if err := draft.CheckKeys(); err != nil {
		p.fail(nil, err)
		return draft, false
	}
	return draft, true
}
