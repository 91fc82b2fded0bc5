package provision

import (
	"cmp"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/marker"
)

func digest(salt, text string) string {
	sum := sha256.Sum256([]byte(salt + "\x00" + text))
	return hex.EncodeToString(sum[:4])
}

// stretched holds the slow hashes of this process, by the text's quick one.
var stretched memo[[sha256.Size]byte, []byte]

// isFreeText is true of documents, files and commands: they are long, and people put secrets in them.
func isFreeText(key string) bool {
	return slices.ContainsFunc([]string{"_data", ".extra", ".write_files", ".runcmd"}, func(end string) bool { return strings.HasSuffix(key, end) })
}

// inputDigest makes a guess at free text as dear as one at a password's hash. An unset key has none.
func inputDigest(salt, key, text string) string {
	if text == "" {
		return ""
	}
	if isFreeText(key) {
		slow, _ := stretched.get(sha256.Sum256([]byte(text)), func() ([]byte, error) {
			return pbkdf2.Key(sha256.New, text, []byte("pvefleet first boot"), 10_000, sha256.Size)
		})
		text = string(slow)
	}
	return digest(salt, text)
}

// firstBootInputs is the text of each key that a guest reads only once; empty where it is unset.
// Stored markers hold digests of these, so their spelling must never change.
func firstBootInputs(vm *model.VM) map[string]string {
	ci := vm.CloudInit
	list := func(items ...string) string { return strings.Join(collect(items, strconv.Quote), ",") }
	flag := func(on bool) string { return map[bool]string{true: "on"}[on] }
	inputs := map[string]string{
		"hostname":                 cmp.Or(vm.Hostname, vm.Name),
		"linked_clone":             flag(vm.LinkedClone),
		"cloud_init.mode":          string(ci.Mode),
		"cloud_init.profile":       ci.Profile,
		"cloud_init.user":          ci.User,
		"cloud_init.lock_password": flag(ci.LockPassword),
		"cloud_init.shell":         ci.Shell,
		"cloud_init.groups":        list(ci.Groups...),
		"cloud_init.timezone":      ci.Timezone,
		"cloud_init.dns_domain":    ci.DNSDomain,
		"cloud_init.dns_servers":   list(ci.DNSServers...),
		"cloud_init.packages":      list(ci.Packages...),
		"cloud_init.upgrade":       flag(ci.Upgrade),
		"cloud_init.runcmd":        list(ci.RunCmd...),
		"cloud_init.firewall":      flag(ci.Firewall),
		"cloud_init.install_agent": flag(ci.InstallAgent),
		"cloud_init.chrony":        flag(ci.Chrony),
		"cloud_init.extra":         list(ci.Extra...),
		"cloud_init.user_data":     textutil.PlainText(ci.UserData),
		"cloud_init.meta_data":     textutil.PlainText(ci.MetaData),
		"cloud_init.network_data":  textutil.PlainText(ci.NetworkData),
		"cloud_init.vendor_data":   textutil.PlainText(ci.VendorData),
		"cloud_init.write_files": list(collect(ci.WriteFiles, func(file model.GuestFile) string {
			return list(file.Path, textutil.PlainText(file.Content), file.Owner, file.Permissions)
		})...),
	}
	for i, nic := range nics(vm) {
		for key, addressing := range map[string]model.Addressing{".ipv4": nic.IPv4, ".ipv6": nic.IPv6} {
			if inputs[nicKey(i)+key] = string(addressing.Mode); addressing.Prefix.IsValid() {
				inputs[nicKey(i)+key] = addressing.Prefix.String()
			}
		}
		if nic.Gateway4.IsValid() {
			inputs[nicKey(i)+".gateway4"] = nic.Gateway4.String()
		}
		if nic.Gateway6.IsValid() {
			inputs[nicKey(i)+".gateway6"] = nic.Gateway6.String()
		}
	}
	return inputs
}

// personalInputs differ between operators or over time. They are noted, but never a reason to replace.
// Of passwords and secrets, only their presence is kept.
func personalInputs(vm *model.VM, peers peers) map[string]string {
	inputs := map[string]string{
		"SSH keys": strings.Join(slices.Sorted(slices.Values(vm.CloudInit.SSHKeys)), "\n"),
		"secrets":  strings.Join(slices.Sorted(maps.Keys(vm.Secrets)), "\n"),
		"password": "",
		"peers":    peers.text,
	}
	if vm.CloudInit.Password != "" {
		inputs["password"] = "set"
	}
	return inputs
}

func storedKey(key string) string { return strings.TrimPrefix(key, "cloud_init.") }

