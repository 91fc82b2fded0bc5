package setup

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// doctor shows the findings for one host.
type doctor struct {
	env    *nav.Env
	task   *task
	name   string
	report *report
}

// Doctor checks a saved host, and shows the fix for what is wrong. It does no I/O.
func Doctor(env *nav.Env, host string) nav.Screen {
	return &doctor{env: env, task: &task{env: env}, name: host, report: newReport(env, nil)}
}

func (d *doctor) Title() string { return "Doctor" }
func (d *doctor) Init() tea.Cmd { return d.examine() }
func (d *doctor) Moving() bool  { return d.task.busy() }
func (d *doctor) Close()        { d.task.stop() }

func (d *doctor) Update(msg tea.Msg) tea.Cmd {
	if _, shown := msg.(nav.Shown); !shown {
		return nil
	}
	if _, found := d.env.Config.Host(d.name); !found { // It has been renamed.
		return d.env.Pop()
	}
	return d.examine()
}

func (d *doctor) examine() tea.Cmd {
	host, _ := d.env.Config.Host(d.name)
	store := d.env.Secrets
	shared := d.env.Engine.Client(d.name)
	examine := func(ctx context.Context) ([]setup.Finding, error) {
		client := shared // It holds a password login's ticket, which may have taken a TOTP code.
		if host.TokenID != "" {
			// The shared one remembers a refusal and the version, and either may have been fixed since.
			client = proxmox.New(host.Host, store)
			defer client.Close()
		}
		return setup.Doctor(ctx, client, host.Defaults), nil
	}
	return startRead(d.task, "Checking "+textutil.Printable(d.name), examine,
		func(findings []setup.Finding, _ error) tea.Cmd {
			d.report = newReport(d.env, findings)
			return nil
		})
}

// remedy returns the key that opens the screen which would fix the findings, and says what to do there.
func (d *doctor) remedy() (key kit.Binding, advice string) {
	const help = "Go to where the worst finding can be fixed"
	switch setup.BestRemedy(d.report.findings) {
	case setup.EditAddress:
		return kit.Bind("enter", "edit host", help, d.edit), "to change the address"
	case setup.PinCertificate:
		return kit.Bind("enter", "see certificate", help, d.edit), "to look at the certificate and pin it"
	case setup.IssueToken:
		return kit.Bind("enter", "new token", help, d.setUp), "to log in as root and issue another token"
	case setup.RunSetUp:
		return kit.Bind("enter", "set up", help, d.setUp), "to log in as root and add what is missing"
	default:
		return kit.Bind("enter", "", help, d.edit).Unless(true, "There is nothing that set-up would fix"), ""
	}
}

func (d *doctor) edit() tea.Cmd  { return d.env.OpenSetup(d.name) }
func (d *doctor) setUp() tea.Cmd { return d.env.Push(wizardFor(d.env, d.name)) }

func (d *doctor) Keys() []kit.Binding {
	remedy, _ := d.remedy()
	loginErr := setup.LoginError(d.report.findings)
	typeSecret := kit.Bind("L", "type secret", "Log in with a secret or a TOTP code, for this time only", func() tea.Cmd {
		return d.env.AskLogin(d.name, loginErr, d.examine)
	})
	return append([]kit.Binding{
		remedy,
		d.report.copyKey(),
		kit.Bind("r", "check again", "Run the checks again", d.examine),
		typeSecret.Unless(!nav.NeedsLogin(loginErr), "No secret is missing"),
		kit.Bind("e", "edit", "Edit this host", d.edit),
	}, d.report.text.Keys()...)
}

func headline(name string, worst setup.Level) string {
	switch worst {
	case setup.Failure:
		return name + " is not ready"
	case setup.Warning:
		return name + " can make VMs, but not everything is right"
	default:
		return name + " is ready"
	}
}

func (d *doctor) View(width, height int) kit.View {
	t := d.env.Theme
	findings := d.report.findings
	name := textutil.Printable(d.name)
	if len(findings) == 0 {
		const checks = "Reach, certificate, login, version, privileges, storage and bridges."
		return kit.View{Lines: t.Notice(t.Spinner()+" Checking "+name, checks, width, height)}
	}
	worst := setup.Worst(findings)
	head := append([]string{""}, kit.Hang("  ", t.Strong, headline(name, worst), width)...)
	if _, advice := d.remedy(); advice != "" {
		advice = "Follow the fix, or press " + t.Accent.Bold().Paint("enter") + " " + advice + "."
		head = append(head, kit.Hang("  ", kit.Style{}, advice, width)...)
	}
	view := d.report.viewBelow(append(head, ""), min(width, pageWidth), height)
	style, symbol := levelStyle(t, worst)
	view.Status = style.Paint(symbol + " " + countFindings(findings))
	return d.task.annotate(view)
}
