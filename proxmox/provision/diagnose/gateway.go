package diagnose

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"
)

// Gateway is a guest's default gateway, as the guest sees it.
type Gateway struct {
	Address netip.Addr
	State   GatewayState
}

// GatewayState says whether a gateway answers.
type GatewayState int

const (
	GatewayUnknown   GatewayState = iota
	GatewayMissing                // the guest has no default route for IPv4
	GatewayAnswers                // the guest knows its MAC
	GatewaySilent                 // the guest has asked for its MAC in vain
	GatewayWasSilent              // likewise, at the first boot
)

// gatewayOf reads Linux's /proc/net/route and /proc/net/arp. Many gateways drop pings, but all answer ARP.
func gatewayOf(routes, neighbours string) Gateway {
	if routes == "" {
		return Gateway{}
	}
	gateway := Gateway{State: GatewayMissing}
	for line := range strings.Lines(routes) {
		fields := strings.Fields(line)
		if len(fields) < 8 || fields[1] != "00000000" || fields[7] != "00000000" {
			continue
		}
		if number, err := strconv.ParseUint(fields[2], 16, 32); err == nil {
			var octets [4]byte
			binary.LittleEndian.PutUint32(octets[:], uint32(number))
			gateway = Gateway{Address: netip.AddrFrom4(octets)}
			break
		}
	}
	for line := range strings.Lines(neighbours) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[0] == gateway.Address.String() {
			gateway.State = GatewayAnswers
			if fields[2] == "0x0" {
				gateway.State = GatewaySilent
			}
		}
	}
	return gateway
}
