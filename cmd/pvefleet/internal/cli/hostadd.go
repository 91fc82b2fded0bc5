package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
)

// hostAdder is one run of `hosts add`. It asks the questions between the steps of package setup.
type hostAdder struct {
	*app
	flags *hostFlags
	admin setup.AdminLogin
	draft setup.Draft
	allow []string
}

func (a *app) addHostCommand() *cobra.Command {
	adder := &hostAdder{app: a}
	command := &cobra.Command{
		Use:   "add [ADDRESS]",
		Short: "Set up a host, and save it",
		Long: "Set up a host, and save it. It logs in as an administrator, whose password is not kept, " +
			"and makes a user, roles,\n" +
			"a token and a storage for images, showing each change first. Running it again does no harm.\n" +
			"With --token-id it changes nothing on the host, and saves that token.",
		Example: "  pvefleet hosts add pve1.example\n" +
			"  pass show pve1/root | pvefleet hosts add pve1.example --secret-stdin --fingerprint AB:CD:... --yes\n" +
			"  pvefleet hosts add pve2.example --token-id 'ops@pve!fleet' --token-secret-env PVE2_TOKEN",
		Args:              argumentCount(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			return adder.run(command.Context(), strings.Join(args, ""))
		},
	}
	adder.flags = a.hostFlags(command)
	adder.flags.StringVar(&adder.admin.User, "user", setup.DefaultAdmin, "the administrator to log in as, as `USER@REALM`")
	adder.flags.StringVar(&adder.admin.Code, "code", "", "the administrator's TOTP `CODE`")
	adder.flags.StringSliceVar(&adder.allow, "allow", nil,
		"also grant the broad privileges of a `FEATURE`: "+strings.Join(setup.Extras, ", "))
	extras := cobra.FixedCompletions(setup.Extras, cobra.ShellCompDirectiveNoFileComp)
	_ = command.RegisterFlagCompletionFunc("allow", extras)
	command.MarkFlagsMutuallyExclusive("allow", "token-id")
	command.MarkFlagsMutuallyExclusive("user", "token-id")
	return command
}

func (h *hostAdder) run(ctx context.Context, address string) error {
	saved, err := h.configOrEmpty()
	if err != nil {
		return err
	}
	if err := h.startDraft(ctx, saved, address); err != nil {
		return err
	}
	certificate, err := h.draft.Probe(ctx)
	if err != nil {
		return err
	}
	if err := h.askToTrust(ctx, h.flags, &h.draft, certificate); err != nil {
		return err
	}
	plan, err := h.logIn(ctx)
	if err != nil {
		return err
	}
	defer plan.Close()
	if err := h.review(ctx, plan); err != nil {
		return err
	}
	host, err := h.apply(ctx, plan)
	if err != nil {
		return err
	}
	return h.finish(ctx, saved, host)
}

func (h *hostAdder) startDraft(ctx context.Context, saved *model.Config, address string) (err error) {
	if address == "" && h.ask.Possible() {
		if address, err = h.ask.Text(ctx, "Address of the Proxmox VE host:"); err != nil {
			return err
		}
	}
	if h.draft, err = setup.DraftForAddress(saved, address); err != nil {
		return usageErrorf("ADDRESS: %v", err)
	}
	host := h.draft.Host
	if !h.draft.IsNew() && h.flags.name != "" && h.flags.name != host.Name {
		return usageErrorf("%s is saved as %s already; `pvefleet hosts edit` renames it", host.Endpoint, host.Name)
	}
	return h.flags.applyTo(&h.draft)
}

func (h *hostAdder) logIn(ctx context.Context) (*setup.Plan, error) {
	if h.flags.Changed("token-id") {
		return h.logInWithToken(ctx)
	}
	for try := 1; ; try++ {
		plan, err := h.logInAsAdmin(ctx)
		mistyped := proxmox.KindOf(err) == proxmox.Unauthorized
		if !mistyped || !h.ask.Possible() || try == maxLoginAttempts {
			return plan, err
		}
		h.report.Err.Warn(err.Error())
	}
}

func (h *hostAdder) logInWithToken(ctx context.Context) (*setup.Plan, error) {
	if !h.flags.secretOnStdin && !h.draft.NeedsSecret() {
		plan, err := setup.PlanWithToken(ctx, h.draft)
		lostFromKeyring := proxmox.KindOf(err) == proxmox.NeedSecret && h.draft.Host.Secret == hostconfig.Credential{}
		if !lostFromKeyring {
			return plan, err
		}
	}
	if err := h.askForNewSecret(ctx, h.flags, &h.draft); err != nil {
		return nil, err
	}
	return setup.PlanWithToken(ctx, h.draft)
}

