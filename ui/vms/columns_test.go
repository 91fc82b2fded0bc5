package vms

import (
	"testing"

	"pvefleet/proxmox/inventory"
)

func TestANarrowHostColumnKeepsTheNode(t *testing.T) {
	for _, test := range []struct{ host, node, want string }{
		{"cluster", "node1", "clus…/node1"}, {"rack", "r1", "rack/r1"},
		{"cluster", "long-node1", "long-node1"}, {"pve1", "pve1", "pve1"},
	} {
		if got := fitLocation(&inventory.VM{Host: test.host, Node: test.node}, 11); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}
