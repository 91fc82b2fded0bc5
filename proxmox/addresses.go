package proxmox

import (
	"context"
	"net/netip"
	"strconv"
)

// NodeInterface is a network interface of a node, with its static addresses.
type NodeInterface struct {
	Name      string
	Addresses []netip.Prefix
	Gateways  []netip.Addr
}

// NodeInterfaces lists a node's interfaces. It lacks the bridges on which the caller has no SDN rights.
func (c *Client) NodeInterfaces(ctx context.Context, node string) ([]NodeInterface, error) {
	type row struct{ Iface, CIDR, CIDR6, Gateway, Gateway6 scalar }
	return getList(ctx, c, Path("nodes", node, "network"), nil, func(r row) NodeInterface {
		found := NodeInterface{Name: r.Iface.String()}
		for _, text := range []scalar{r.CIDR, r.CIDR6} {
			if prefix, err := netip.ParsePrefix(text.String()); err == nil {
				found.Addresses = append(found.Addresses, prefix)
			}
		}
		for _, text := range []scalar{r.Gateway, r.Gateway6} {
			if gateway, err := netip.ParseAddr(text.String()); err == nil {
				found.Gateways = append(found.Gateways, gateway)
			}
		}
		return found
	})
}

// ContainerConfig reads the config of a container, which holds its static addresses.
func (c *Client) ContainerConfig(ctx context.Context, container Ref) (Config, error) {
	return c.readConfig(ctx, Path("nodes", container.Node, "lxc", strconv.Itoa(container.VMID), "config"), nil)
}
