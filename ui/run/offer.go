package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/proxmox/provision"
	"pvefleet/ui/guest"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

type care int

const (
	unasked care = iota
	ask          // y or enter
	warn         // y alone
	spell        // the name must be typed
)

// verbs say how each action is spoken of, and how much care it needs.
var verbs = map[provision.Action]struct {
	do, done, caution string
	care              care
}{
	provision.Create:         {"create", "created", "", unasked},
	provision.Update:         {"update", "updated", "", unasked},
	provision.Keep:           {"keep", "kept", "", unasked},
	provision.Replace:        {"replace", "replaced", "This cannot be undone.", spell},
	provision.Leftover:       {"destroy", "destroyed", "This cannot be undone.", spell},
	provision.Destroy:        {"destroy", "destroyed", "This cannot be undone.", spell},
	provision.Start:          {"start", "started", "", unasked},
	provision.Shutdown:       {"shut down", "shut down", "", ask},
	provision.Reboot:         {"reboot", "rebooted", "", ask},
	provision.Migrate:        {"migrate", "migrated", "", ask},
	provision.Stop:           {"stop", "stopped", "The power is cut: what the guest has not written is lost.", warn},
	provision.Snapshot:       {"snapshot", "snapshotted", "", unasked},
	provision.Rollback:       {"roll back", "rolled back", "Everything written since the snapshot is lost.", spell},
	provision.DeleteSnapshot: {"delete a snapshot of", "snapshot deleted", "This cannot be undone.", warn},
}

func capital(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// Name is the name of one VM, or the count of several.
func Name(vms []provision.VM) string {
	if len(vms) == 1 {
		return cmp.Or(vms[0].Name, vms[0].Selector())
	}
	return kit.Count(len(vms), "VM")
}

// gravest is the action of the plan that needs most care, and the VMs that need as much.
func gravest(plan *provision.Plan) (action provision.Action, vms []provision.VM) {
	for i := range plan.Items {
		item := &plan.Items[i]
		if !item.Acts() {
			continue
		}
		if action == "" || verbs[item.Action].care > verbs[action].care {
			action, vms = item.Action, nil
		}
		if verbs[item.Action].care == verbs[action].care {
			vms = append(vms, item.VM)
		}
	}
	return action, vms
}

// Offer runs a plan on a new screen, after a question that fits its danger. If the plan does nothing, it says why.
func Offer(env *nav.Env, plan *provision.Plan, options Options) tea.Cmd {
	return confirm(env, plan, options, func() tea.Cmd {
		if options.Started != nil {
			options.Started()
		}
		return env.Push(New(env, plan, options))
	})
}

func confirm(env *nav.Env, plan *provision.Plan, options Options, start func() tea.Cmd) tea.Cmd {
	t := env.Theme
	if !plan.Acts() {
		return env.Ask(kit.Message{Title: "Nothing to do", Lines: leftOut(t, plan, true)})
	}
	action, vms := gravest(plan)
	verb, skipped := verbs[action], leftOut(t, plan, options.Brief)
	// A plan that was reviewed, or a harmless step on one VM, needs no question.
	if verb.care == unasked && (!options.Brief || len(skipped) == 0 && (len(vms) == 1 || options.Subject != "")) {
		return start()
	}
	acts := func(action provision.Action) bool {
		return slices.ContainsFunc(plan.Items, func(item provision.Item) bool { return item.Acts() && item.Action == action })
	}
	if acts(provision.Replace) && acts(provision.Leftover) {
		verb.do = "delete"
	}
	question := kit.Confirm{Title: capital(verb.do) + " " + Name(vms) + "?", Verb: verb.do, Danger: verb.care >= warn, Yes: start}
	if options.Subject != "" {
		question.Title = fmt.Sprintf("%s %s (%s)?", capital(verb.do), Name(vms), options.Subject)
	}
	if verb.care == spell {
		question.Phrase = Name(vms)
	}
	if verb.caution != "" {
		question.Lines = []string{verb.caution, ""}
	}
	for i := range plan.Items {
		if item := &plan.Items[i]; item.Acts() && verbs[item.Action].care == verb.care {
			question.Lines = append(question.Lines, t.Strong.Paint(item.Name)+t.Muted.Paint(fmt.Sprintf("  %s, VM %d  ", guest.Place(&item.VM), item.VMID))+guest.State(t, &item.VM))
			if item.Action == provision.Replace {
				question.Lines = append(question.Lines, t.Muted.Paint("  is made again, and"))
			}
			for _, disk := range item.Loses {
				question.Lines = append(question.Lines, t.Bad.Paint("  loses ")+disk)
			}
		}
	}
	if len(skipped) > 0 {
		question.Lines = slices.Concat(question.Lines, []string{"", t.Muted.Paint("Left out:")}, skipped)
	}
	return env.Ask(question)
}

// leftOut says what a plan will not do, and why; with settled, also where nothing needs doing.
func leftOut(t *kit.Theme, plan *provision.Plan, settled bool) []string {
	var lines []string
	say := func(name, why string) { lines = append(lines, t.Warning.Paint(kit.SymbolWarning+" "+name)+" "+why) }
	for _, host := range plan.Hosts {
		if host.Failed() {
			say(host.Name, HostFault(host))
		}
	}
	for i := range plan.Items {
		if item := &plan.Items[i]; !item.Acts() && (settled || item.Unsettled()) {
			say(item.Name, cmp.Or(item.Skipped, item.Reason, "is as it should be"))
		}
	}
	return lines
}

// HostFault is what is wrong with a host, on one line.
func HostFault(host provision.HostReport) string {
	if host.Err != nil {
		return host.Err.Error()
	}
	return strings.Join(host.Problems, "; ")
}
