package diff

import (
	"cmp"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/proxmox/marker"
)

// IsReseeded reports whether new first-boot data is enough for a change of the key, with no new system.
func IsReseeded(key string) bool {
	field, _ := model.Lookup(key)
	return field.Reseeded
}

// IsNetworkKey picks, of the keys that IsReseeded does, those of the guest's network.
func IsNetworkKey(key string) bool {
	return key != model.SSHKeysKey && key != model.PasswordKey && IsReseeded(key)
}

// GivenChanges lists the changes that a user asks for by giving keys of which a marker cannot say that they differ.
// A login counts even if it is the same, since the guest may have lost it.
func GivenChanges(spec *model.VM, mark *marker.Marker, given func(key string) bool) (changes []Change) {
	for _, input := range spec.Inputs() {
		switch {
		case !IsReseeded(input.Key) || !given(input.Key):
		case !IsNetworkKey(input.Key):
			changes = append(changes, loginChange(mark, input))
		case !isRecorded(mark, input):
			changes = append(changes, Change{Key: input.Key, To: input.Text, Effect: model.NeedsReboot})
		}
	}
	return changes
}

// Reseeded returns the marker of a VM once its first-boot data has the spec's values of the changed keys.
func Reseeded(spec *model.VM, current *marker.Marker, record marker.Reseed) *marker.Marker {
	mark, changed := current.Copy(), record.Changed
	networkChanges := slices.ContainsFunc(changed, IsNetworkKey)
	for _, input := range spec.Inputs() {
		switch {
		case input.Key == model.SSHKeysKey && record.AddedKeys != "":
			recordAddedKeys(mark, spec.CloudInit.SSHKeys)
		case slices.Contains(changed, input.Key) || networkChanges && IsNetworkKey(input.Key):
			setDigest(mark, input)
		}
	}
	if networkChanges {
		mark.Addresses = StaticAddresses(spec)
		mark.DNS = writtenDNS(spec, current.DNS)
		mark.Boot.Address = marker.Boot{}.Address
	}
	return mark
}

// writtenDNS keeps of fallback what the spec does not write.
func writtenDNS(spec *model.VM, fallback marker.DNS) marker.DNS {
	if spec.Written("cloud_init.dns_servers") {
		fallback.Servers = strings.Join(spec.CloudInit.DNSServers, " ")
	}
	if spec.Written("cloud_init.dns_domain") {
		fallback.Domains = spec.CloudInit.DNSDomain
	}
	return fallback
}

// InheritDNS gives a spec the name servers and search domains that it does not write, and that the VM was given.
func InheritDNS(spec *model.VM, mark *marker.Marker) {
	settings := &spec.CloudInit
	if !spec.Written("cloud_init.dns_servers") && mark.DNS.Servers != "" {
		settings.DNSServers = strings.Fields(mark.DNS.Servers)
	}
	if !spec.Written("cloud_init.dns_domain") {
		settings.DNSDomain = cmp.Or(mark.DNS.Domains, settings.DNSDomain)
	}
}
