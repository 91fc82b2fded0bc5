package vms

import (
	"context"
	"os"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

func (a *actions) rebuild(vms []inventory.VM) tea.Cmd {
	engine := a.env.Engine
	return a.env.Ask(kit.Prompt{
		Title:       "Rebuild " + wording.NameOrCount(vms),
		Lines:       []string{"Name the new image, or leave this empty."},
		Placeholder: "the same image as before",
		Done: func(image string) tea.Cmd {
			return a.planAndRun(vms, "", func(ctx context.Context, selection inventory.Selection) (*plan.Plan, error) {
				dir, _ := os.Getwd() // only a relative path needs it, and is then not found
				overrides, problems := model.Layer{}.With("image", image, model.Position{File: "the image", Dir: dir})
				if len(problems) > 0 {
					return nil, problems
				}
				edit := &plan.Edit{Selection: selection, RebuildAll: true}
				return engine.Plan(ctx, plan.Request{Edit: edit, Options: model.Options{Overrides: overrides}})
			})
		},
	})
}

func (a *actions) undoRebuild(vms []inventory.VM) tea.Cmd {
	const undo, finish = "undo", "finish"
	options := []kit.Option{
		{Value: undo, Detail: "go back to the system from before the rebuild"},
		{Value: finish, Detail: "keep the new system, and delete the old disks"},
	}
	engine := a.env.Engine
	return a.env.Ask(kit.Pick{Title: "Which system stays?", Options: options, Done: func(chosen []string) tea.Cmd {
		if chosen[0] == undo {
			return a.planAndRun(vms, "", engine.PlanUndo)
		}
		return a.planAndRun(vms, "", engine.PlanDropOldDisks)
	}})
}
