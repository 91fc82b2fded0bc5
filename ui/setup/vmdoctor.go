package setup

import (
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diagnose"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/guest"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// vmDoctor shows why a VM cannot be reached.
type vmDoctor struct {
	env       *nav.Env
	task      *task
	diagnosis diagnose.Report
	err       error
	report    *report
}

// VMDoctor checks a VM, and shows the likely cause of what is wrong. It does no I/O.
func VMDoctor(env *nav.Env, vm inventory.VM) nav.Screen {
	return &vmDoctor{env: env, task: &task{env: env}, diagnosis: diagnose.Report{VM: vm}, report: newReport(env, nil)}
}

func (d *vmDoctor) Title() string          { return "Doctor for " + d.diagnosis.VM.Name }
func (d *vmDoctor) Init() tea.Cmd          { return d.examine() }
func (d *vmDoctor) Moving() bool           { return d.task.busy() }
func (d *vmDoctor) Close()                 { d.task.stop() }
func (d *vmDoctor) Update(tea.Msg) tea.Cmd { return nil }

func (d *vmDoctor) examine() tea.Cmd {
	engine, vm, stateDir := d.env.Engine, d.diagnosis.VM, d.env.StateDir
	if d.env.Demo {
		stateDir = ""
	}
	examine := func(ctx context.Context) (diagnose.Report, error) { return engine.Diagnose(ctx, vm, stateDir) }
	return startRead(d.task, "Checking "+vm.Name, examine, func(diagnosis diagnose.Report, err error) tea.Cmd {
		d.err = err
		if err == nil {
			d.diagnosis = diagnosis
			d.report = newReport(d.env, diagnosis.Findings)
		}
		return nil
	})
}

func (d *vmDoctor) Keys() []kit.Binding {
	return slices.Concat([]kit.Binding{
		kit.Bind("r", "check again", "Run the checks again", d.examine),
		guest.ConsoleKey(d.env, &d.diagnosis.VM),
	}, d.report.keys())
}

func (d *vmDoctor) View(width, height int) kit.View {
	t, findings := d.env.Theme, d.diagnosis.Findings
	switch {
	case d.err != nil:
		return d.task.annotate(kit.View{Lines: append([]string{""}, nav.ErrorLines(t, d.err, width)...)})
	case len(findings) == 0:
		const checks = "Power, first boot, address, gateway, sshd and your key."
		return kit.View{Lines: t.Notice(t.Spinner()+" Checking "+d.diagnosis.VM.Name, checks, width, height)}
	}
	width = min(width, pageWidth)
	head := append([]string{""}, kit.Hang("  ", t.Strong, d.diagnosis.Verdict(), width)...)
	if cause, _ := d.diagnosis.Cause(); cause.Check == diagnose.CheckFirstBoot {
		for _, line := range d.diagnosis.Output {
			head = append(head, kit.Hang(t.Faint.Paint("  │ "), t.Muted, line, width)...)
		}
	}
	view := d.report.viewBelow(append(head, ""), width, height)
	style, symbol := levelStyle(t, setup.Worst(findings))
	view.Status = style.Paint(symbol + " " + countFindings(findings))
	return d.task.annotate(view)
}
