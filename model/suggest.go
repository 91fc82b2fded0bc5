package model

import (
	"slices"
	"strings"

	"pvefleet/model/textutil"
)

// synonyms lists, for a key, what people and other tools call it.
var synonyms = map[string]string{
	"memory":                 "ram mem",
	"cpu.cores":              "cores cpus vcpu",
	"disk.size":              "size hdd disk_size",
	"disk.storage":           "storage datastore datastore_id",
	"network":                "net nic",
	"network.bridge":         "bridge",
	"network.ipv4":           "ip address ip_address",
	"network.gateway4":       "gateway gw",
	"network.vlan":           "vlan_id vlan_tag",
	"network.mac":            "mac_address macaddr",
	"cloud_init.user":        "user username ciuser",
	PasswordKey:              "passwd cipassword",
	SSHKeysKey:               "key keys ssh_key sshkeys ssh_authorized_keys",
	"cloud_init.dns_servers": "dns nameserver nameservers",
	"cloud_init.dns_domain":  "domain searchdomain",
	"image":                  "os distro",
	"nodes":                  "node node_name target_node",
	"hostpci":                "gpu pci",
	"vm_id":                  "id",
	"on_boot":                "autostart",
}

// SuggestKey is the key of a spec that a word most likely stands for, or "".
func SuggestKey(word string) string { return specScope().suggestKey(word) }

func leaf(key string) string { return key[strings.LastIndexByte(key, '.')+1:] }

// synonym finds the key that a word from synonyms stands for. The word may stand alone, in the right table, or in a
// row of a list such as extra_networks.
func (s *scope) synonym(key string) string {
	for known, words := range synonyms {
		table := parent(key)
		switch {
		case !slices.Contains(strings.Fields(words), leaf(key)):
		case slices.Contains(s.keys, known) && (table == "" || table == parent(known)):
			return known
		case table == "" && slices.Contains(s.keys, leaf(known)):
			return leaf(known)
		}
	}
	return ""
}

// suggestKey guesses which key was meant. It tries a synonym, a typo within the same table, the same name in another
// table, and then anything similar.
func (s *scope) suggestKey(key string) string {
	key = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "-", "_")
	if synonym := s.synonym(key); synonym != "" {
		return synonym
	}
	all := s.keys
	var siblings, leaves []string
	for _, known := range all {
		leaves = append(leaves, leaf(known))
		if parent(known) == parent(key) {
			siblings = append(siblings, leaf(known))
		}
	}
	sibling := textutil.Nearest(leaf(key), siblings)
	elsewhere := slices.Index(leaves, leaf(key))
	switch {
	case sibling != "" && (elsewhere < 0 || textutil.EditDistance(sibling, leaf(key)) <= 1):
		return join(parent(key), sibling)
	case elsewhere >= 0:
		return all[elsewhere]
	}
	if near := textutil.Nearest(key, all); near != "" {
		return near
	}
	if near := textutil.Nearest(leaf(key), leaves); near != "" {
		return all[slices.Index(leaves, near)]
	}
	for _, known := range all {
		if len(key) > 3 && (strings.HasSuffix(known, leaf(key)) || strings.HasPrefix(leaf(known), leaf(key))) {
			return known
		}
	}
	return ""
}
