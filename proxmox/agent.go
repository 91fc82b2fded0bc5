package proxmox

import (
	"context"
	"net/http"
	"net/netip"
	"strings"

	"pvefleet/model/textutil"
)

// Interface is a network interface as the guest reports it.
type Interface struct {
	MAC       string // in upper case
	Addresses []netip.Addr
}

// AgentInterfaces asks the guest agent once.
func (c *Client) AgentInterfaces(ctx context.Context, vm Ref) ([]Interface, error) {
	var reply struct {
		Result []struct {
			MAC       scalar `json:"hardware-address"`
			Addresses []struct {
				Address scalar `json:"ip-address"`
			} `json:"ip-addresses"`
		}
	}
	if err := c.askAgent(ctx, vm, "network-get-interfaces", nil, &reply); err != nil {
		return nil, err
	}
	interfaces := make([]Interface, len(reply.Result))
	for i, row := range reply.Result {
		interfaces[i] = Interface{MAC: strings.ToUpper(row.MAC.String())}
		for _, entry := range row.Addresses {
			// A zone is free text from the guest, and means nothing on this machine.
			if address, err := netip.ParseAddr(string(entry.Address)); err == nil {
				interfaces[i].Addresses = append(interfaces[i].Addresses, address.WithZone(""))
			}
		}
	}
	return interfaces, nil
}

// AgentReadFile asks the guest agent once for a text file. Each of its lines is made printable.
func (c *Client) AgentReadFile(ctx context.Context, vm Ref, path string) (string, error) {
	var reply struct{ Content scalar }
	if err := c.askAgent(ctx, vm, "file-read", Params{"file": path}, &reply); err != nil {
		return "", err
	}
	lines := strings.Split(string(reply.Content), "\n")
	for i, line := range lines {
		lines[i] = textutil.Printable(line)
	}
	return strings.Join(lines, "\n"), nil
}

func (c *Client) askAgent(ctx context.Context, vm Ref, command string, params Params, into any) error {
	slots := c.polling.node(vm.Node).agents
	if err := slots.Acquire(ctx, 1); err != nil {
		return c.notSentError(ctx)
	}
	defer slots.Release(1)
	r := request{method: http.MethodGet, path: vm.path("agent", command), params: params, into: into, noRetry: true}
	return c.do(ctx, r)
}
