package sim

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"pvefleet/proxmox/sim/param"
)

const maskedPassword = "**********"

func configRoutes() []*route {
	change := param.VM().Plus(param.Rules{
		"delete":   param.Format("pve-configid-list"),
		"revert":   param.Format("pve-configid-list"),
		"digest":   param.Text.MaxLen(40),
		"force":    param.Boolean.Needs("delete"),
		"skiplock": param.Boolean,
	})
	anyChange := strings.Fields(`VM.Config.Disk VM.Config.CDROM VM.Config.CPU VM.Config.Memory VM.Config.Network
		VM.Config.HWType VM.Config.Options VM.Config.Cloudinit`)
	return []*route{
		newRoute("GET "+atVM+"/config", withGuest((*call).readConfig)).requires(onVM, "VM.Audit").
			withParams(param.Rules{"current": param.Boolean, "snapshot": param.Format("pve-configid").MaxLen(40)}),
		newRoute("GET "+atNode+"/lxc/{vmid}/config", (*call).readContainerConfig).requires(onVM, "VM.Audit"),
		newRoute("GET "+atVM+"/pending", withGuest((*call).readPending)).requires(onVM, "VM.Audit"),
		newRoute("PUT "+atVM+"/config", (*call).updateAtOnce).requires(onVM, anyChange...).withParams(change),
		newRoute("POST "+atVM+"/config", (*call).updateInTask).requires(onVM, anyChange...).
			withParams(change.Plus(param.Rules{
				"background_delay":       param.Integer.AtLeast(1).AtMost(30),
				"import-working-storage": param.Format("pve-storage-id"),
			})),
		newRoute("PUT "+atVM+"/unlink", (*call).unlink).requires(onVM, "VM.Config.Disk").
			withParams(param.Rules{"idlist": param.Format("pve-configid-list").Mandatory(), "force": param.Boolean}),
		newRoute("PUT "+atVM+"/resize", (*call).resize).requires(onVM, "VM.Config.Disk").withParams(param.Rules{
			"disk":     param.Matching(`(ide|sata|scsi|virtio)\d+|efidisk0|tpmstate0`).Mandatory(),
			"size":     param.Matching(`\+?\d+(\.\d+)?[KMGT]?`).Mandatory(),
			"digest":   param.Text.MaxLen(40),
			"skiplock": param.Boolean,
		}),
	}
}

// replyValue gives a setting as a reply shows it: numbers as numbers, and no password.
func replyValue(key, value string) any {
	if key == "cipassword" {
		return maskedPassword
	}
	if !param.VM()[key].Numeric() {
		return value
	}
	if number, err := strconv.ParseFloat(value, 64); err == nil {
		return number
	}
	return value
}

func (c *call) readConfig(g *guest) (any, error) {
	config := g.config
	answer := object{"digest": g.digest()}
	if !c.flag("current") {
		config = g.configWithPending()
	}
	if name := c.params["snapshot"]; name != "" {
		index := g.snapshotIndex(name)
		if index < 0 {
			return nil, refuse("snapshot '%s' does not exist", name)
		}
		s := g.snapshots[index]
		config = s.config
		answer["snaptime"] = s.taken.Unix()
		answer.with("description", s.description).with("vmstate", s.memoryVolume)
	}
	for key, value := range config {
		answer[key] = replyValue(key, value)
	}
	return answer, nil
}

func (c *call) readContainerConfig() (any, error) {
	g := c.host.guests[c.vmid()]
	if g == nil || g.node != c.node || !g.container {
		return nil, refuse("Configuration file 'nodes/%s/lxc/%d.conf' does not exist", c.node.name, c.vmid())
	}
	return c.readConfig(g)
}

func (*call) readPending(g *guest) (any, error) {
	rows := pendingRows(g.config, g.configWithPending())
	for _, row := range rows {
		key, _ := row["key"].(string)
		if row["delete"] != nil && g.forced[key] {
			row["delete"] = 2
		}
		if key == "cipassword" && row["pending"] != nil {
			row["pending"] = maskedPassword + " "
		}
	}
	return append(rows, object{"key": "digest", "value": g.digest()}), nil
}

func pendingRows(current, wanted settings) []object {
	rows := []object{}
	for key, value := range current {
		row := object{"key": key, "value": replyValue(key, value)}
		if next, stays := wanted[key]; !stays {
			row["delete"] = 1
		} else if next != value {
			row["pending"] = replyValue(key, next)
		}
		rows = append(rows, row)
	}
	for key, value := range wanted {
		if _, exists := current[key]; !exists {
			rows = append(rows, object{"key": key, "pending": replyValue(key, value)})
		}
	}
	return rows
}

// checkChangeable refuses a VM that is locked, or that changed since the caller read it.
func (c *call) checkChangeable(g *guest) error {
	if digest := c.params["digest"]; digest != "" && digest != g.digest() {
		return refuse("checksum mismatch (file change by other user?)")
	}
	return c.checkUnlocked(g)
}

func (c *call) unlink() (any, error) {
	c.params["delete"] = c.params["idlist"]
	return c.updateAtOnce()
}

func (c *call) resize() (any, error) {
	return c.forkForVM("resize", func(t *task, g *guest) error {
		key := t.params["disk"]
		d := parseDrive(g.config[key])
		v := t.host.existingVolume(g.node, d["file"])
		err := t.checkChangeable(g)
		switch {
		case err != nil:
			return err
		case g.config[key] == "":
			return refuse("disk '%s' does not exist", key)
		case d.isCDROM():
			return refuse("you can't resize a cdrom")
		case v == nil:
			return refuse("Could not determine current size of volume '%s'", d["file"])
		}
		text, adds := strings.CutPrefix(t.params["size"], "+")
		size := parseSize(text) + int64(boolToInt(adds))*v.size
		if size < v.size {
			return refuse("shrinking disks is not supported")
		}
		if err := cmp.Or(t.need(v.store.aclPath(), "Datastore.AllocateSpace"), t.work(250*time.Millisecond)); err != nil {
			return err
		}
		if size == v.size {
			return nil
		}
		if err := t.grow(v, size, g.running()); err != nil {
			return err
		}
		d["size"] = formatSize(size)
		g.config[key] = d.String()
		return nil
	})
}

func (t *task) grow(v *volume, size int64, live bool) error {
	if v.format == "vmdk" {
		return refuse("can't resize this image format")
	}
	size = v.store.roundUp(size)
	if v.store.thick {
		if err := v.store.checkRoom(size - v.used); err != nil {
			return err
		}
		v.store.used = v.store.used + size - v.used
		v.used = size
	}
	if strings.HasPrefix(v.store.Type, "lvm") {
		t.logf("  Size of logical volume pve/%s changed from %s to %s.", v.name, humanSize(v.size), humanSize(size))
		t.logf("  Logical volume pve/%s successfully resized.", v.name)
	} else if v.store.files && !live {
		t.logf("Image resized.")
	}
	v.size = size
	return nil
}
