package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
)

// newHost is one run of hosts add.
type newHost struct {
	*app
	flags      *hostFlags
	user, code string
	saved      *model.Config
	host       model.Host
	keep       setup.Keep
}

func (a *app) addHostCommand() *cobra.Command {
	n := &newHost{app: a}
	command := &cobra.Command{
		Use:   "add [ADDRESS]",
		Short: "Set up a host, and save it",
		Long: "Set up a host, and save it. It logs in as an administrator, whose password is not kept, and makes a user, roles,\n" +
			"a token and a storage for images, showing each change first. Running it again does no harm.\n" +
			"With --token-id it changes nothing on the host, and saves that token.",
		Example: "  pvefleet hosts add pve1.example\n" +
			"  pass show pve1/root | pvefleet hosts add pve1.example --secret-stdin --fingerprint AB:CD:... --yes\n" +
			"  pvefleet hosts add pve2.example --token-id 'ops@pve!fleet' --token-secret-env PVE2_TOKEN",
		Args:              takes(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			return n.add(command.Context(), strings.Join(args, ""))
		},
	}
	n.flags = a.hostFlags(command)
	n.flags.StringVar(&n.user, "user", "root@pam", "the administrator to log in as, as `USER@REALM`")
	n.flags.StringVar(&n.code, "code", "", "the administrator's TOTP `CODE`")
	command.MarkFlagsMutuallyExclusive("user", "token-id")
	return command
}

func (n *newHost) add(ctx context.Context, address string) error {
	if err := n.locate(ctx, address); err != nil {
		return err
	}
	if err := n.trust(ctx); err != nil {
		return err
	}
	getToken := n.setUp
	if n.flags.Changed("token-id") {
		getToken = n.useToken
	}
	if err := getToken(ctx); err != nil {
		return err
	}
	// A new secret exists nowhere else, so Ctrl-C does not stop its being saved.
	if err := setup.Save(context.WithoutCancel(ctx), n.saved.Path, n.host, n.keep); err != nil {
		return err
	}
	n.report.Hosts([]provision.HostReport{{Name: n.host.Name}})
	out := n.report.Out
	out.Hang(out.Good.Paint(kit.SymbolGood)+" ", kit.Style{}, fmt.Sprintf("Saved %s in %s.", n.host.Name, n.saved.Path))
	if err := n.offerDefaultKeys(ctx, n.saved, n.host); err != nil {
		return err
	}
	next := "create web"
	if n.host.ReadOnly {
		next = "list --all"
	}
	if slices.ContainsFunc(n.saved.Hosts, func(other model.Host) bool { return other.Name != n.host.Name }) {
		next += " --host " + n.host.Name
	}
	n.report.Err.Note("Next: pvefleet %s", next)
	return nil
}

// locate starts from the saved host at the address, if there is one.
func (n *newHost) locate(ctx context.Context, address string) (err error) {
	if n.saved, err = n.configOrEmpty(); err != nil {
		return err
	}
	if address == "" && n.ask.Possible() {
		if address, err = n.ask.Text(ctx, "Address of the Proxmox VE host:"); err != nil {
			return err
		}
	}
	if n.host, err = setup.HostFor(n.saved, address); err != nil {
		return misuse("ADDRESS: %v", err)
	}
	if name := n.flags.name; name != "" && n.host.Name != "" && name != n.host.Name {
		return misuse("%s is saved as %s already; `pvefleet hosts edit` renames it", n.host.Endpoint, n.host.Name)
	}
	if err := n.flags.checkNameIsFree(n.saved, n.host); err != nil {
		return err
	}
	n.host, err = n.flags.apply(n.host)
	return err
}

// trust settles the certificate before any credential is sent. --yes is no answer to this question.
func (n *newHost) trust(ctx context.Context) error {
	certificate, err := proxmox.Probe(ctx, n.host.Host)
	if err != nil || certificate.Trusted {
		return err
	}
	s := n.report.Err
	s.Line("%s presents this certificate:", n.host.Endpoint)
	s.Table("  ", "", [][]string{
		{"subject", certificate.Subject}, {"issuer", certificate.Issuer}, {"expires", certificate.NotAfter.Format(time.DateOnly)},
	})
	s.Line("  %s", s.Strong.Paint(certificate.Fingerprint))
	s.Note("On the node, `pvenode cert info` shows the true fingerprint.")
	switch {
	case n.flags.Changed("fingerprint") || n.flags.Changed("ca-file"):
		return &proxmox.Error{Kind: proxmox.Untrusted, Message: "that is not the certificate that the flag names, so nothing was sent"}
	case !n.ask.Possible():
		return misuse("the certificate is not trusted; if it is the host's, add --fingerprint %s", certificate.Fingerprint)
	case n.host.Fingerprint != "":
		s.Warn("it is NOT the one that was pinned for this host")
	}
	agreed, err := n.ask.Confirm(ctx, "Trust it?")
	if err == nil && !agreed {
		return errDeclined
	}
	n.host = setup.Pin(n.host, certificate)
	return err
}

