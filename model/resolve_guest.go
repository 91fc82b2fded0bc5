package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
)

// IndexTag is the tag that every VM of ours carries.
const IndexTag = "pvefleet"

func (r *resolver) resolveIdentity() {
	vm := r.vm
	if vm.Name == "" {
		r.fail("name", "the VM has no name", `give it one, as in name = "web"`)
	}
	for i, tag := range vm.Tags {
		vm.Tags[i] = strings.ToLower(tag)
	}
	slices.Sort(vm.Tags)
	vm.Tags = slices.DeleteFunc(slices.Compact(vm.Tags), func(tag string) bool { return tag == IndexTag })
	if vm.CloudInit.Mode == ModeNative && vm.Hostname != "" && !strings.EqualFold(vm.Hostname, vm.Name) {
		r.ruleOut("hostname", "in cloud-init mode native the host name is always the VM's name",
			"remove it, or use mode builtin", "cloud_init.mode")
		vm.Hostname = ""
	}
}

func (r *resolver) resolveImage() {
	vm := r.vm
	switch {
	case vm.Clone.Wanted():
		vm.Image = catalogue.Image{}
		vm.LinkedClone = false
		r.ruleOut("image_checksum", "a clone has no image", "remove it", "clone.vm_id", "clone.name")
		r.ruleOut("linked_clone", "this is for VMs made from an image", "write clone.full = false", "clone.vm_id",
			"clone.name")
		if !vm.Clone.Full && vm.Clone.Storage != "" {
			r.ruleOut("clone.storage", "a linked clone stays on its source's storage", "remove it, or set clone.full = true",
				"clone.full")
			vm.Clone.Storage = ""
		}
		return
	case vm.Image.IsEmptyDisk():
		r.ruleOut("image_checksum", "the VM has no image", "remove it; an ISO's sum goes in cdrom.checksum", "image")
		r.ruleOut("linked_clone", "the VM has no image", "remove it", "image")
		vm.LinkedClone = false
	case r.target.checksum == catalogue.Checksum{}:
	case vm.Image.Kind == catalogue.Volume:
		r.ruleOut("image_checksum", "a volume on the host cannot be verified", "remove it", "image")
	default:
		vm.Image.Checksum = r.target.checksum
		vm.Image.ChecksumURL = ""
	}
	if r.allValid("clone.vm_id", "clone.name") {
		r.ruleOut("clone", "the VM is not a clone", "name a source in clone.vm_id or clone.name", "image")
	}
	vm.Clone = Clone{}
}

func (r *resolver) resolveCloudInit() {
	vm, guest := r.vm, &r.vm.CloudInit
	profile, _ := catalogue.FindProfile(cmp.Or(guest.Profile, vm.Image.Profile, catalogue.GenericProfile))
	if guest.Profile == "" || guest.Profile == vm.Image.Profile {
		profile.User = cmp.Or(vm.Image.User, profile.User)
	}
	guest.Profile = profile.Name
	guest.User = cmp.Or(guest.User, profile.User)
	if guest.Mode == ModeNone {
		guest.User = "" // nobody knows which accounts the guest has
	}
	guest.SSHKeys = sliceutil.Distinct(guest.SSHKeys)
	guest.Packages = sliceutil.Distinct(guest.Packages)
	guest.Groups = sliceutil.Distinct(guest.Groups)
	builtin := guest.Mode == ModeBuiltin
	if r.given("agent.enabled") == nil {
		vm.Agent.Enabled = builtin
	}
	if builtin && r.given("cloud_init.install_agent") == nil {
		guest.InstallAgent = vm.Agent.Enabled
	}
	if builtin && r.given("cloud_init.lock_password") == nil {
		guest.LockPassword = guest.Password == ""
	}
	for i := range guest.WriteFiles {
		key := rowKey("cloud_init.write_files", i)
		if guest.WriteFiles[i].Path == "" {
			r.fail(key+".path", "the file has no path", `add one, as in path = "/etc/motd"`)
		}
		if r.given(key+".content") != nil && r.given(key+".source") != nil {
			r.fail(key+".source", "content and source are both set", "keep one")
		}
	}
	r.checkDockerIsPackaged(profile)
	r.checkLoginIsPossible()
}

// ruleOutGuestSettings refuses the keys outside cloud_init that only cloud-init can give to a guest.
func (r *resolver) ruleOutGuestSettings() {
	vm := r.vm
	if vm.CloudInit.Mode != ModeNone {
		return
	}
	ruleOut := func(key string) {
		r.ruleOut(key, "in cloud-init mode none, nothing gives it to the guest",
			"remove it, and set it in the guest or on your DHCP server", "cloud_init.mode", "image")
	}
	ruleOut("hostname")
	vm.Hostname = ""
	ruleOut("agent.wait_for_cloud_init")
	vm.Agent.WaitForCloudInit = false
	for number, nic := range vm.NICs() {
		key := vm.NICKey(number)
		if nic.IPv4.Prefix.IsValid() {
			ruleOut(key + ".ipv4")
			nic.IPv4 = Addressing{Mode: AddressDHCP}
		}
		if nic.IPv6.Prefix.IsValid() {
			ruleOut(key + ".ipv6")
			nic.IPv6 = Addressing{Mode: AddressNone}
		}
		ruleOut(key + ".gateway4")
		ruleOut(key + ".gateway6")
		nic.Gateway4, nic.Gateway6 = netip.Addr{}, netip.Addr{}
	}
}

