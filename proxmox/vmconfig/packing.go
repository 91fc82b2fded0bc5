package vmconfig

import (
	"crypto/rand"
	"fmt"
	"net"

	"pvefleet/proxmox"
)

// This file holds, for the table, the property strings that are more than a list of options.

func without(property string) func(*proxmox.Properties) {
	return func(p *proxmox.Properties) { p.Delete(property) }
}

func rename(p *proxmox.Properties, from, to string) {
	if p.Has(from) {
		p.Set(to, p.Get(from))
		p.Delete(from)
	}
}

func unpackDrive(p *proxmox.Properties) { rename(p, "volume", "file") }

func unpackStartup(p *proxmox.Properties) { rename(p, "", "order") }

func packCDROM(p *proxmox.Properties) {
	p.Set("media", "cdrom")
	p.Delete("size") // that of the disc that was there
}

// unpackNIC splits "virtio=MAC" into a model and an address.
func unpackNIC(p *proxmox.Properties) {
	for _, key := range p.Keys() {
		if _, err := net.ParseMAC(p.Get(key)); err == nil && !p.Has("model") && key != "macaddr" {
			p.Set("model", key)
			rename(p, key, "macaddr")
		}
	}
}

// packNIC writes the model and the address first, and together, as Proxmox does.
func packNIC(p *proxmox.Properties) {
	packed := proxmox.ParseProperties("", "model")
	if mac := p.Get("macaddr"); mac != "" {
		packed.Set(p.Get("model"), mac)
	} else {
		packed.Set("model", p.Get("model"))
	}
	for _, key := range p.Keys() {
		if key != "model" && key != "macaddr" {
			packed.Set(key, p.Get(key))
		}
	}
	*p = packed
}

// unpackSMBIOS encodes what an old config holds in clear, since one flag covers all the values.
func unpackSMBIOS(p *proxmox.Properties) {
	encoded := readFlag(p.Get("base64")) == "true"
	p.Delete("base64")
	for _, key := range p.Keys() {
		if !encoded && key != "uuid" {
			p.Set(key, writeBase64(p.Get(key)))
		}
	}
}

// packSMBIOS adds a UUID, as Proxmox makes none once the parameter is sent.
func packSMBIOS(p *proxmox.Properties) {
	if !p.Has("uuid") {
		p.Set("uuid", randomUUID())
	}
	if len(p.Keys()) > 1 {
		p.Set("base64", "1")
	}
}

func randomUUID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	id[6] = id[6]&0x0f | 0x40
	id[8] = id[8]&0x3f | 0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}