func firstBootDigests(vm *model.VM, peers peers, salt string) map[string]string {
	digests := map[string]string{}
	for _, inputs := range []map[string]string{firstBootInputs(vm), personalInputs(vm, peers)} {
		for key, text := range inputs {
			if text != "" {
				digests[storedKey(key)] = inputDigest(salt, key, text)
			}
		}
	}
	return digests
}

func driftNotes(vm *model.VM, mark *marker.Marker, peers peers) []string {
	var drifted []string
	for key, text := range personalInputs(vm, peers) {
		if inputDigest(mark.Instance, key, text) != mark.FirstBoot[key] {
			drifted = append(drifted, key)
		}
	}
	if len(drifted) == 0 || mark.Made == marker.Adopted {
		return nil
	}
	slices.Sort(drifted)
	return []string{"made with other " + strings.Join(drifted, ", ") + "; a guest reads these at its first boot only"}
}

// remakeChanges lists what was written and can only be had from a new VM, disks aside.
func remakeChanges(vm *model.VM, g *guest) []Change {
	var changes []Change
	add := func(key, from, to string) {
		if from != to {
			changes = append(changes, Change{Key: key, From: from, To: to})
		}
	}
	if vm.VMID.Fixed() {
		add("vm_id", strconv.Itoa(g.VMID), strconv.Itoa(vm.VMID.First))
	}
	if vm.Written("template") && g.mark.Done {
		add("template", strconv.FormatBool(g.Template), strconv.FormatBool(vm.Template))
	}
	if g.mark.Made == marker.Adopted {
		return changes
	}
	if vm.Written("image") && !isSameFile(g.mark.Source, vm) || vm.Clone.Wanted() {
		add("image", g.mark.Source, sourceName(vm))
	}
	if g.Template {
		return changes
	}
	inputs := firstBootInputs(vm)
	changes = append(changes, networkRemakes(vm, g, inputs)...)
	for _, key := range slices.Sorted(maps.Keys(inputs)) {
		was := g.mark.FirstBoot[storedKey(key)]
		if (vm.Written(key) || vm.Written(key+"_file")) && inputDigest(g.mark.Instance, key, inputs[key]) != was {
			changes = append(changes, Change{Key: key, From: map[bool]string{true: "as first booted"}[was != ""], To: shown(key, inputs[key])})
		}
	}
	return changes
}

// isSameFile sees through the spellings of a path. A relative one may have started from another folder.
func isSameFile(written string, vm *model.VM) bool {
	origin, _ := vm.Origin("image")
	before, err := catalogue.Resolve(written, origin.At.Dir, nil)
	if err != nil || before.Kind != catalogue.File || vm.Image.Kind != catalogue.File {
		return false
	}
	return before.Location == vm.Image.Location || filepath.IsAbs(vm.Image.Written) && strings.HasSuffix(vm.Image.Location, "/"+filepath.Clean(written))
}

// networkRemakes handles the NICs whose difference is not a matter of digests, and takes them out of inputs.
func networkRemakes(vm *model.VM, g *guest, inputs map[string]string) []Change {
	var changes []Change
	for i, nic := range nics(vm) {
		existing, exists := g.nic(i)
		for _, family := range []struct {
			key string
			model.Addressing
		}{{nicKey(i) + ".ipv4", nic.IPv4}, {nicKey(i) + ".ipv6", nic.IPv6}} {
			given, has := markedAddress(g.mark, i, strings.HasSuffix(family.key, "4"))
			configured := g.mark.FirstBoot[family.key] != ""
			switch {
			case family.Mode == model.AddressRange && has:
				delete(inputs, family.key) // a VM keeps its address, whatever becomes of the range
			case i > 0 && !configured && !family.Prefix.IsValid():
				delete(inputs, family.key) // a NIC added later: the guest's own network set-up takes it from here
			case has && vm.Written(family.key) && family.Prefix != given:
				delete(inputs, family.key)
				changes = append(changes, Change{Key: family.key, From: given.String(), To: family.String()})
			}
			// The guest finds a NIC that it configures by its MAC.
			if change := (Change{Key: nicKey(i) + ".mac", From: existing.MAC, To: nic.MAC}); configured && exists && g.mark.Seed != "" && g.mark.Done &&
				vm.Written(change.Key) && change.From != change.To {
				changes = appendNew(changes, change)
			}
		}
	}
	return changes
}

func shown(key, text string) string {
	if isFreeText(key) && text != "" {
		return fmt.Sprintf("other text (%d bytes)", len(text))
	}
	return text
}
