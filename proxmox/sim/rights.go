package sim

import (
	"cmp"
	"net/url"
	"strings"

	"golang.org/x/crypto/ssh"

	"pvefleet/proxmox/sim/param"
)

// settingPrivileges says which privilege each setting takes, by its name without a number. Root alone may set the rest.
var settingPrivileges = func() map[string][]string {
	table := map[string][]string{}
	for privileges, names := range map[string]string{
		"VM.Config.CPU":     "cores cpu cpulimit cpuunits numa smp sockets vcpus",
		"VM.Config.Memory":  "memory balloon shares allow-ksm",
		"VM.Config.HWType":  "acpi hotplug kvm machine scsihw smbios tablet vga watchdog audio rng serial usb hostpci",
		"VM.Config.Disk":    "boot bootdisk vmstatestorage virtiofs",
		"VM.Config.Network": "net",
		"VM.PowerMgmt":      "freeze",
		"VM.Config.Options": `agent autostart bios description keyboard localtime migrate_downtime migrate_speed name
			onboot ostype protection reboot startdate startup tdf template`,
		"VM.Config.Cloudinit VM.Config.Network": cloudInitSettings,
	} {
		for name := range strings.FieldsSeq(names) {
			table[name] = strings.Fields(privileges)
		}
	}
	return table
}()

// needOnVM also accepts a privilege on the pool that the call puts the VM in.
func (c *call) needOnVM(vmid int, privileges ...string) error {
	if pool := c.params["pool"]; pool != "" && c.can("/pool/"+pool, privileges...) {
		return nil
	}
	return c.need(vmPath(vmid), privileges...)
}

// checkPool refuses a pool that does not exist, which Proxmox counts as a missing privilege.
func (c *call) checkPool() error {
	if pool := c.params["pool"]; pool != "" && !c.host.hasPool(pool) {
		return forbidden("pool '" + pool + "' does not exist")
	}
	return nil
}

// authorizedSettings returns the call's VM settings, once it is clear that the caller may make them.
func (c *call) authorizedSettings() (settings, error) {
	asked := settings{}
	for key, value := range c.params {
		if _, isSetting := param.VM()[key]; isSetting {
			asked[key] = value
		}
	}
	if cdrom, given := asked["cdrom"]; given {
		asked["ide2"] = cdrom + ",media=cdrom"
		delete(asked, "cdrom")
	}
	if err := checkSSHKeys(asked["sshkeys"]); err != nil {
		return nil, err
	}
	for _, key := range asked.driveKeys() {
		if err := c.checkDrive(key, parseDrive(asked[key])); err != nil {
			return nil, err
		}
	}
	for _, key := range asked.keysOf("unused") {
		if err := c.checkUnused(parseDrive(asked[key])["file"]); err != nil {
			return nil, err
		}
	}
	for _, key := range asked.keys() {
		if err := c.needSetting(key, asked[key]); err != nil {
			return nil, err
		}
		if param.Family(key) == "net" {
			asked[key] = c.host.formatNIC(param.NIC.Parse(asked[key]))
		}
	}
	if description, given := asked["description"]; given {
		asked["description"] = strings.TrimRight(description, " \t\r\n")
	}
	return asked, nil
}

func checkSSHKeys(encoded string) error {
	text, _ := url.PathUnescape(encoded)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil {
			return refuse("SSH public key validation error")
		}
	}
	return nil
}

// needSetting checks the right to set or remove one setting. Drives and tags have rules of their own.
func (c *call) needSetting(key, value string) error {
	if c.isRoot() || isDrive(key) || param.Family(key) == "unused" || key == "tags" {
		return nil
	}
	privileges := settingPrivileges[param.Family(key)]
	if privileges == nil {
		return refuse("only root can set '%s' config", key)
	}
	return cmp.Or(c.needOnVM(c.vmid(), privileges...), c.needDevice(key, value))
}

// needDevice checks the right to what a setting reaches on the node.
func (c *call) needDevice(key, value string) error {
	if c.isRoot() {
		return nil
	}
	family := param.Family(key)
	switch {
	case key == "startup":
		return c.need("/", "Sys.Modify")
	case value == "":
	case family == "net":
		return c.needBridge(param.NIC.Parse(value))
	case family == "serial" && value != "socket":
		return refuse("only root can set '%s' config for real devices", key)
	case family == "rng" && param.RNG.Parse(value)["source"] == "/dev/hwrng":
		return c.need("/mapping/hwrng", "Mapping.Use")
	case family == "usb" || family == "hostpci" || family == "virtiofs":
		return c.needMapping(key, value)
	}
	return nil
}

