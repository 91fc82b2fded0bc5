package report

import (
	"errors"
	"io"
	"strings"
	"testing"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
)

func TestOneCauseIsSaidOnce(t *testing.T) {
	failed := func(name, cause string) apply.Outcome {
		return apply.Outcome{VM: inventory.VM{Host: "pve1", Name: name}, Err: errors.New(cause)}
	}
	var text strings.Builder
	r := Report{Out: console.NewStream(io.Discard), Err: console.NewStream(&text)}
	outcomes := []apply.Outcome{failed("a", "no room"), failed("b", "no room"), failed("c", "locked")}
	r.Result(apply.Result{Outcomes: outcomes})
	if want := "\n✗ pve1/a, pve1/b: no room\n✗ pve1/c: locked\n"; text.String() != want {
		t.Errorf("got %q, want %q", &text, want)
	}
}

func TestProgressLeavesOutADisksOptions(t *testing.T) {
	var text strings.Builder
	oneVM := &plan.Plan{Items: []plan.Item{{VM: inventory.VM{Name: "web"}}}}
	NewProgress(console.NewStream(&text), oneVM).Print([]apply.Event{
		{Kind: apply.Logged, Text: "Formatting 'vm-100-disk-0.qcow2', fmt=qcow2 cluster_size=65536"},
		{Kind: apply.Logged, Text: "TASK OK"},
	})
	if want := "web    TASK OK\n"; text.String() != want {
		t.Errorf("got %q, want %q", &text, want)
	}
}

func TestProgressLeavesWarningsToTheResultUnlessTheUserIsWaiting(t *testing.T) {
	var text strings.Builder
	oneVM := &plan.Plan{Items: []plan.Item{{VM: inventory.VM{Name: "web"}}}}
	NewProgress(console.NewStream(&text), oneVM).Print([]apply.Event{
		{Kind: apply.Warned, Step: apply.StepConfigure, Text: "reboot it"},
		{Kind: apply.Warned, Step: apply.StepFirstBoot, Text: "no gateway"},
	})
	if want := "web  warning: no gateway\n"; text.String() != want {
		t.Errorf("got %q, want %q", &text, want)
	}
}
