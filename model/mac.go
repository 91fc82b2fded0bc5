package model

import (
	"crypto/rand"
	"net"
	"strings"
)

// GenerateMACs gives a MAC to each NIC that has none, since the guest's network-config must name them before the
// VM exists. They are locally administered: 40 random bits keep a large fleet free of collisions, where 24 would not.
func (vm *VM) GenerateMACs() {
	for _, nic := range vm.NICs() {
		if nic.MAC == "" {
			nic.MAC = RandomMAC("02") // a local, unicast address
		}
	}
}

// RandomMAC makes a MAC that begins with an upper-case prefix, such as "02" or "BC:24:11:A".
func RandomMAC(prefix string) string {
	mac := make(net.HardwareAddr, 6)
	_, _ = rand.Read(mac) // never fails
	return prefix + strings.ToUpper(mac.String())[len(prefix):]
}