// mappingOf returns the kind and id of the mapping that a device uses, and its other properties.
func mappingOf(key, value string) (kind, id string, device param.Properties) {
	switch param.Family(key) {
	case "usb":
		device = param.USB.Parse(value)
		return "usb", device["mapping"], device
	case "hostpci":
		device = param.PCI.Parse(value)
		return "pci", device["mapping"], device
	case "virtiofs":
		device = param.VirtioFS.Parse(value)
		return "dir", device["dirid"], device
	}
	return "", "", nil
}

func (c *call) needMapping(key, value string) error {
	kind, id, device := mappingOf(key, value)
	switch {
	case strings.EqualFold(device["host"], "spice"):
		return nil
	case device["host"] != "" && kind == "usb":
		return refuse("only root can set '%s' config for real devices", key)
	case device["host"] != "":
		return refuse("only root can set '%s' config for non-mapped devices", key)
	case id == "":
		return refuse("either 'host' or 'mapping' must be set.")
	case device["romfile"] != "":
		return badParameter(key, "only root@pam can set 'romfile' option")
	default:
		return c.need("/mapping/"+kind+"/"+id, "Mapping.Use")
	}
}

func (c *call) needBridge(nic param.Properties) error {
	if nic["bridge"] == "" {
		return nil
	}
	bridge, _ := c.host.bridge(nic["bridge"])
	if nic["tag"] != "" {
		return c.need(bridge.aclPath()+"/"+nic["tag"], "SDN.Use")
	}
	return c.need(bridge.aclPath(), "SDN.Use")
}

// checkDrive makes the checks on storage that come before any task.
func (c *call) checkDrive(key string, d drive) error {
	from := d["import-from"]
	if from != "" && !strings.HasSuffix(d["file"], ":0") {
		return badParameter(key, "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>")
	}
	var err error
	switch {
	case d["file"] == "none" || d.asksForCloudInit():
	case d["file"] == "cdrom":
		err = c.need("/", "Sys.Console")
	case d.isNew():
		err = c.needDiskStorage(d.storageID())
	default:
		err = c.checkSource(d["file"], func(v *volume) error {
			if v.content != "images" && v.content != "iso" {
				return cmp.Or(c.needVolume(v, c.vmid()), badParameter(key, "content type needs to be 'images' or 'iso'"))
			}
			return c.needVolume(v, c.vmid())
		})
	}
	if err != nil || from == "" {
		return err
	}
	return c.checkSource(from, func(v *volume) error {
		switch v.content {
		case "images":
			return c.need(vmPath(v.owner), "VM.Clone")
		case "import":
			if v.archive != "" {
				return cmp.Or(c.checkWorkingStorage(key, v), c.needVolume(v, 0))
			}
			return c.needVolume(v, 0)
		}
		return badParameter(key, "%s has wrong type '%s' - needs to be 'images' or 'import'", from, v.content)
	})
}

// checkUnused checks the right to a volume that is to be listed as unused. The volume need not exist.
func (c *call) checkUnused(id string) error {
	v, err := c.host.volume(c.node, id)
	if err != nil {
		return err
	}
	if v.content != "images" {
		return refuse("unable to use volume %s - content type needs to be 'images'", id)
	}
	return c.needVolume(v, c.vmid())
}

// checkSource lets only root name a path, and hands a volume to check.
func (c *call) checkSource(source string, check func(*volume) error) error {
	if strings.HasPrefix(source, "/") {
		if c.isRoot() {
			return nil
		}
		return refuse("Only root can pass arbitrary filesystem paths.")
	}
	v, err := c.host.volume(c.node, source)
	if err != nil {
		return err
	}
	return check(v)
}

func (c *call) needDiskStorage(id string) error {
	if err := c.need("/storage/"+id, "Datastore.AllocateSpace"); err != nil {
		return err
	}
	s, err := c.host.storage(id)
	if err == nil && !s.holds("images") {
		return badParameter("storage", "storage '%s' does not support vm images", id)
	}
	return err
}

// needDriveChange is asked of a change to an existing VM, but not of a create.
func (c *call) needDriveChange(text string) error {
	at := vmPath(c.vmid())
	d := parseDrive(text)
	switch {
	case text == "":
		return nil
	case d.isCloudInit():
		return cmp.Or(c.need(at, "VM.Config.Cloudinit"), c.need(at, "VM.Config.CDROM"))
	case d.isCDROM():
		return c.need(at, "VM.Config.CDROM")
	default:
		return c.need(at, "VM.Config.Disk")
	}
}
