package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/guest"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// confirmLevel is what the user must do to agree to an action. A higher level is for a more dangerous action.
type confirmLevel int

const (
	confirmNone  confirmLevel = iota
	confirmEnter              // y or enter
	confirmYes                // only y
	confirmName               // typing the VM's name
)

const cannotBeUndone = "This cannot be undone."

// confirmation says how an item is confirmed, and what the question warns of.
type confirmation struct {
	level   confirmLevel
	warning string
}

// confirmations are for the actions whose question differs from the usual one of confirmationOf.
var confirmations = map[plan.Action]confirmation{
	plan.Update:         {confirmEnter, ""},
	plan.Shutdown:       {confirmEnter, ""},
	plan.Reboot:         {confirmEnter, ""},
	plan.Migrate:        {confirmEnter, ""},
	plan.Rename:         {confirmYes, "At its next start, cloud-init runs again and makes new SSH host keys."},
	plan.Stop:           {confirmYes, "The power is cut: what the guest has not written is lost."},
	plan.DeleteSnapshot: {confirmYes, cannotBeUndone},
	plan.Replace:        {confirmName, cannotBeUndone},
	plan.Rebuild:        {confirmName, "All that is on its boot disk is lost once the new system is ready."},
	plan.Undo:           {confirmName, "All that the new system has written to its own disks is lost."},
	plan.DropOldDisks:   {confirmName, cannotBeUndone},
	plan.Leftover:       {confirmName, cannotBeUndone},
	plan.Destroy:        {confirmName, cannotBeUndone},
	plan.Rollback:       {confirmName, "Everything written since the snapshot is lost."},
}

// confirmationOf asks about every operation that the plan does not know to be harmless.
func confirmationOf(item *plan.Item) confirmation {
	if plan.IsHarmless(item.Op) {
		return confirmation{level: confirmNone}
	}
	if item.WorkAction() == plan.Update && item.Deletes() {
		return confirmation{confirmName, cannotBeUndone}
	}
	if listed, found := confirmations[item.WorkAction()]; found {
		return listed
	}
	return confirmation{level: confirmYes}
}

// Start runs a plan on a new screen, after a question that fits its danger. If the plan does nothing, it says why.
func Start(env *nav.Env, p *plan.Plan, options Options) tea.Cmd {
	return confirm(env, p, options, func() tea.Cmd {
		if options.Started != nil {
			options.Started()
		}
		return env.Push(New(env, p, options))
	})
}

func confirm(env *nav.Env, p *plan.Plan, options Options, start func() tea.Cmd) tea.Cmd {
	t := env.Theme
	if !p.Acts() {
		return env.Ask(kit.Message{Title: "Nothing to do", Lines: skippedLines(t, p, true)})
	}
	items := mostDangerousItems(p)
	if len(items) == 0 { // The run only removes stray uploads.
		return start()
	}
	skipped := skippedLines(t, p, options.Brief)
	// A harmless plan needs no question if it was reviewed, or if the user has just chosen all that it does.
	reviewed := !options.Brief
	chosen := len(skipped) == 0 && (len(items) == 1 || options.Subject != "")
	if confirmationOf(items[0]).level == confirmNone && (reviewed || chosen) {
		return start()
	}
	question := newQuestion(t, items, options.Subject)
	question.Yes = start
	if len(skipped) > 0 {
		question.Lines = slices.Concat(question.Lines, []string{"", t.Muted.Paint("Left out:")}, skipped)
	}
	return env.Ask(question)
}

// mostDangerousItems are the items that the run acts on and that have the plan's highest confirmation level.
func mostDangerousItems(p *plan.Plan) []*plan.Item {
	var items []*plan.Item
	highest := confirmNone
	for i := range p.Items {
		item := &p.Items[i]
		if !item.Acts() {
			continue
		}
		level := confirmationOf(item).level
		if level < highest {
			continue
		}
		if level > highest {
			highest = level
			items = nil
		}
		items = append(items, item)
	}
	return items
}

// newQuestion asks about items that have the same confirmation level.
func newQuestion(t *kit.Theme, items []*plan.Item, subject string) kit.Confirm {
	confirmation := confirmationOf(items[0])
	verb := wording.Verb(items[0].WorkAction())
	var vms []inventory.VM
	for _, item := range items {
		vms = append(vms, item.VM)
		if confirmation.level == confirmName && item.Action != items[0].Action {
			verb = "delete disks of" // It covers rebuilds, replacements and leftovers.
		}
	}
	name := wording.NameOrCount(vms)
	title := strings.ToUpper(verb[:1]) + verb[1:] + " " + name
	if subject != "" {
		title += " (" + subject + ")"
	}
	question := kit.Confirm{
		Title: title + "?", Verb: wording.WithoutObject(verb), Danger: confirmation.level >= confirmYes,
	}
	if confirmation.level == confirmName {
		question.Phrase = name
	}
	if confirmation.warning != "" {
		question.Lines = []string{confirmation.warning, ""}
	}
	for _, item := range items {
		question.Lines = append(question.Lines, itemLines(t, item)...)
	}
	return question
}

// itemLines names a VM, what changes, and what it loses.
func itemLines(t *kit.Theme, item *plan.Item) []string {
	location := fmt.Sprintf("  %s, VM %d  ", wording.Location(item.Host, item.Node), item.VMID)
	lines := []string{t.Strong.Paint(wording.ItemName(item)) + t.Muted.Paint(location) + guest.State(t, &item.VM)}
	if action := item.WorkAction(); action == plan.Replace || action == plan.Rebuild {
		lines = append(lines, t.Muted.Paint("  "+item.Reason))
	}
	if item.WorkAction() == plan.Update {
		for _, change := range item.Changes {
			label := change.Label()
			if change.To == "" { // it may be one item of a list that goes
				label += " " + wording.ChangeValue(change.From)
			}
			if change.Effect != model.NeedsRebuild {
				lines = append(lines, "  "+label+" "+kit.SymbolArrow+" "+wording.ChangeValue(change.To))
			}
		}
	}
	op, reseeds := item.Op.(*plan.ReseedOp)
	if reseeds && item.Running() && op.Start {
		lines = append(lines, "  it is shut down and started again")
	}
	if reseeds && op.ReplacesKeys() {
		lines = append(lines, t.Bad.Paint("  loses ")+"any other SSH key that pvefleet gave it")
	}
	for _, loss := range item.Op.Losses() {
		lines = append(lines, "  "+t.LabelText(wording.LossLabel(item, loss))+" "+loss.String())
	}
	return lines
}

// skippedLines says what a plan will not do, and why. With includeKept, it also lists the VMs that need nothing.
func skippedLines(t *kit.Theme, p *plan.Plan, includeKept bool) []string {
	var lines []string
	add := func(name, why string) { lines = append(lines, t.Warning.Paint(kit.SymbolWarning+" "+name)+" "+why) }
	for _, host := range p.Hosts {
		if host.Failed() {
			add(host.Name, wording.HostFailure(host))
		}
	}
	for i := range p.Items {
		if item := &p.Items[i]; item.Unsettled() || includeKept && !item.Acts() {
			add(item.Name, cmp.Or(item.Skipped, item.Reason, "is as it should be"))
		}
	}
	return lines
}
