package sim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"pvefleet/proxmox/sim/param"
)

func powerRoutes() []*route {
	wait := param.Rules{"timeout": param.Integer.AtLeast(0)}
	halt := wait.Plus(param.Rules{"skiplock": param.Boolean, "keepActive": param.Boolean})
	verb := func(name string, handle handler, rules param.Rules) *route {
		return newRoute("POST "+atVM+"/status/"+name, handle).requires(onVM, "VM.PowerMgmt").withParams(rules)
	}
	return []*route{
		verb("start", (*call).start, wait.Plus(param.Rules{"skiplock": param.Boolean})),
		verb("stop", (*call).stop, halt.Plus(param.Rules{"overrule-shutdown": param.Boolean})),
		verb("shutdown", (*call).shutdown, halt.Plus(param.Rules{"forceStop": param.Boolean})),
		verb("reboot", (*call).reboot, wait),
	}
}

func (c *call) start() (any, error) {
	if c.managedByHA() {
		return c.requestFromHA("start", "started", "qmstart", (*task).startGuest)
	}
	return c.forkForVM("qmstart", (*task).startGuest)
}

func (t *task) startGuest(g *guest) error {
	err := t.checkUnlocked(g)
	switch {
	case g.isTemplate():
		return refuse("you can't start a vm if it's a template")
	case err != nil:
		return err
	case g.running():
		return refuse("VM %d already running", g.vmid)
	}
	t.host.applyPending(g)
	if err := t.prepareStart(g); err != nil {
		return err
	}
	if err := t.work(900 * time.Millisecond); err != nil {
		return err
	}
	g.powerOn(time.Now())
	t.host.noteStart(g)
	t.host.scheduleOwnPowerOff(g)
	return nil
}

// prepareStart makes the checks that Proxmox leaves until a VM starts.
func (t *task) prepareStart(g *guest) error {
	config := g.config
	for _, id := range param.Snippets.Parse(config["cicustom"]) {
		if t.host.existingVolume(g.node, id) == nil {
			return refuse("volume '%s' does not exist", id)
		}
	}
	for _, key := range config.driveKeys() {
		if err := t.prepareDrive(g, key, parseDrive(config[key])); err != nil {
			return err
		}
	}
	if config["bios"] == "ovmf" && config["efidisk0"] == "" {
		t.warn("no efidisk configured! Using temporary efivars disk.")
	}
	if g.cpus() > g.node.cpus {
		return refuse("MAX %d vcpus allowed per VM on this node", g.node.cpus)
	}
	if g.hotplugs("memory") && config["numa"] != "1" {
		return refuse("NUMA needs to be enabled for memory hotplug")
	}
	for _, key := range config.keys() {
		if err := t.checkDevice(g, key); err != nil {
			return err
		}
	}
	if config.memory() > g.node.memory {
		t.logf("kvm: cannot set up guest memory 'pc.ram': Cannot allocate memory")
		return refuse("start failed: QEMU exited with code 1")
	}
	return nil
}

func (t *task) prepareDrive(g *guest, key string, d drive) error {
	if d.isCloudInit() {
		t.logf("generating cloud-init ISO")
		g.generated = maps.Clone(g.config)
	}
	if d["iothread"] == "1" && param.Family(key) == "scsi" && g.config["scsihw"] != "virtio-scsi-single" {
		t.warn("iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring")
	}
	if !d.hasVolume() {
		return nil
	}
	v, err := t.host.volume(g.node, d["file"])
	switch {
	case err != nil:
		return err
	case !v.exists():
		return refuse("volume '%s' does not exist", v.id())
	case !v.store.holds(v.content):
		return refuse("storage '%s' does not support content-type '%s'", v.store.ID, v.content)
	}
	return nil
}

