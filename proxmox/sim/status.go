package sim

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"time"

	"pvefleet/proxmox/sim/param"
)

const qemuVersion = "10.0.2"

func statusRoutes() []*route {
	return []*route{
		newRoute("GET "+atNode+"/qemu", (*call).listGuests).inRootDaemon().withParams(param.Rules{"full": param.Boolean}),
		newRoute("GET "+atVM+"/status/current", withGuest((*call).readGuestStatus)).inRootDaemon().requires(onVM, "VM.Audit"),
		newRoute("GET "+atVM+"/rrddata", withGuest((*call).readHistory)).inRootDaemon().requires(onVM, "VM.Audit").
			withParams(param.Rules{
				"timeframe": param.OneOf("hour day week month year").Mandatory(),
				"cf":        param.OneOf("AVERAGE MAX"),
			}),
	}
}

// usage holds the figures that every listing of a guest has.
type usage struct {
	state   string
	Name    string  `json:"name"`
	CPU     float64 `json:"cpu"`
	Mem     int64   `json:"mem"`
	MemHost int64   `json:"memhost"`
	MaxMem  int64   `json:"maxmem"`
	Disk    int64   `json:"disk"`
	MaxDisk int64   `json:"maxdisk"`
	NetIn   int64   `json:"netin"`
	NetOut  int64   `json:"netout"`
	Uptime  int64   `json:"uptime"`
}

func (g *guest) usage(at time.Time) usage {
	u := usage{state: g.state(), Name: cmp.Or(g.config["name"], "VM "+strconv.Itoa(g.vmid)), MaxMem: g.config.memory()}
	for _, key := range g.config.bootOrder() {
		if d := parseDrive(g.config[key]); isDrive(key) && !d.isCDROM() {
			u.MaxDisk = parseSize(d["size"])
			break
		}
	}
	if !g.running() || at.Before(g.started) {
		return u
	}
	phase := float64(g.vmid) + g.node.phase
	loadFactor := float64(g.vmid*37%100) / 100
	u.Uptime = int64(at.Sub(g.started).Seconds())
	u.CPU = 0.005 + (0.04+0.5*loadFactor*loadFactor)*wave(at, phase)
	u.Mem = int64(float64(u.MaxMem) * (0.25 + 0.45*loadFactor + 0.1*wave(at, -phase)))
	u.MemHost = u.Mem
	u.NetIn = u.Uptime * 2100
	u.NetOut = u.Uptime * 900
	return u
}

// guestStatus is a guest's live state.
type guestStatus struct {
	usage
	VMID     int    `json:"vmid"`
	Status   string `json:"status"`
	CPUs     int    `json:"cpus"`
	Tags     string `json:"tags,omitempty"`
	Lock     string `json:"lock,omitempty"`
	Template int    `json:"template,omitempty"`
	Serial   int    `json:"serial,omitempty"`
	PID      int    `json:"pid,omitempty"`

	// Only status/current, or a full list, has these.
	QMPStatus string `json:"qmpstatus,omitempty"`
	Agent     int    `json:"agent,omitempty"`
	HA        object `json:"ha,omitempty"`
	QEMU      string `json:"running-qemu,omitempty"`
}

func (g *guest) status(full bool) guestStatus {
	status := guestStatus{
		usage:    g.usage(time.Now()),
		VMID:     g.vmid,
		Status:   g.state(),
		CPUs:     g.cpus(),
		Tags:     g.config["tags"],
		Lock:     g.config["lock"],
		Template: boolToInt(g.isTemplate()),
		Serial:   boolToInt(g.config["serial0"] != ""),
		PID:      boolToInt(g.running()) * (2000 + g.vmid%30000),
	}
	if full {
		status.QMPStatus = g.state()
	}
	if full && g.paused {
		status.QMPStatus = "paused"
	}
	if full && g.running() {
		status.QEMU = qemuVersion
	}
	return status
}

func (c *call) listGuests() (any, error) {
	rows := []guestStatus{}
	for _, g := range c.host.guests {
		if g.node == c.node && !g.container && c.can(vmPath(g.vmid), "VM.Audit") {
			rows = append(rows, g.status(c.flag("full")))
		}
	}
	return rows, nil
}

func (*call) readGuestStatus(g *guest) (any, error) {
	status := g.status(true)
	status.Agent = boolToInt(g.hasAgent())
	status.HA = object{"managed": boolToInt(g.haState != "")}.with("state", g.haState)
	return status, nil
}

// readHistory gives sixty samples. Those from before the VM started have no load.
// Those from before it was made have only a time.
func (c *call) readHistory(g *guest) (any, error) {
	const samples = 60
	hours := map[string]time.Duration{"hour": 1, "day": 24, "week": 7 * 24, "month": 30 * 24, "year": 365 * 24}
	step := hours[c.params["timeframe"]] * time.Hour / samples
	var rows []object
	for at := time.Now().Truncate(step).Add(-(samples - 1) * step); len(rows) < samples; at = at.Add(step) {
		u := g.usage(at)
		row := object{"time": at.Unix()}
		if at.After(g.made) {
			maps.Copy(row, object{"maxcpu": g.cpus(), "maxmem": u.MaxMem, "maxdisk": u.MaxDisk, "disk": 0})
		}
		if u.Uptime > 0 {
			maps.Copy(row, object{"cpu": u.CPU, "mem": u.Mem, "netin": 2100, "netout": 900, "diskread": 0, "diskwrite": 0})
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func creationStamp() string {
	return fmt.Sprintf("creation-qemu=%s,ctime=%d", qemuVersion, time.Now().Unix())
}
