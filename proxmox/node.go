package proxmox

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"
)

// Identity is the fingerprint of the cluster's root CA: equal for two hosts that are one cluster.
// It is read once.
func (c *Client) Identity(ctx context.Context, node string) (string, error) {
	if known := c.identity.Load(); known != nil {
		return *known, nil
	}
	authority, err := c.rootCA(ctx, node)
	if err != nil {
		return "", err
	}
	identity := authority.Fingerprint.String()
	c.identity.Store(&identity)
	return identity, nil
}

// ClusterCA reads the cluster's root CA, in the form of hostconfig.Host.ClusterCA.
func (c *Client) ClusterCA(ctx context.Context) (string, error) {
	authority, err := c.rootCA(ctx, "localhost")
	if err != nil {
		return "", err
	}
	block, _ := pem.Decode([]byte(authority.PEM))
	if block == nil {
		return "", Decline("run on the node: pvecm updatecerts", "the cluster's root CA cannot be read")
	}
	return base64.StdEncoding.EncodeToString(block.Bytes), nil
}

type certificateRow struct {
	Filename, Fingerprint scalar
	PEM                   string
}

func (c *Client) rootCA(ctx context.Context, node string) (certificateRow, error) {
	rows, err := get[[]certificateRow](ctx, c, Path("nodes", node, "certificates", "info"), nil)
	if err != nil {
		return certificateRow{}, err
	}
	for _, row := range rows {
		if row.Filename == "pve-root-ca.pem" {
			return row, nil
		}
	}
	return certificateRow{}, Decline("run on the node: pvecm updatecerts", "node %s lists no root CA", node)
}

// NodeGuests lists a node's VMs live, by VMID, without containers and without their pools.
func (c *Client) NodeGuests(ctx context.Context, node string) ([]Guest, error) {
	guests, err := getList(ctx, c, Path("nodes", node, "qemu"), nil,
		func(row resourceRow) Guest { return row.guest(node) })
	slices.SortFunc(guests, byVMID)
	return guests, err
}

// CPUModels lists, sorted, the CPU types that a node offers.
func (c *Client) CPUModels(ctx context.Context, node string) ([]string, error) {
	models, err := getList(ctx, c, Path("nodes", node, "capabilities", "qemu", "cpu"), nil,
		func(row struct{ Name scalar }) string { return row.Name.String() })
	slices.Sort(models)
	return models, err
}

// Bridge is something that a NIC can be plugged into.
type Bridge struct {
	Name, Comment               string
	VNet, VLANAware, HasGateway bool
	MTU                         int // 0 when not set
}

// TakesVLANs reports whether a NIC on the bridge may have a VLAN tag or trunks. A plain bridge takes
// them even if it is not VLAN-aware. On a vnet that is not, the VM fails to start.
func (b Bridge) TakesVLANs() bool { return !b.VNet || b.VLANAware }

// Bridges lists, sorted, the bridges and SDN vnets on which the caller has SDN rights.
func (c *Client) Bridges(ctx context.Context, node string) ([]Bridge, error) {
	type row struct {
		Iface, Type, Comments, Gateway, Gateway6 scalar
		VLANAware                                number `json:"bridge_vlan_aware"`
		VNetVLANAware                            number `json:"vlanaware"`
		MTU                                      number
	}
	bridges, err := getList(ctx, c, Path("nodes", node, "network"), Params{"type": "any_bridge"}, func(r row) Bridge {
		return Bridge{
			Name:       r.Iface.String(),
			Comment:    strings.TrimSpace(r.Comments.String()),
			MTU:        int(r.MTU),
			VNet:       r.Type == "vnet",
			VLANAware:  r.VLANAware != 0 || r.VNetVLANAware != 0,
			HasGateway: r.Gateway != "" || r.Gateway6 != "",
		}
	})
	slices.SortFunc(bridges, func(a, b Bridge) int { return cmp.Compare(a.Name, b.Name) })
	return bridges, err
}

// DNS is a node's own resolver settings.
type DNS struct {
	Servers []string
}

// DNS reads a node's resolver settings. It needs Sys.Audit.
func (c *Client) DNS(ctx context.Context, node string) (DNS, error) {
	row, err := get[struct{ DNS1, DNS2, DNS3 scalar }](ctx, c, Path("nodes", node, "dns"), nil)
	var dns DNS
	for _, server := range []scalar{row.DNS1, row.DNS2, row.DNS3} {
		if server != "" {
			dns.Servers = append(dns.Servers, server.String())
		}
	}
	return dns, err
}
