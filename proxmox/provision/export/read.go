package export

import (
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/imagename"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/attach"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// vmExport builds the layer of one VM.
type vmExport struct {
	config   *model.Config
	fleet    string
	guest    *inventory.Guest
	host     *attach.Host
	attached *attach.Current
	at       model.Position
	layer    model.Layer
	gaps     gaps
}

// set writes a key, or notes that it cannot hold the value. Empty text unsets it.
func (e *vmExport) set(key, text string) {
	layer, problems := e.layer.With(key, text, e.at)
	if len(problems) > 0 {
		e.gaps.add(inexpressible, key)
		return
	}
	e.layer = layer
}

func (e *vmExport) text(key string) string {
	text, _ := e.layer.Text(key)
	return text
}

// read takes all that the VM's config and marker say in clear.
func (e *vmExport) read() {
	g := *e.guest
	g.Marker = g.AnyMarker()
	if g.Marker == nil {
		g.Marker = &marker.Marker{Made: marker.Adopted}
	}
	config := maps.Clone(g.Config)
	delete(config, g.Marker.Seed)
	e.layer = vmconfig.Layer(config)
	e.gaps.add(inexpressible, vmconfig.LeftOut(config)...)

	// The lists of disks and NICs stay those of the config, which has all their options.
	current := plan.CurrentLayer(&g)
	for _, field := range model.Fields() {
		if text, isSet := current.Text(field.Key); isSet && field.Type != model.TypeTables && text != e.text(field.Key) {
			e.set(field.Key, text)
		}
	}
	// A preset that matches the marker's digests brings back the packages and commands.
	presets, _ := plan.CopyOf(e.config, e.guest, model.ReadFile).Layer.Text("preset")
	e.set("preset", presets)
	e.set("name", g.Name)
	if len(e.host.Nodes) > 1 {
		e.set("nodes", g.Node)
	}
	tags := sliceutil.Filter(g.Tags, func(tag string) bool { return tag != model.IndexTag })
	e.set("tags", strings.Join(tags, "\n"))
	e.readLifecycle()
	e.readDisks(g.Marker)
	e.readCDROMs()
	e.readNICs(&g)
	e.writeAttached()
	if e.text("cloud_init.mode") == "" && !hasCloudInit(&g) {
		e.set("cloud_init.mode", string(model.ModeNone))
	}
	if e.text("cloud_init.mode") == string(model.ModeCustom) {
		e.set("cloud_init.mode", "") // it is not valid without its documents
	}
	if config["cipassword"] != "" {
		e.gaps.add(unreadable, model.PasswordKey)
	}
	e.leaveOutSecrets()
}

// hasCloudInit reports whether the VM has a cloud-init drive or a seed. Our templates leave that to their clones.
func hasCloudInit(g *inventory.Guest) bool {
	isOurTemplate := g.Template && g.Marker.Made != marker.Adopted
	return isOurTemplate || g.Marker.Seed != "" || len(g.CloudInitSlots()) > 0 ||
		slices.ContainsFunc(g.Facts.Drives, g.IsSeed)
}

// readCDROMs notes the ISOs that pvefleet brought to the host. The file can name only the copy that is there.
func (e *vmExport) readCDROMs() {
	for _, drive := range e.guest.Facts.Drives {
		if drive.CDROM && imagename.IsOurs(path.Base(drive.Volume)) {
			e.gaps.add(onlyOnHost, drive.Volume)
		}
	}
}

func (e *vmExport) readLifecycle() {
	g := e.guest
	if g.Template {
		e.set("template", "true")
		e.set("started", "")
	}
	if g.Ours() {
		e.set("on_destroy.stop", strconv.FormatBool(g.Marker.Destroy.Stop))
		e.set("on_destroy.purge", strconv.FormatBool(g.Marker.Destroy.Purge))
		e.set("on_destroy.unreferenced_disks", strconv.FormatBool(g.Marker.Destroy.Unreferenced))
	}
}

func (e *vmExport) diskKeys() []string {
	keys := []string{"disk"}
	for row := range e.layer.Rows("extra_disks") {
		keys = append(keys, fmt.Sprintf("extra_disks[%d]", row))
	}
	return keys
}

// readFormat writes a volume's format unless it is the one that it would get. On file storage that is qcow2. Other
// storages leave no choice, and their volumes have no extension.
func (e *vmExport) readFormat(key, parameter string) {
	switch extension := path.Ext(vmconfig.VolumeOf(e.guest.Config[parameter])); extension {
	case ".raw", ".vmdk":
		e.set(key+".format", extension[1:])
	}
}

func (e *vmExport) readDisks(mark *marker.Marker) {
	if e.text("bios") == "ovmf" {
		e.readFormat("efi_disk", "efidisk0")
	}
	for _, slot := range e.guest.CloudInitSlots() {
		e.readFormat("cloud_init", slot)
	}
	for _, key := range e.diskKeys() {
		slot := e.text(key + ".interface")
		e.readFormat(key, slot)
		marked, found := sliceutil.Find(mark.Disks, func(disk marker.Disk) bool { return disk.Slot == slot })
		if !found || key == "disk" {
			continue
		}
		e.set(key+".name", marked.Name)
		e.set(key+".image", marked.Image)
		if marked.Mount != "" {
			e.set(key+".mount", marked.Mount)
			e.set(key+".filesystem", marked.Filesystem)
		}
		if e.text(key+".serial") == marked.Name {
			e.set(key+".serial", "") // the name gives it
		}
	}
}

// isGeneratedMAC goes by the prefixes of Proxmox and of pvefleet. Any other MAC may be one that somebody chose.
func isGeneratedMAC(mac string, made marker.Method) bool {
	return strings.HasPrefix(mac, "BC:24:11:") || made != marker.Adopted && strings.HasPrefix(mac, "02:")
}

// nicKey relies on the layer having a row for every number up to the last NIC's.
func nicKey(number int) string {
	if number == 0 {
		return "network"
	}
	return fmt.Sprintf("extra_networks[%d]", number-1)
}

func (e *vmExport) readNICs(g *inventory.Guest) {
	isAddressingKnown := g.Marker.Made != marker.Adopted || e.text("cloud_init.mode") == string(model.ModeNative)
	for _, nic := range g.Facts.NICs {
		key := nicKey(nic.Index)
		values := diff.CurrentNetwork(g, nic.Index, key)
		if nic.Index == 0 && values["ipv4"] == "" && isAddressingKnown && !g.Template {
			values["ipv4"] = "none"
		}
		for _, cell := range slices.Sorted(maps.Keys(values)) {
			e.set(key+"."+cell, values[cell])
		}
		if !isGeneratedMAC(nic.MAC, g.Marker.Made) {
			e.set(key+".mac", nic.MAC)
		}
	}
}

// mentionsSecret matches the words that people write beside a secret in notes and in QEMU's arguments.
var mentionsSecret = textutil.LazyRegexp(
	`(?i)passw|passphrase|secret|token|api.?key|private key|\b(pw|pwd|pass|psk|osk)\s*[:=]|://[^/\s]*@`)

func (e *vmExport) leaveOutSecrets() {
	leaveOut := func(key string) {
		e.set(key, "")
		e.gaps.add(maybeSecret, key)
	}
	for _, key := range []string{"description", "kvm_arguments", "smbios.serial"} {
		if mentionsSecret().MatchString(e.text(key)) {
			leaveOut(key)
		}
	}
	for _, disk := range e.diskKeys() {
		key := strings.TrimPrefix(disk+".image", "disk.")
		if address, err := url.Parse(e.text(key)); err == nil && address.User != nil {
			leaveOut(key)
		}
	}
}
