package setup

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
)

type addressPage struct {
	sheet
	w     *wizard
	place *place
}

func newAddressPage(w *wizard) *addressPage {
	start := w.host
	if w.env.Demo && !w.again && len(w.env.Config.Hosts) > 0 {
		start = w.env.Config.Hosts[0]
	}
	p := &addressPage{w: w, place: newPlace(w.env, start)}
	p.sheet = sheet{theme: w.env.Theme, focus: p.place.address, fields: func() []*field { return p.place.fields(p.focus) }}
	return p
}

func (p *addressPage) stage() stage { return atAddress }

func (p *addressPage) keys() []kit.Binding {
	return p.keysAfter(kit.Bind("enter", "connect", "Connect, and look at the certificate", p.submit))
}

func (p *addressPage) view(width, height int) kit.View {
	return p.under(intro(p.theme, "Where is your Proxmox VE host?", "For a cluster, any one node will do.", width), width, height)
}

func (p *addressPage) submit() tea.Cmd {
	w := p.w
	endpoint, headers, ok := p.place.read(&p.sheet)
	if !ok {
		return nil
	}
	host := w.host // at the same address, a certificate that was trusted a moment ago is not asked about again
	if endpoint != host.Endpoint {
		var err error
		if host, err = setup.HostFor(w.env.Config, endpoint); err != nil {
			return p.fail(p.place.address, err)
		}
	}
	if len(headers) > 0 || host.Name == "" {
		host.Headers = headers
	}
	return look(w.work, "Connecting to "+shortAddress(endpoint), probe(host), func(seen offer, err error) tea.Cmd {
		if err != nil {
			return p.fail(p.place.address, &proxmox.Error{Message: err.Error(),
				Fix: "check the address, and that this machine can open it in a browser; then press enter"})
		}
		p.fail(nil, nil)
		w.forgetLogin()
		if w.host = seen.host; seen.certificate.Trusted {
			return w.login.open()
		}
		return w.show(&certificatePage{w: w, offer: seen, text: kit.NewText(p.theme)})
	})
}

type certificatePage struct {
	w     *wizard
	offer offer
	text  *kit.Text
}

func (p *certificatePage) stage() stage { return atCertificate }

func (p *certificatePage) keys() []kit.Binding {
	trust := kit.Bind(p.offer.trustKey(), "trust it", "Pin this certificate", func() tea.Cmd {
		p.w.host = p.offer.accepted()
		return p.w.login.open()
	})
	trust.Danger = p.offer.changed()
	return append([]kit.Binding{trust,
		kit.Bind("c", "copy", "Copy the fingerprint", func() tea.Cmd { return p.w.env.Copy(p.offer.certificate.Fingerprint) }),
	}, p.text.Keys()...)
}

func (p *certificatePage) view(width, height int) kit.View {
	t := p.w.env.Theme
	style := t.Strong
	if p.offer.changed() {
		style = t.Bad.Bold()
	}
	p.text.SetLines(indented(slices.Concat(style.Wrap(textutil.Printable(p.offer.question()), width-2), p.offer.lines(t, width-2))))
	return scrolled(t, p.text, width, height)
}

// scrolled draws a text, and says so on the message line if there is more of it.
func scrolled(t *kit.Theme, text *kit.Text, width, height int) kit.View {
	view := kit.View{Lines: text.View(width, height)}
	if position := text.Position(); position != "" {
		view.Note = t.Joined(t.Hint("↑↓", "scroll"), t.Muted.Paint(position))
	}
	return view
}