// useToken checks a token that the user has.
func (n *newHost) useToken(ctx context.Context) (err error) {
	if n.flags.stdin || n.host.Secret == (hostconfig.Credential{}) {
		if n.keep, err = n.newSecret(ctx, n.flags, &n.host); err != nil {
			return err
		}
	}
	client := proxmox.New(n.host.Host, n.secrets)
	defer client.Close()
	resources, err := client.Resources(ctx)
	if err != nil {
		return err
	}
	var name string
	if len(resources.Nodes) > 0 {
		cluster, _ := client.Cluster(ctx) // its name needs Sys.Audit, and a node's will do
		name = cmp.Or(cluster.Name, resources.Nodes[0].Name)
	}
	choices, _ := setup.ReadChoices(ctx, client, n.host.Defaults) // the checks below say why there are none
	if err := n.settle(name, choices); err != nil {
		return err
	}
	for _, finding := range setup.Doctor(ctx, client, n.host.Defaults) {
		if finding.Level != setup.OK {
			n.report.Warn(finding.Detail + "; `pvefleet doctor " + n.host.Name + "` gives the fix")
		}
	}
	return ctx.Err()
}

// setUp logs in as an administrator, and gets a token of our own.
func (n *newHost) setUp(ctx context.Context) error {
	session, err := n.logIn(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	plan, err := session.Survey(ctx, n.secrets)
	if err != nil {
		return err
	}
	if err := n.settle(plan.Name, plan.Choices); err != nil {
		return err
	}
	n.propose(plan)
	if len(plan.Changes) > 0 {
		if err := n.confirm(ctx, "Go ahead?"); err != nil {
			return err
		}
	}
	if plan.IssuesToken() {
		if n.keep, err = n.whereToKeep(ctx, n.flags); err != nil {
			return err
		}
	}
	console.OutliveTerminal()
	issued, err := plan.Apply(ctx, nil)
	issued.Name, issued.Defaults = n.host.Name, n.host.Defaults
	n.host = issued
	return err
}

// logIn asks again for a password that was mistyped.
func (n *newHost) logIn(ctx context.Context) (*setup.Session, error) {
	for try := 1; ; try++ {
		session, err := n.tryLogIn(ctx)
		if proxmox.KindOf(err) != proxmox.Unauthorized || !n.ask.Possible() || try == mostTries {
			return session, err
		}
		n.report.Err.Warn(err.Error())
	}
}

func (n *newHost) tryLogIn(ctx context.Context) (*setup.Session, error) {
	password, err := n.readSecret(ctx, n.flags, model.Host{Host: hostconfig.Host{Username: n.user}})
	if err != nil {
		return nil, err
	}
	session := setup.NewSession(n.host, n.user, password)
	err = session.LogIn(ctx, n.code)
	for try := 0; proxmox.KindOf(err) == proxmox.NeedCode && n.ask.Possible() && try < mostTries; try++ {
		var code string
		if code, err = n.ask.Text(ctx, "One-time code of "+textutil.Printable(n.user)+":"); err == nil {
			err = session.LogIn(ctx, code)
		}
	}
	if err != nil {
		session.Close()
	}
	return session, err
}

// settle gives the host its name, storage and bridge.
func (n *newHost) settle(name string, choices setup.Choices) error {
	if n.flags.storage != "" && choices.Storage != n.flags.storage {
		return misuse("--storage: the host has no storage %q for VM disks on every node; %s would do", n.flags.storage, cmp.Or(choices.Storage, "none"))
	}
	if n.flags.bridge != "" && choices.Bridge != n.flags.bridge {
		return misuse("--bridge: the host has no bridge %q on every node; %s would do", n.flags.bridge, cmp.Or(choices.Bridge, "none"))
	}
	n.host = choices.Fill(n.host)
	if n.host.Name == "" {
		n.host.Name = setup.FreeName(n.saved, name)
	}
	return nil
}

// propose puts the commands first, so that what they mean is still on the screen at the question.
func (n *newHost) propose(plan *setup.Plan) {
	s := n.report.Err
	if len(plan.Changes) > 0 {
		s.Note("The changes, as commands for a root shell on the node:")
		for _, change := range plan.Changes {
			s.Command("  ", change.Command)
		}
		s.Line("")
	}
	s.Line("%s  %s", s.Strong.Paint(n.host.Name), s.Muted.Paint("Proxmox VE "+plan.Version+" on "+strings.Join(plan.Nodes, ", ")))
	for _, change := range plan.Changes {
		s.Hang("  "+s.Good.Paint("+")+" ", kit.Style{}, change.Description)
	}
	for _, note := range plan.Notes {
		s.Hang("  note: ", s.Muted, note)
	}
	s.Hang("  ", kit.Style{}, fmt.Sprintf("VMs get storage %s and bridge %s; --storage and --bridge choose others.",
		cmp.Or(plan.Choices.Storage, "(none)"), cmp.Or(plan.Choices.Bridge, "(none)")))
}
