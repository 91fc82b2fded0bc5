package report

import (
	"errors"
	"io"
	"strings"
	"testing"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/proxmox/provision"
)

func TestOneCauseIsSaidOnce(t *testing.T) {
	failed := func(name, cause string) provision.Outcome {
		return provision.Outcome{VM: provision.VM{Host: "pve1", Name: name}, Err: errors.New(cause)}
	}
	var text strings.Builder
	r := Report{Out: console.NewStream(io.Discard), Err: console.NewStream(&text)}
	outcomes := []provision.Outcome{failed("a", "no room"), failed("b", "no room"), failed("c", "locked")}
	r.Result(provision.Result{Outcomes: outcomes})
	if want := "\n✗ pve1/a, pve1/b: no room\n✗ pve1/c: locked\n"; text.String() != want {
		t.Errorf("got %q, want %q", &text, want)
	}
}

func TestProgressLeavesOutADisksOptions(t *testing.T) {
	var text strings.Builder
	oneVM := &provision.Plan{Items: []provision.Item{{VM: provision.VM{Name: "web"}}}}
	NewProgress(console.NewStream(&text), oneVM).Print([]provision.Event{
		{Kind: provision.Logged, Text: "Formatting 'vm-100-disk-0.qcow2', fmt=qcow2 cluster_size=65536"},
		{Kind: provision.Logged, Text: "TASK OK"},
	})
	if want := "web    TASK OK\n"; text.String() != want {
		t.Errorf("got %q, want %q", &text, want)
	}
}
