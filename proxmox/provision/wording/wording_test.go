package wording

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
)

func TestLocation(t *testing.T) {
	for node, want := range map[string]string{"": "lab", "lab": "lab", "a": "lab/a"} {
		if got := Location("lab", node); got != want {
			t.Errorf("node %q: got %q, want %q", node, got, want)
		}
	}
}

func TestHostState(t *testing.T) {
	online := proxmox.Node{Status: "online"}
	offline := proxmox.Node{Status: "offline"}
	for want, view := range map[Label]inventory.Overview{
		{"online", MarkOn}:          {Nodes: []proxmox.Node{online}},
		{"online", MarkWarning}:     {Nodes: []proxmox.Node{online}, Warnings: []string{"no quorum"}},
		{"degraded", MarkWarning}:   {Nodes: []proxmox.Node{online, offline}},
		{"locked", MarkWarning}:     {Err: &proxmox.Error{Kind: proxmox.NeedCode}},
		{"untrusted", MarkFailed}:   {Err: &proxmox.Error{Kind: proxmox.Untrusted}},
		{"refused", MarkFailed}:     {Err: &proxmox.Error{Kind: proxmox.Forbidden}},
		{"unreachable", MarkFailed}: {Err: errors.New("no route")},
	} {
		if got := HostState(view, view.Totals()); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestVMState(t *testing.T) {
	for want, vm := range map[Label]inventory.VM{
		{"running", MarkOn}:         {Status: "running"},
		{"stopped", MarkOff}:        {Status: "stopped"},
		{"paused", MarkWarning}:     {Status: "paused"},
		{"unfinished", MarkWarning}: {Status: "running", Unfinished: true},
		{"template", MarkTemplate}:  {Status: "stopped", Template: true},
		{"", MarkWarning}:           {Template: true},
	} {
		if got := VMState(&vm); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestOutcomes(t *testing.T) {
	noRoom := errors.New("no room")
	stopped := fmt.Errorf("%w half way", apply.ErrInterrupted)
	var result apply.Result
	for _, test := range []struct {
		outcome      apply.Outcome
		label, event string
	}{
		{apply.Outcome{Action: plan.Leftover}, "kept", ""},
		{apply.Outcome{Action: plan.Leftover, Acted: true, Took: 65 * time.Second}, "destroyed", "done in 1m 5s"},
		{apply.Outcome{Action: plan.Create, Err: noRoom}, "not done", "not done: no room"},
		{apply.Outcome{Action: plan.Conflict, Err: noRoom}, "conflict", "not done: no room"},
		{apply.Outcome{Action: plan.Create, Acted: true, Err: noRoom}, "failed", "failed: no room"},
		{apply.Outcome{Acted: true, Err: stopped}, "interrupted", "not done: interrupted half way"},
	} {
		label := OutcomeLabel(&test.outcome).Text
		event := EventText(apply.Event{Kind: apply.Ended, Outcome: &test.outcome})
		if label != test.label || event != test.event {
			t.Errorf("got %q and %q, want %q and %q", label, event, test.label, test.event)
		}
		result.Outcomes = append(result.Outcomes, test.outcome)
	}
	for count, want := range map[int]Mark{2: MarkSucceeded, 4: MarkWarning, 5: MarkFailed} {
		if got := ResultMark(apply.Result{Outcomes: result.Outcomes[:count]}); got != want {
			t.Errorf("the first %d outcomes have the mark %v, want %v", count, got, want)
		}
	}
	result.Interrupted = true
	if got, want := ResultSummary(result), "interrupted: 1 unchanged, 1 done, 4 not done"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSourceHidesAURLsLoginAndQuery(t *testing.T) {
	var spec model.VM
	spec.Image.Written = "https://ops:secret@images.example/debian.qcow2?signature=a/b"
	if got := Source(&spec); got != "debian.qcow2" {
		t.Errorf("got %q", got)
	}
}