// Applies reports whether a key can have an effect on the VM, as far as its image and cloud-init mode decide that.
func (vm *VM) Applies(key string) bool {
	if vm.Image.IsEmptyDisk() && (key == "image_checksum" || key == "linked_clone") {
		return false
	}
	if vm.CloudInit.Mode != ModeNone {
		return true
	}
	field, _ := Lookup(key)
	onlyForGuests := []string{
		"hostname", "agent.wait_for_cloud_init", "network.ipv4", "network.ipv6", "network.gateway4", "network.gateway6",
	}
	return field.modes == nil && !slices.Contains(onlyForGuests, key)
}

func (r *resolver) checkDockerIsPackaged(profile catalogue.Profile) {
	if !r.vm.CloudInit.Docker || profile.Docker != "" || !r.allValid("image", "cloud_init.profile") {
		return
	}
	var packagers []string
	for _, other := range catalogue.Profiles() {
		if other.Docker != "" {
			packagers = append(packagers, other.Name)
		}
	}
	choices := strings.Join(packagers, ", ")
	if profile.Name == catalogue.GenericProfile {
		r.fail("cloud_init.docker", "the image's distribution is unknown, and so is its Docker package",
			"set cloud_init.profile to one of "+choices)
		return
	}
	r.fail("cloud_init.docker", profile.Name+" does not package Docker",
		"use an image of "+choices+`, or write cloud_init.packages = ["podman"] instead`)
}

var errNoLogin = errors.New("nobody could log in: the VM has no SSH key and no password")

// checkLoginIsPossible refuses a VM that nobody could log in to, unless its spec says that this is meant.
func (r *resolver) checkLoginIsPossible() {
	guest := &r.vm.CloudInit
	i, written := r.strongest[SSHKeysKey]
	declined := written && r.settings[i].field.Type == TypeList && len(r.settings[i].items) == 0
	switch {
	case declined || r.vm.Template || r.vm.Partial || guest.Mode == ModeNone:
	case !r.allValid(SSHKeysKey, PasswordKey, "cloud_init.mode") || r.failedPreset():
	case guest.Mode == ModeCustom:
		if guest.UserData+guest.VendorData+guest.MetaData == "" && r.allValid("cloud_init.user_data_file") {
			key := "cloud_init.user_data"
			if r.given(key+"_file") != nil {
				key += "_file"
			}
			r.fail(key, "mode custom has no user data, so nobody could log in",
				"give cloud_init.user_data or a user_data_file with content")
		}
	case len(guest.SSHKeys) > 0:
	case guest.Password == "":
		r.failWith(SSHKeysKey, errNoLogin,
			fmt.Sprintf(`set %s = ["~/.ssh/id_ed25519.pub"] or cloud_init.password, or write %s = [] if that is meant`,
				SSHKeysKey, SSHKeysKey))
	case guest.LockPassword:
		r.fail("cloud_init.lock_password", "nobody could log in: the password is locked and there is no SSH key",
			"add a key, or remove this")
	}
}

// failedPreset reports whether settings may be missing only because their preset is.
func (r *resolver) failedPreset() bool {
	return slices.ContainsFunc(r.merged.problems, func(p Problem) bool { return p.Key == "preset" })
}

func (r *resolver) resolveLifecycle() {
	vm := r.vm
	if vm.Template {
		vm.Started, vm.OnBoot = false, false
	}
	if !vm.Started {
		vm.Agent.WaitForIPv4 = false
		vm.Agent.WaitForIPv6 = false
		vm.Agent.WaitForCloudInit = false
		vm.RebootAfterCreate = false
		r.ruleOut("playbooks", "the VM is not started", "remove them, or start it", "started", "template")
		vm.Playbooks = nil
	}
	if vm.Agent.Enabled {
		return
	}
	vm.Agent.WaitForIPv4 = false
	vm.Agent.WaitForIPv6 = false
	vm.Agent.WaitForCloudInit = false
	for _, wait := range []string{"agent.wait_for_ipv4", "agent.wait_for_ipv6", "agent.wait_for_cloud_init"} {
		if vm.Started {
			r.ruleOut(wait, "waiting needs the guest agent, which is off",
				"set agent.enabled = true, and see that the guest runs qemu-guest-agent",
				"agent.enabled", "cloud_init.mode")
		}
	}
}
