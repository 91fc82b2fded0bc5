package setup

import (
	"context"
	"slices"
	"strings"
	"time"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
)

// offer is a certificate, and the host that presented it as it is trusted so far.
type offer struct {
	host        model.Host
	certificate proxmox.Certificate
}

// probe does not count `insecure` as trust, so that such a host gets a pin too.
func probe(host model.Host) func(context.Context) (offer, error) {
	host.Insecure = false
	return func(ctx context.Context) (offer, error) {
		certificate, err := proxmox.Probe(ctx, host.Host)
		return offer{host, certificate}, err
	}
}

func (o offer) accepted() model.Host { return setup.Pin(o.host, o.certificate) }
func (o offer) changed() bool        { return o.host.Fingerprint != "" && !o.certificate.Trusted }

func (o offer) question() string {
	if o.changed() {
		return "The certificate is not the one that was pinned"
	}
	return "Is this your host's certificate?"
}

// trustKey takes a deliberate y where a pin would be replaced.
func (o offer) trustKey() string {
	if o.changed() {
		return "y"
	}
	return "enter y"
}

func (o offer) lines(t *kit.Theme, width int) []string {
	row := func(label string, style kit.Style, text string) []string {
		return kit.Hang(t.Muted.Paint(kit.Fit(label, labelWidth-1)), style, text, width)
	}
	words := "No login has been sent. Once you trust it, it is pinned: pvefleet then talks to no machine that shows another."
	lines := row("SHA-256", t.Accent.Bold(), halved(o.certificate.Fingerprint))
	if o.changed() {
		words = "It was renewed, or another machine is answering. No login has been sent."
		lines = append(lines, row("Pinned", t.Muted, halved(o.host.Fingerprint))...)
	}
	return slices.Concat(kit.Wrap(words, width), []string{""}, lines,
		row("Issued to", kit.Style{}, commonName(o.certificate.Subject)),
		row("Issued by", kit.Style{}, commonName(o.certificate.Issuer)),
		row("Valid until", kit.Style{}, o.certificate.NotAfter.Format(time.DateOnly)), []string{""},
		kit.Wrap("Compare it with "+t.Strong.Paint("pvenode cert info")+" on the node, or with System › Certificates in the web interface.", width))
}

// halved breaks a fingerprint into two lines of 16 pairs.
func halved(fingerprint string) string {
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

// trustWords says in a few words why a host's certificate is believed.
func trustWords(host model.Host) string {
	switch {
	case host.Fingerprint != "":
		return "pinned, " + host.Fingerprint[:11] + "…"
	case host.Insecure:
		return "not checked"
	default:
		return "signed by a trusted CA"
	}
}
