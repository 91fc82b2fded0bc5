package setup

import (
	"context"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

type doctor struct {
	env    *nav.Env
	work   *work
	name   string
	report *report
	locked error // why the login fails, if it does
}

// Doctor checks a saved host, and shows the fix for what is wrong. It does no I/O.
func Doctor(env *nav.Env, host string) nav.Screen {
	return &doctor{env: env, work: &work{env: env}, name: host, report: newReport(env, nil)}
}

func (d *doctor) Title() string { return "Doctor" }
func (d *doctor) Init() tea.Cmd { return d.examine() }
func (d *doctor) Moving() bool  { return d.work.busy() }
func (d *doctor) Close()        { d.work.stop() }

func (d *doctor) Update(msg tea.Msg) tea.Cmd {
	if _, shown := msg.(nav.Shown); !shown {
		return nil
	}
	if _, found := d.env.Config.Host(d.name); !found { // it has been renamed
		return d.env.Pop()
	}
	return d.examine()
}

func (d *doctor) examine() tea.Cmd {
	host, _ := d.env.Config.Host(d.name)
	store, shared := d.env.Secrets, d.env.Engine.Client(d.name)
	examine := func(ctx context.Context) ([]setup.Finding, error) {
		client := shared // it holds a password login's ticket, which may have taken a TOTP code
		if host.TokenID != "" {
			// The shared one remembers a refusal and the version, and either may have been mended since.
			client = proxmox.New(host.Host, store)
			defer client.Close()
		}
		findings := setup.Doctor(ctx, client, host.Defaults)
		if !fails(findings, "login") {
			return findings, nil
		}
		_, err := client.Version(ctx) // gives the same refusal again, and now with its kind
		return findings, err
	}
	return look(d.work, "Checking "+textutil.Printable(d.name), examine, func(findings []setup.Finding, err error) tea.Cmd {
		d.report, d.locked = newReport(d.env, findings), err
		return nil
	})
}

func fails(findings []setup.Finding, check string) bool {
	return slices.ContainsFunc(findings, func(finding setup.Finding) bool { return finding.Level > setup.OK && finding.Check == check })
}

// setUpMends holds for a missing grant and for a host default that cannot be used, not for a fault of the node itself.
func setUpMends(finding setup.Finding) bool {
	return strings.Contains(finding.Fix, "pveum acl") || strings.Contains(finding.Fix, ".defaults]")
}

// remedy is the screen that would mend the findings, and what it does there. Without one, the key is unavailable.
func (d *doctor) remedy() (key kit.Binding, advice string) {
	const help = "Go to where the worst finding can be mended"
	host, _ := d.env.Config.Host(d.name)
	refusal := proxmox.KindOf(d.locked)
	switch findings := d.report.findings; {
	case fails(findings, "reach"):
		return kit.Bind("enter", "edit host", help, d.edit), "to change the address"
	case fails(findings, "certificate") && (host.Insecure || setup.Worst(findings) == setup.Failure):
		return kit.Bind("enter", "see certificate", help, d.edit), "to look at the certificate and pin it"
	case nav.NeedsLogin(d.locked) || refusal == proxmox.Unauthorized:
		return kit.Bind("enter", "new token", help, d.setUp), "to log in as root and issue another token"
	case slices.ContainsFunc(findings, setUpMends):
		return kit.Bind("enter", "set up", help, d.setUp), "to log in as root and add what is missing"
	}
	return kit.Bind("enter", "", help, d.edit).Unless(true, "There is nothing that set-up would mend"), ""
}

func (d *doctor) edit() tea.Cmd { return d.env.OpenSetup(d.name) }

func (d *doctor) setUp() tea.Cmd {
	host, _ := d.env.Config.Host(d.name)
	return d.env.Push(newWizard(d.env, host))
}

func (d *doctor) Keys() []kit.Binding {
	remedy, _ := d.remedy()
	own := d.report.keys()
	return slices.Concat([]kit.Binding{
		remedy, own[0],
		kit.Bind("r", "check again", "Run the checks again", d.examine),
		kit.Bind("l", "type secret", "Type the secret or the TOTP code, for this time only", func() tea.Cmd {
			return d.env.AskLogin(d.name, d.locked, d.examine)
		}).Unless(!nav.NeedsLogin(d.locked), "No secret is missing"),
		kit.Bind("e", "edit", "Edit this host", d.edit),
	}, own[1:])
}

func (d *doctor) View(width, height int) kit.View {
	t, findings := d.env.Theme, d.report.findings
	name := textutil.Printable(d.name)
	if len(findings) == 0 {
		return kit.View{Lines: t.Notice(t.Spinner()+" Checking "+name, "Reach, certificate, login, version, privileges, storage and bridges.", width, height)}
	}
	worst := setup.Worst(findings)
	style, symbol := levelLook(t, worst)
	headline := [...]string{setup.OK: " is ready", setup.Warning: " can make VMs, but not everything is right", setup.Failure: " is not ready"}[worst]
	head := append([]string{""}, kit.Hang("  ", t.Strong, name+headline, width)...)
	if _, advice := d.remedy(); advice != "" {
		head = append(head, kit.Hang("  ", kit.Style{}, "Follow the fix, or press "+t.Accent.Bold().Paint("enter")+" "+advice+".", width)...)
	}
	view := d.report.under(append(head, ""), min(width, pageWidth), height)
	view.Status = style.Paint(symbol + " " + verdict(findings))
	return d.work.over(view)
}
