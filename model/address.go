package model

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"pvefleet/model/textutil"
)

// String is the addressing as it is written in a fleet file.
func (a Addressing) String() string {
	switch a.Mode {
	case AddressNone:
		return "none"
	case AddressStatic:
		return a.Prefix.String()
	case AddressRange:
		return fmt.Sprintf("%s-%s/%d", a.Prefix.Addr(), a.Last, a.Prefix.Bits())
	default:
		return string(a.Mode)
	}
}

// family is 4 or 6.
type family int

func (f family) holds(address netip.Addr) bool {
	return address.Is4() == (f == 4) && !address.Is4In6() && address.Zone() == ""
}

func (f family) parseAddress(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(strings.TrimSpace(text))
	switch {
	case err != nil:
		return netip.Addr{}, fmt.Errorf("%s is not an IPv%d address", textutil.Quote(text), f)
	case !f.holds(address):
		return netip.Addr{}, fmt.Errorf("%s is of the wrong family: this takes an IPv%d address", textutil.Quote(text), f)
	case address.IsUnspecified() || address.IsMulticast() || address.IsLoopback():
		return netip.Addr{}, fmt.Errorf("%s cannot be the address of a machine on a network", address)
	}
	return address, nil
}

// parseAddressing reads "dhcp", "none", "auto", "ADDRESS/BITS" or "FIRST-LAST/BITS".
func (f family) parseAddressing(text string) (Addressing, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	switch text {
	case "none", "false":
		return Addressing{}, nil
	case "dhcp":
		return Addressing{Mode: AddressDHCP}, nil
	case "auto", "slaac":
		if f == 4 {
			return Addressing{}, withFix(errors.New(`"auto" is for IPv6`), `write "dhcp"`)
		}
		return Addressing{Mode: AddressSLAAC}, nil
	}
	span, length, hasLength := strings.Cut(text, "/")
	firstText, lastText, isRange := strings.Cut(span, "-")
	first, err := f.parseAddress(firstText)
	if err != nil {
		return Addressing{},
			withFix(err, `write "dhcp", "none", an address with its prefix length, or a range FIRST-LAST/LENGTH`)
	}
	last := first
	if isRange {
		if last, err = f.parseRangeEnd(first, lastText); err != nil {
			return Addressing{}, err
		}
	}
	usual := 24
	if f == 6 {
		usual = 64
	}
	if !hasLength {
		cause := fmt.Errorf("%s has no prefix length", textutil.Quote(text))
		return Addressing{}, withFix(cause, "write it like %s/%d", span, usual)
	}
	bits, err := strconv.Atoi(strings.TrimSpace(length))
	if err != nil || bits < 1 || bits > first.BitLen() {
		cause := fmt.Errorf("%s is not a prefix length from 1 to %d", textutil.Quote(length), first.BitLen())
		return Addressing{}, withFix(cause, "write it like %s/%d", span, usual)
	}
	prefix := netip.PrefixFrom(first, bits)
	if err := checkSpan(prefix, last); err != nil {
		return Addressing{}, err
	}
	if isRange {
		return Addressing{Mode: AddressRange, Prefix: prefix, Last: last}, nil
	}
	return Addressing{Mode: AddressStatic, Prefix: prefix}, nil
}

// parseRangeEnd also takes the last part alone, as in 192.0.2.50-99.
func (f family) parseRangeEnd(first netip.Addr, text string) (netip.Addr, error) {
	if part, err := strconv.ParseUint(strings.TrimSpace(text), 10, 8); err == nil && f == 4 {
		parts := first.As4()
		parts[3] = byte(part)
		return netip.AddrFrom4(parts), nil
	}
	return f.parseAddress(text)
}

func checkSpan(first netip.Prefix, last netip.Addr) error {
	network := first.Masked()
	switch {
	case last.Less(first.Addr()):
		return fmt.Errorf("the range ends at %s, before it starts", last)
	case !network.Contains(last):
		return fmt.Errorf("%s is outside the network %s", last, network)
	case !last.Is4() || first.Bits() > 30:
		return nil
	case first.Addr() == network.Addr():
		cause := fmt.Errorf("%s is the address of the network itself", first.Addr())
		return withFix(cause, "start from %s", first.Addr().Next())
	case !network.Contains(last.Next()):
		return withFix(fmt.Errorf("%s is the network's broadcast address", last), "go no higher than %s", last.Prev())
	}
	return nil
}

// InRange reports whether the addressing is a range that holds the address.
func (a Addressing) InRange(address netip.Addr) bool {
	return a.Mode == AddressRange && !address.Less(a.Prefix.Addr()) && !a.Last.Less(address)
}

// WithAddress returns a static addressing with the same prefix length.
func (a Addressing) WithAddress(address netip.Addr) Addressing {
	return Addressing{Mode: AddressStatic, Prefix: netip.PrefixFrom(address, a.Prefix.Bits())}
}

// NICAddressing is the addressing of one family on one NIC. It points into its spec.
type NICAddressing struct {
	*Addressing
	NIC  int // the N of netN
	IPv4 bool
	Key  string // such as network.ipv4
}

// Addressings returns both families of every enabled NIC.
func (vm *VM) Addressings() []NICAddressing {
	var all []NICAddressing
	for number, nic := range vm.NICs() {
		key := vm.NICKey(number)
		all = append(all,
			NICAddressing{&nic.IPv4, number, true, key + ".ipv4"},
			NICAddressing{&nic.IPv6, number, false, key + ".ipv6"})
	}
	return all
}

// StaticAddresses returns the fixed addresses of all NICs.
func (vm *VM) StaticAddresses() []netip.Addr {
	var addresses []netip.Addr
	for _, a := range vm.Addressings() {
		if a.Mode == AddressStatic {
			addresses = append(addresses, a.Prefix.Addr())
		}
	}
	return addresses
}

// HasRange reports whether some NIC has yet to get an address from a range.
func (vm *VM) HasRange() bool {
	for _, nic := range vm.NICs() {
		if nic.IPv4.Mode == AddressRange || nic.IPv6.Mode == AddressRange {
			return true
		}
	}
	return false
}
