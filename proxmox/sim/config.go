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
		"delete": param.Format("pve-configid-list"), "revert": param.Format("pve-configid-list"),
		"digest": param.Text.Long(40), "force": param.Boolean.With("delete"), "skiplock": param.Boolean,
	})
	anyChange := strings.Fields(`VM.Config.Disk VM.Config.CDROM VM.Config.CPU VM.Config.Memory VM.Config.Network
		VM.Config.HWType VM.Config.Options VM.Config.Cloudinit`)
	return []*route{
		on("GET "+atVM+"/config", withGuest((*call).readConfig)).needing(onVM, "VM.Audit").
			taking(param.Rules{"current": param.Boolean, "snapshot": param.Format("pve-configid").Long(40)}),
		on("GET "+atVM+"/pending", withGuest((*call).readPending)).needing(onVM, "VM.Audit"),
		on("PUT "+atVM+"/config", (*call).updateAtOnce).needing(onVM, anyChange...).taking(change),
		on("POST "+atVM+"/config", (*call).updateInTask).needing(onVM, anyChange...).
			taking(change.Plus(param.Rules{"background_delay": param.Integer.From(1).To(30), "import-working-storage": param.Format("pve-storage-id")})),
		on("PUT "+atVM+"/unlink", (*call).unlink).needing(onVM, "VM.Config.Disk").
			taking(param.Rules{"idlist": param.Format("pve-configid-list").Must(), "force": param.Boolean}),
		on("PUT "+atVM+"/resize", (*call).resize).needing(onVM, "VM.Config.Disk").taking(param.Rules{
			"disk": param.Matching(`(ide|sata|scsi|virtio)\d+|efidisk0|tpmstate0`).Must(), "size": param.Matching(`\+?\d+(\.\d+)?[KMGT]?`).Must(),
			"digest": param.Text.Long(40), "skiplock": param.Boolean,
		}),
	}
}

// shown is a setting as a reply has it: numbers as numbers, and no password.
func shown(key, value string) any {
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
	config, answer := g.config, object{"digest": g.digest()}
	if !c.flag("current") {
		config = g.wanted()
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
		answer[key] = shown(key, value)
	}
	return answer, nil
}

func (*call) readPending(g *guest) (any, error) {
	rows := pendingRows(g.config, g.wanted())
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
		row := object{"key": key, "value": shown(key, value)}
		if next, stays := wanted[key]; !stays {
			row["delete"] = 1
		} else if next != value {
			row["pending"] = shown(key, next)
		}
		rows = append(rows, row)
	}
	for key, value := range wanted {
		if _, exists := current[key]; !exists {
			rows = append(rows, object{"key": key, "pending": shown(key, value)})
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
		v := t.host.existing(g.node, d["file"])
		switch err := t.checkChangeable(g); {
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
		size := parseSize(text) + int64(digit(adds))*v.size
		if size < v.size {
			return refuse("shrinking disks is not supported")
		}
		if err := cmp.Or(t.need(v.store.aclPath(), "Datastore.AllocateSpace"), t.work(250*time.Millisecond)); err != nil || size == v.size {
			return err
		}
		if err := t.grow(v, size, g.running()); err != nil {
			return err
		}
		d["size"] = printSize(size)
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
		v.store.used, v.used = v.store.used+size-v.used, size
	}
	if strings.HasPrefix(v.store.Type, "lvm") {
		t.say("  Size of logical volume pve/%s changed from %s to %s.", v.name, humanSize(v.size), humanSize(size))
		t.say("  Logical volume pve/%s successfully resized.", v.name)
	} else if v.store.files && !live {
		t.say("Image resized.")
	}
	v.size = size
	return nil
}