func (t *task) checkDevice(g *guest, key string) error {
	if param.Family(key) == "net" {
		nic := param.NIC.Parse(g.config[key])
		bridge, exists := t.host.bridge(nic["bridge"])
		if !exists && bridge.Name != "" {
			return refuse("bridge '%s' does not exist", bridge.Name)
		}
		if bridge.Zone != "" && !bridge.VLANAware && (nic["tag"] != "" || nic["trunks"] != "") {
			t.logf("vm vlans are not allowed on vnet %s at /usr/share/perl5/PVE/Network/SDN/Zones/Plugin.pm line 246.",
				bridge.Name)
			t.logf("kvm: -netdev type=tap,id=%s: network script /usr/libexec/qemu-server/pve-bridge failed", key)
			return refuse("start failed: QEMU exited with code 1")
		}
		mtu := numberOr(nic["mtu"], 0)
		limit := cmp.Or(bridge.MTU, 1500)
		if mtu > limit {
			return refuse("netdev %s: MTU '%d' is bigger than the bridge MTU '%d'", key, mtu, limit)
		}
	}
	kind, id, device := mappingOf(key, g.config[key])
	if id != "" && !slices.Contains(t.host.mappings[kind][id], g.node.name) {
		return refuse("%s device mapping not found for '%s'", strings.ToUpper(kind), id)
	}
	if device["pcie"] == "1" && !strings.Contains(g.config["machine"], "q35") {
		return refuse("q35 machine model is not enabled")
	}
	return nil
}

func (c *call) stop() (any, error) {
	if c.managedByHA() {
		if c.flag("overrule-shutdown") {
			return nil, badParameter("overrule-shutdown", "Not applicable for HA resources.")
		}
		return c.requestFromHA("stop", "stopped", "qmstop", (*task).stopGuest)
	}
	return c.fork("qmstop", c.path["vmid"], func(t *task) error {
		if _, err := t.knownGuest(); err != nil {
			return err
		}
		for _, other := range t.node.history {
			if t.flag("overrule-shutdown") && other.status == "" && other.kind == "qmshutdown" && other.id == t.id {
				other.stop()
				t.logf("overruled qmshutdown tasks: %s", other.upid)
				t.host.await(func() bool { return other.status != "" }, lockTimeout, t.interrupt)
			}
		}
		return t.withGuest((*task).stopGuest)
	})
}

func (t *task) stopGuest(g *guest) error {
	if err := cmp.Or(t.checkUnlocked(g), t.work(400*time.Millisecond)); err != nil {
		return err
	}
	t.host.powerOffAndApplyPending(g)
	return nil
}

func (h *Host) powerOffAndApplyPending(g *guest) {
	g.powerOff()
	h.applyPending(g)
}

func (c *call) shutdown() (any, error) {
	g, err := c.knownGuest()
	if err != nil {
		return c.fork("qmshutdown", c.path["vmid"], func(*task) error { return err })
	}
	if g.paused && !c.flag("forceStop") {
		return nil, refuse("VM is paused - cannot shutdown")
	}
	if c.managedByHA() {
		return c.requestFromHA("stop", "stopped", "qmshutdown", (*task).shutDownGuest)
	}
	return c.forkForVM("qmshutdown", (*task).shutDownGuest)
}

func (t *task) shutDownGuest(g *guest) error {
	if err := t.checkUnlocked(g); err != nil {
		return err
	}
	if g.running() && g.hasAgent() && !t.host.agentAnswers(g) {
		t.logf("QEMU Guest Agent is not running - VM %d qga command 'guest-ping' failed - got timeout", g.vmid)
	}
	if err := t.work(time.Duration(boolToInt(g.running())) * 2 * time.Second); err != nil {
		return err
	}
	if g.running() && t.host.guestOS(g).IgnoresShutdown {
		if !t.host.sleep(t.host.world.scaleTimeout(time.Duration(t.number("timeout", 60))*time.Second), t.interrupt) {
			return errInterrupted
		}
		if !t.flag("forceStop") {
			return refuse("VM quit/powerdown failed - got timeout")
		}
		t.logf("VM still running - terminating now with SIGTERM")
	}
	t.host.powerOffAndApplyPending(g)
	return nil
}

func (c *call) reboot() (any, error) {
	g, err := c.knownGuest()
	if err != nil {
		return nil, err
	}
	if !g.running() {
		return nil, refuse("VM %d not running", g.vmid)
	}
	return c.forkForVM("qmreboot", func(t *task, g *guest) error {
		if err := t.shutDownGuest(g); err != nil {
			return err
		}
		return t.startGuest(g)
	})
}
