package diff

import (
	"cmp"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/marker"
)

// An input is a key whose value the host cannot tell us, such as the packages of the first boot. The marker
// keeps a digest of each; model.VM.Inputs lists them.

// markerKey is the name under which markers keep an input's digest.
func markerKey(input model.Input) string {
	key := input.Key
	if _, cell, _ := strings.Cut(key, "]."); input.NIC > 0 {
		return nicMarkerKey(input.NIC) + "." + cell
	}
	if key == model.SSHKeysKey {
		return "SSH keys"
	}
	return strings.TrimPrefix(key, "cloud_init.")
}

// peersKey is the digest of the fleet's addresses, which each new guest is told.
const peersKey = "peers"

// notCompared starts the note on keys whose first value nobody knows.
const notCompared = "not compared, since the VM has no record of it: "

func isVariable(input model.Input) bool { return strings.HasPrefix(input.Key, "vars.") }

// isLogin is true of the inputs that differ between operators. They count even where nobody wrote them.
func isLogin(input model.Input) bool {
	return input.Effect == model.NoteOnly && (strings.HasPrefix(input.Key, "cloud_init.") || input.Key == "secrets")
}

// steersRun is true of the inputs that neither the VM nor its guest ever sees, such as a timeout.
func steersRun(input model.Input) bool {
	return input.Effect == model.NoteOnly && !isLogin(input) && !isVariable(input)
}

// describesSource is true of the inputs that say more about the image or clone. Writing one later changes nothing.
func describesSource(input model.Input) bool {
	return input.Key == "image_checksum" || strings.HasPrefix(input.Key, "clone.") && input.Effect == model.NeedsRebuild
}

// isRecorded reports whether a marker says what the input was. A missing digest usually means that it was not set.
func isRecorded(mark *marker.Marker, input model.Input) bool {
	switch {
	case mark.FirstBoot[markerKey(input)] != "":
		return true
	case mark.Made == marker.Adopted && !mark.IsFormat1() && input.Effect == model.NoteOnly:
		return true // the spec that adopted it did not have the key
	case mark.Made == marker.Adopted || describesSource(input):
		return false
	case mark.IsFormat1(): // format 1 had no digests of these
		return !isVariable(input) && !steersRun(input)
	default:
		return true
	}
}

func (c *comparison) compareInputs() {
	mark := c.guest.Marker
	settled := c.compareAddresses()
	var changed, logins, unknown []string
	for _, input := range c.Spec.Inputs() {
		switch {
		case !input.Written && !isLogin(input), slices.Contains(settled, input.Key):
		case c.guest.Template && !describesSource(input) && !steersRun(input): // it never boots
		case !isRecorded(mark, input):
			if input.Effect == model.NeedsRebuild && input.Text != "" {
				unknown = append(unknown, input.Key)
			}
		case matchesDigest(mark, input):
		case input.Effect == model.NeedsRebuild:
			c.needRebuild(c.inputChange(input))
		case IsReseeded(input.Key) && c.Spec.IsSameForEveryone(input.Key):
			c.Reseed = append(c.Reseed, loginChange(mark, input))
		case IsReseeded(input.Key):
			logins = append(logins, input.Key)
		default:
			changed = append(changed, markerKey(input))
			if steersRun(input) { // the note ends with the next update, since nothing in the VM is out of date
				setDigest(c.Marker, input)
			}
		}
	}
	if len(changed) > 0 {
		note := "made with other " + textutil.List(changed) + "; these change nothing in a VM that exists"
		c.InputNotes = append(c.InputNotes, note)
	}
	for _, key := range logins {
		c.InputNotes = append(c.InputNotes, loginNote(c.guest.Name, key))
	}
	c.Notes = append(c.Notes, c.InputNotes...)
	if len(unknown) > 0 {
		c.Notes = append(c.Notes, notCompared+textutil.List(unknown))
	}
}

// loginNote is for a login that differs between operators, which a plan of the file therefore leaves alone.
func loginNote(name, key string) string {
	if key == model.SSHKeysKey {
		return "made with other SSH keys, which stay; `pvefleet set " + name + " --add-key FILE` adds one"
	}
	return "made with another password, which stays; `pvefleet set " + name + " " + key + "=...` changes it"
}

// recordedValue is the value that an input had, where the VM or its marker can tell.
func (c *comparison) recordedValue(input model.Input) string {
	mark := c.guest.Marker
	nicKey := c.Spec.NICKey(input.NIC)
	if cell, isOfNIC := strings.CutPrefix(input.Key, nicKey+"."); isOfNIC {
		return CurrentNetwork(c.guest, input.NIC, nicKey)[cell]
	}
	switch input.Key {
	case "cloud_init.user":
		return mark.User
	case "cloud_init.dns_servers":
		return mark.DNS.Servers
	case "cloud_init.dns_domain":
		return mark.DNS.Domains
	default:
		return RecoverChoices(mark)[input.Key]
	}
}

func (c *comparison) inputChange(input model.Input) Change {
	change := Change{Key: input.Key, To: input.Text}
	if HasInput(c.guest.Marker, input) { // only a digest of it is kept
		change.From = cmp.Or(c.recordedValue(input), "the old value")
	}
	if input.FreeText && input.Text != "" {
		change.To = "a new value (not shown)" // it may hold a secret
	}
	return change
}

// compareAddresses compares the addresses that the marker holds in clear, and the MACs that go with them.
// It returns the keys that need no comparison of digests.
func (c *comparison) compareAddresses() (settled []string) {
	spec, g := c.Spec, c.guest
	if g.Template {
		return nil
	}
	for _, a := range spec.Addressings() {
		given, hasAddress := g.Marker.AddressOf(a.NIC, a.IPv4)
		configured := g.Marker.FirstBoot[markerKey(model.Input{Key: a.Key, NIC: a.NIC})] != ""
		switch {
		case hasAddress && spec.Written(a.Key):
			settled = append(settled, a.Key)
			c.needRebuild(Change{Key: a.Key, From: given.String(), To: a.String()})
		case a.NIC > 0 && !configured && !a.Prefix.IsValid() && spec.Written(a.Key) && a.Mode != model.AddressNone:
			settled = append(settled, a.Key)
			c.Reseed = append(c.Reseed, Change{Key: a.Key, To: a.String(), Effect: model.NeedsReboot})
		}
		if configured && g.Marker.Seed != "" && g.Marker.Done {
			c.compareConfiguredMAC(a.NIC)
		}
	}
	return settled
}

// compareConfiguredMAC is for a NIC that the seed configures. The guest finds such a NIC by its MAC.
func (c *comparison) compareConfiguredMAC(number int) {
	key := c.Spec.NICKey(number) + ".mac"
	existing, exists := c.guest.NIC(number)
	for candidate, nic := range c.Spec.NICs() {
		if candidate == number && exists && c.Spec.Written(key) {
			c.needRebuild(Change{Key: key, From: existing.MAC, To: nic.MAC})
		}
	}
}

// PeersChanged reports whether the fleet's addresses are other than those that the guest was told.
func PeersChanged(mark *marker.Marker, peersDigest string) bool {
	return mark.Made != marker.Adopted && !matchesDigest(mark, model.Input{Key: peersKey, Text: peersDigest})
}
