package cloudinit

import (
	"cmp"
	_ "embed"
	"strings"

	"pvefleet/cloudinit/bootlog"
	"pvefleet/model"
)

// Update makes a seed for a guest that may have booted from an earlier one. Such a guest takes the new network
// config and login, and repeats nothing else of its first boot.
type Update struct {
	// Revision differs for every seed. The guest tells how the update went under its bootlog.Tag.
	Revision string
	// InstanceID is what cloud-init is told. It applies the network config only if that is new to it.
	InstanceID string

	Network, Keys, Password bool // what has changed
	AddsKeys                bool // the spec's keys join those that the guest has, and replace none
	HasBooted               bool // for certain. Otherwise the disk's records may be those of an image or a template
}

//go:embed update.sh
var updateScript string

func (g Guest) cloudInitInstance() string {
	if g.Update == nil {
		return g.InstanceID
	}
	return cmp.Or(g.Update.InstanceID, g.InstanceID)
}

// CanUpdate reports whether a seed for the VM has room for an Update, in documents that cloud-init reads.
func CanUpdate(vm *model.VM) bool {
	return Expected(vm) && runsOurScript(vm) && vm.CloudInit.MetaData == ""
}

// updateHook is the first part of the boot hook. In every seed, it leaves a list of the SSH keys, so that an update
// can tell them from those that someone added.
func updateHook(guest Guest, passwordHash string) string {
	vm, update := guest.VM, guest.Update
	var settings assignments
	settings.set("keys", strings.Join(withoutComments(vm.CloudInit.SSHKeys), "\n"))
	if update == nil && len(vm.CloudInit.SSHKeys) == 0 {
		return ""
	}
	if update == nil {
		return settings.String() + "list=/var/lib/cloud/instance/pvefleet-keys\n" +
			`[ -z "$INSTANCE_ID" ] || [ -e $list ] || printf '%s\n' "$keys" >$list` + "\n"
	}
	earlier, network := guest.InstanceID+"*", ""
	if update.HasBooted {
		earlier = "*"
	}
	if update.Network {
		network = networkScript(vm)
	}
	if update.Keys {
		settings.set("sets_keys", "yes")
	}
	if update.AddsKeys {
		settings.set("adds_keys", "yes")
	}
	if update.Password {
		settings.set("password", lockedIf(vm.CloudInit.LockPassword || passwordHash == "")+passwordHash)
	}
	settings.set("user", userOf(vm))
	settings.set("revision", update.Revision)
	settings.set("tag", bootlog.Tag(update.Revision))
	settings.set("earlier_instances", earlier)
	return "(\n" + settings.String() + "set_up_network() {\n" + cmp.Or(network, ":\n") + "}\n" + updateScript + ")\n"
}

func lockedIf(locked bool) string {
	if locked {
		return "!"
	}
	return ""
}

// withoutComments cuts a key's comment where cloud-init would garble it inside a script.
func withoutComments(keys []string) []string {
	plain := make([]string, len(keys))
	for i, key := range keys {
		plain[i] = key
		if !isASCIILines(key) || looksLikeMIME(key) {
			blob := max(strings.Index(key, " AAAA"), 0) + 1
			length := strings.IndexAny(key[blob:]+" ", " \t")
			plain[i] = key[:blob+length]
		}
	}
	return plain
}
