package sim

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"time"

	"pvefleet/proxmox/sim/param"
)

// update is a change to a VM's config that has passed the checks that come before its task.
type update struct {
	set             settings
	deleted, revert []string
}

func (c *call) updateAtOnce() (any, error) {
	u, err := c.readUpdate()
	if err != nil {
		return nil, err
	}
	t := c.newTask("qmconfig", c.path["vmid"])
	t.faultApplied = true // a Fault applies only to a real task
	defer t.unlockAll()
	return nil, t.withGuest(u.apply)
}

func (c *call) updateInTask() (any, error) {
	u, err := c.readUpdate()
	if err != nil {
		return nil, err
	}
	t := c.newTask("qmconfig", c.path["vmid"])
	t.launch(func(t *task) error { return t.withGuest(u.apply) })
	return t.outcomeWithin(c.number("background_delay", 0))
}

func (c *call) readUpdate() (*update, error) {
	set, err := c.authorizedSettings()
	if err != nil {
		return nil, err
	}
	u := &update{set: set, deleted: param.List(c.params["delete"]), revert: param.List(c.params["revert"])}
	if len(u.set)+len(u.deleted)+len(u.revert) == 0 {
		return nil, refuse("no options specified")
	}
	for _, key := range u.deleted {
		if _, both := set[key]; both {
			return nil, badParameter("delete", "you can't use '-%s' and -delete %[1]s' at the same time", key)
		}
		if _, known := param.VM()[key]; !known {
			return nil, badParameter("delete", "unknown option '%s'", key)
		}
		if err := c.needSetting(key, ""); err != nil {
			return nil, err
		}
	}
	g, err := c.guest()
	if err != nil {
		return nil, err
	}
	after := g.configWithPending()
	maps.Copy(after, set)
	if (set["memory"] != "" || set["balloon"] != "") && int64(numberOr(after["balloon"], 0))*mib > after.memory() {
		return nil, refuse("balloon value too large (must be smaller than assigned memory)")
	}
	return u, c.checkChangeable(g)
}

func (u *update) apply(t *task, g *guest) error {
	if err := cmp.Or(t.checkChangeable(g), u.check(t, g)); err != nil {
		return err
	}
	t.logf("update VM %d: %s", g.vmid, t.arguments())
	if err := t.work(30 * time.Millisecond); err != nil {
		return err
	}
	if err := u.freeUnused(t, g); err != nil {
		return err
	}
	alloc := &diskAllocator{task: t, owner: g.vmid}
	if err := alloc.createDrives(u.set); err != nil {
		alloc.removeAll()
		return err
	}
	// A new disk that was still pending is not lost when its slot changes again.
	for _, key := range slices.Concat(u.revert, u.deleted, u.set.keys()) {
		if waiting := parseDrive(g.pending[key]); isDrive(key) && waiting["file"] != parseDrive(u.set[key])["file"] {
			t.host.keepAsUnused(g, waiting)
		}
		delete(g.forced, key)
	}
	for _, key := range u.revert {
		delete(g.pending, key)
	}
	u.keepBootOrder(g)
	for _, key := range u.deleted {
		if g.config[key] == "" && g.pending[key] == "" {
			t.logf("cannot delete '%s' - not set in current configuration!", key)
		}
		g.pending[key] = ""
		g.forced[key] = t.flag("force")
	}
	for key, value := range u.set {
		g.pending[key] = storedValue(key, value)
	}
	t.host.applyPending(g)
	return nil
}

// freeUnused frees the disks of the unusedN entries that the update deletes, if they are the VM's own.
func (u *update) freeUnused(t *task, g *guest) error {
	for _, key := range u.deleted {
		if param.Family(key) != "unused" || g.config[key] == "" {
			continue
		}
		if err := t.need(vmPath(g.vmid), "VM.Config.Disk"); err != nil {
			return err
		}
		v := t.host.ownDisk(g, parseDrive(g.config[key]))
		if v == nil {
			continue
		}
		if err := t.need(v.store.aclPath(), "Datastore.AllocateSpace"); err != nil {
			return err
		}
		if g.snapshotHolds(v) {
			return refuse("unable to delete '%s' - volume is still in use (snapshot?)", v.id())
		}
		if err := t.freeVolume(v); err != nil {
			return err
		}
	}
	return nil
}

// check makes the checks that need the VM's present config.
func (u *update) check(t *task, g *guest) error {
	after := g.configWithPending()
	maps.Copy(after, u.set)
	for _, key := range u.deleted {
		delete(after, key)
		if g.config[key] != "" && (isDrive(key) || param.Family(key) == "unused") {
			if err := g.checkUnprotected("can't remove drive '" + key + "'"); err != nil {
				return err
			}
		}
	}
	for _, key := range slices.Concat(u.deleted, u.set.keys()) {
		err := t.needDevice(key, g.config[key])
		if isDrive(key) {
			err = cmp.Or(t.needDriveChange(g.config[key]), t.needDriveChange(u.set[key]))
		} else if key == "tags" {
			err = t.needTagChange(g.vmid, g.config["tags"], u.set["tags"])
		}
		if err != nil {
			return err
		}
	}
	for _, device := range u.set.bootOrder() {
		if after[device] == "" {
			return refuse("invalid bootorder: device '%s' does not exist'", device)
		}
	}
	return after.checkOneCloudInit()
}

// keepBootOrder drops deleted devices from the boot order and adds new CD-ROMs. If the call also sets the order,
// either may win on a real host, so here the CD-ROM does.
func (u *update) keepBootOrder(g *guest) {
	before := g.configWithPending().bootOrder()
	if len(before) == 0 {
		return
	}
	isDeleted := func(device string) bool { return slices.Contains(u.deleted, device) }
	order := slices.DeleteFunc(slices.Clone(before), isDeleted)
	for _, key := range u.set.driveKeys() {
		if d := parseDrive(u.set[key]); d.isCDROM() && !d.isCloudInit() && !slices.Contains(order, key) {
			order = append(order, key)
			delete(u.set, "boot")
		}
	}
	if !slices.Equal(order, before) {
		g.pending.setBootOrder(order)
	}
}

func (t *task) arguments() string {
	var words []string
	for _, key := range settings(t.params).keys() {
		value := strings.ReplaceAll(t.params[key], "\n", " ")
		if key == "cipassword" {
			value = "<hidden>"
		}
		words = append(words, "-"+key, value)
	}
	return strings.Join(words, " ")
}

var isHashed = param.Matching(`\$([156]|2[ay])(\$.+){2}`).Pattern

// storedValue is a value as an update writes it. The hash has the form of SHA-256 crypt, but no guest could check it.
func storedValue(key, value string) string {
	switch {
	case key == "tags":
		return cmp.Or(uniqueTags(value), " ")
	case key == "vmgenid" && value == "1":
		return newUUID()
	case key == "cipassword" && !isHashed(value):
		salt := rand.Text()[:8]
		sum := sha256.Sum256([]byte(salt + value))
		return "$5$" + salt + "$" + base64.RawStdEncoding.EncodeToString(sum[:])
	}
	return value
}
