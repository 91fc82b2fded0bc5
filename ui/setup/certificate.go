package setup

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/ui/kit"
)

// certificatePage asks whether to pin a certificate that is not trusted yet.
type certificatePage struct {
	w        *wizard
	question trustQuestion
	text     *kit.Text
}

func (p *certificatePage) stage() stage { return atCertificate }

func (p *certificatePage) keys() []kit.Binding {
	certificate := p.question.certificate
	trustKeys := "enter y"
	if p.question.replacesPin() {
		trustKeys = "y" // Replacing a pin takes a deliberate key.
	}
	trust := kit.Bind(trustKeys, "trust it", "Pin this certificate", func() tea.Cmd {
		p.w.draft.Trust(certificate)
		return p.w.login.open()
	})
	trust.Danger = p.question.replacesPin()
	copyKey := kit.Bind("c", "copy", "Copy the fingerprint", func() tea.Cmd {
		return p.w.env.Copy(certificate.Fingerprint)
	})
	return append([]kit.Binding{trust, copyKey}, p.text.Keys()...)
}

func (p *certificatePage) view(width, height int) kit.View {
	t := p.w.env.Theme
	style := t.Strong
	if p.question.replacesPin() {
		style = t.Bad.Bold()
	}
	title := style.Wrap(p.question.title(), width-2)
	p.text.SetLines(indented(slices.Concat(title, p.question.lines(t, width-2))))
	return scrollView(t, p.text, width, height)
}

// scrollView draws a text, and says on the message line if there is more of it.
func scrollView(t *kit.Theme, text *kit.Text, width, height int) kit.View {
	view := kit.View{Lines: text.View(width, height)}
	if position := text.Position(); position != "" {
		view.Note = t.Joined(t.Hint("↑↓", "scroll"), t.Muted.Paint(position))
	}
	return view
}

// trustQuestion words the question about an untrusted certificate, for the wizard and the editor.
type trustQuestion struct {
	certificate proxmox.Certificate
	pinned      string // the host's fingerprint so far, if it has one
}

func (q trustQuestion) replacesPin() bool { return q.pinned != "" }

func (q trustQuestion) title() string {
	if q.replacesPin() {
		return "The certificate is not the one that was pinned"
	}
	return "Is this your host's certificate?"
}

func (q trustQuestion) lines(t *kit.Theme, width int) []string {
	row := func(label string, style kit.Style, text string) []string {
		return kit.Hang(t.Muted.Paint(kit.Fit(label, labelWidth-1)), style, text, width)
	}
	explanation := "No login has been sent. Once you trust it, it is pinned: " +
		"pvefleet then talks to no machine that shows another."
	fingerprints := row("SHA-256", t.Accent.Bold(), splitFingerprint(q.certificate.Fingerprint))
	if q.replacesPin() {
		explanation = "It was renewed, or another machine is answering. No login has been sent."
		fingerprints = append(fingerprints, row("Pinned", t.Muted, splitFingerprint(q.pinned))...)
	}
	advice := "Compare it with " + t.Strong.Paint("pvenode cert info") +
		" on the node, or with System › Certificates in the web interface."
	return slices.Concat(
		kit.Wrap(explanation, width),
		[]string{""},
		fingerprints,
		row("Issued to", kit.Style{}, commonName(q.certificate.Subject)),
		row("Issued by", kit.Style{}, commonName(q.certificate.Issuer)),
		row("Valid until", kit.Style{}, q.certificate.NotAfter.Format(time.DateOnly)),
		[]string{""},
		kit.Wrap(advice, width),
	)
}

// splitFingerprint breaks a fingerprint into two lines of 16 pairs.
func splitFingerprint(fingerprint string) string {
	half := len(fingerprint) / 2
	return fingerprint[:half] + "\n" + fingerprint[half+1:]
}

func commonName(name string) string {
	for part := range strings.SplitSeq(name, ",") {
		if common, found := strings.CutPrefix(part, "CN="); found {
			return common
		}
	}
	return name
}

// describeTrust says in a few words why a host's certificate is trusted.
func describeTrust(host model.Host) string {
	switch {
	case host.ClusterCA != "":
		return "signed by the cluster's CA"
	case host.Fingerprint != "":
		return "pinned, " + host.Fingerprint[:11] + "…"
	case host.Insecure:
		return "not checked"
	default:
		return "signed by a trusted CA"
	}
}