func (h *hostAdder) logInAsAdmin(ctx context.Context) (plan *setup.Plan, err error) {
	if h.draft.Extras, err = setup.ParseExtras(h.allow); err != nil {
		return nil, err
	}
	login := h.admin
	admin := model.Host{Host: hostconfig.Host{Username: login.User}}
	if login.Password, err = h.readSecret(ctx, h.flags, admin); err != nil {
		return nil, err
	}
	for codes := 0; ; codes++ {
		plan, err = setup.PlanAsAdmin(ctx, h.draft, login)
		if proxmox.KindOf(err) != proxmox.NeedCode || !h.ask.Possible() || codes == maxLoginAttempts {
			return plan, err
		}
		if proxmox.NeedsRecoveryKey(err) {
			h.report.Err.Warn(proxmox.Explain(err))
		}
		if login.Code, err = h.ask.Text(ctx, codeName(err)+" of "+textutil.Printable(login.User)+":"); err != nil {
			return nil, err
		}
	}
}

// review shows the plan, and asks what has to be known before the host is changed.
func (h *hostAdder) review(ctx context.Context, plan *setup.Plan) error {
	settings, _ := h.flags.withSettings(model.Layer{}) // applyTo has reported their faults.
	if err := plan.Choices.Require(settings); err != nil {
		return err
	}
	h.draft.SuggestName(plan.Name)
	if err := plan.CheckSavable(h.draft); err != nil {
		return err
	}
	if plan.AsAdmin() {
		h.showPlan(plan)
	}
	for _, finding := range plan.Findings {
		if finding.Level != setup.OK {
			h.report.Warn(finding.Detail + "; `pvefleet doctor " + h.draft.Host.Name + "` gives the fix")
		}
	}
	if len(plan.Changes) > 0 {
		if err := h.confirm(ctx, "Go ahead?"); err != nil {
			return err
		}
	}
	return h.chooseKeyring(ctx, h.flags, &h.draft, plan.IssuesToken())
}

// showPlan puts the commands first, so that what they mean is still on the screen at the question.
func (h *hostAdder) showPlan(plan *setup.Plan) {
	out := h.report.Err
	if len(plan.Changes) > 0 {
		out.Note("The changes, as commands for a root shell on the node:")
		for _, change := range plan.Changes {
			out.Command("  ", change.Command)
		}
		out.Line("")
	}
	version := "Proxmox VE " + plan.Version + " on " + strings.Join(plan.Nodes, ", ")
	out.Line("%s  %s", out.Strong.Paint(h.draft.Host.Name), out.Muted.Paint(version))
	for _, change := range plan.Changes {
		out.Hang("  "+out.Good.Paint("+")+" ", kit.Style{}, change.Description)
	}
	for _, note := range plan.Notes {
		out.Hang("  note: ", out.Muted, note)
	}
	out.Hang("  ", kit.Style{}, fmt.Sprintf("VMs get storage %s and bridge %s; --storage and --bridge choose others.",
		cmp.Or(plan.Choices.Storage, "(none)"), cmp.Or(plan.Choices.Bridge, "(none)")))
}

// apply revokes a new token that could not be saved. Printing its secret instead would put it into logs.
func (h *hostAdder) apply(ctx context.Context, plan *setup.Plan) (model.Host, error) {
	console.OutliveTerminal()
	host, err := plan.Apply(ctx, h.draft, nil)
	unsaved, ok := errors.AsType[*setup.UnsavedTokenError](err)
	if !ok {
		return host, err
	}
	// These are warnings and not part of the error, which Ctrl-C would replace.
	if revokeErr := plan.RevokeToken(context.WithoutCancel(ctx)); revokeErr != nil {
		h.report.Warn(fmt.Sprintf("the new token %s was not saved, and could not be revoked: %v. Run on the node: %s",
			unsaved.TokenID, revokeErr, setup.RevokeCommand(unsaved.TokenID)))
	} else {
		h.report.Warn(fmt.Sprintf("the new token %s was not saved, so it has been revoked; "+
			"`pvefleet hosts add` issues another", unsaved.TokenID))
	}
	return host, err
}

func (h *hostAdder) finish(ctx context.Context, saved *model.Config, host model.Host) error {
	h.report.Hosts([]inventory.HostReport{{Name: host.Name}})
	out := h.report.Out
	out.Hang(out.Good.Paint(kit.SymbolGood)+" ", kit.Style{}, fmt.Sprintf("Saved %s in %s.", host.Name, saved.Path))
	if err := h.offerDefaultKeys(ctx, saved, host); err != nil {
		return err
	}
	next := "create web"
	if host.ReadOnly {
		next = "list --all"
	}
	if slices.ContainsFunc(saved.Hosts, func(other model.Host) bool { return other.Name != host.Name }) {
		next += " --host " + host.Name
	}
	h.report.Err.Note("Next: pvefleet %s", next)
	return nil
}
