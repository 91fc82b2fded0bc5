package sim

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/proxmox/sim/param"
)

func clusterRoutes() []*route {
	return []*route{
		newRoute("GET /cluster/resources", (*call).listResources).
			withParams(param.Rules{"type": param.OneOf("vm storage node sdn")}),
		newRoute("GET /cluster/status", (*call).readClusterStatus).inRootDaemon().requires("/", "Sys.Audit"),
		newRoute("GET /cluster/options", (*call).readOptions),
		newRoute("GET /cluster/nextid", (*call).nextID).withParams(param.Rules{"vmid": vmidRule}),
		newRoute("GET /cluster/mapping/{kind}", (*call).listMappings).
			withParams(param.Rules{"check-node": param.Format("pve-node")}),
		newRoute("GET /cluster/ha/resources", (*call).listHAResources).requires("/", "Sys.Audit").
			withParams(param.Rules{"type": param.OneOf("ct vm")}),
	}
}

// guestResource is a guest's row in /cluster/resources. Its figures are those of the last report, if there was one.
type guestResource struct {
	ID      string `json:"id"`
	Type    string `json:"type"`
	VMID    int    `json:"vmid"`
	Node    string `json:"node"`
	Status  string `json:"status"`
	Tags    string `json:"tags,omitempty"`
	Lock    string `json:"lock,omitempty"`
	Pool    string `json:"pool,omitempty"`
	HAState string `json:"hastate,omitempty"`
	*guestReport
}

// guestReport is what the status daemon last said about a guest.
type guestReport struct {
	usage
	MaxCPU    int   `json:"maxcpu"`
	Template  int   `json:"template"`
	DiskRead  int64 `json:"diskread"`
	DiskWrite int64 `json:"diskwrite"`
}

func (g *guest) makeReport() *guestReport {
	return &guestReport{usage: g.usage(time.Now()), MaxCPU: g.cpus(), Template: boolToInt(g.isTemplate())}
}

// refreshReports updates every guest's figures, as a round of Proxmox's status daemon does.
func (h *Host) refreshReports() {
	for _, g := range h.guests {
		g.reported = g.makeReport()
	}
	if h.lag > 0 {
		h.reportDue = time.Now().Add(h.lag - time.Since(h.reportDue)%h.lag)
	}
}

// SetLag sets how often names, states and figures in /cluster/resources are refreshed, from now.
// It starts as Proxmox's 10 s, or under Fast as 0: always current.
func (h *Host) SetLag(every time.Duration) {
	h.lock()
	defer h.unlock()
	h.lag = every
	h.reportDue = time.Now()
	h.refreshReports()
}

func (h *Host) guestResource(g *guest) guestResource {
	row := guestResource{
		Type:        "qemu",
		VMID:        g.vmid,
		Node:        g.node.name,
		Status:      "unknown",
		Tags:        g.config["tags"],
		Lock:        g.config["lock"],
		HAState:     g.haState,
		guestReport: g.reported,
	}
	if g.container {
		row.Type = "lxc"
	}
	row.ID = row.Type + "/" + strconv.Itoa(g.vmid)
	if g.node.offline {
		row.guestReport = nil
	} else if h.lag == 0 {
		row.guestReport = g.makeReport()
	}
	if row.guestReport != nil {
		row.Status = row.state
	}
	return row
}

func (c *call) listResources() (any, error) {
	h := c.host
	rows := []any{}
	wants := func(kind string) bool { return c.params["type"] == "" || c.params["type"] == kind }
	pools := map[string]object{}
	for _, name := range c.visiblePools() {
		pools[name] = object{"id": "/pool/" + name, "type": "pool", "pool": name}
		if wants("pool") {
			rows = append(rows, pools[name])
		}
	}
	for _, g := range h.guests {
		if !wants("vm") || !c.can(vmPath(g.vmid), "VM.Audit") {
			continue
		}
		row := h.guestResource(g)
		if pool := h.directory.PoolOf[g.vmid]; pools[pool] != nil {
			row.Pool = pool
		}
		rows = append(rows, row)
	}
	for _, n := range h.nodes {
		if wants("node") {
			row := c.describeNode(n)
			row["cgroup-mode"] = 2
			rows = append(rows, row)
		}
		for _, s := range h.storagesOn(n) {
			if wants("storage") && c.can(s.aclPath(), "Datastore.Audit") {
				rows = append(rows, s.resource(n))
			}
		}
		if wants("sdn") && c.can("/sdn/zones/localnetwork", "SDN.Audit") {
			rows = append(rows, h.zoneResource(n))
		}
	}
	return rows, nil
}

func (s *storage) resource(n *node) object {
	row := object{
		"id":         "storage/" + n.name + "/" + s.ID,
		"type":       "storage",
		"storage":    s.ID,
		"node":       n.name,
		"status":     "unknown",
		"plugintype": s.Type,
		"content":    strings.Join(s.Content, ","),
		"shared":     boolToInt(s.Shared),
	}
	if !n.offline {
		row["status"] = "available"
		row["disk"] = s.storeOn(n).used
		row["maxdisk"] = s.Size
	}
	return row
}

func (h *Host) zoneResource(n *node) object {
	if !h.version.atLeast(9, 1) {
		return object{
			"id":     "sdn/" + n.name + "/localnetwork",
			"type":   "sdn",
			"sdn":    "localnetwork",
			"node":   n.name,
			"status": "ok",
		}
	}
	return object{
		"id":           "network/" + n.name + "/zone/localnetwork",
		"type":         "network",
		"network-type": "zone",
		"network":      "localnetwork",
		"node":         n.name,
		"status":       "ok",
	}
}

func (c *call) readClusterStatus() (any, error) {
	var rows []object
	h := c.host
	clustered := boolToInt(len(h.nodes) > 1)
	if clustered == 1 {
		rows = append(rows, object{
			"id":      "cluster",
			"type":    "cluster",
			"name":    h.Name,
			"nodes":   len(h.nodes),
			"version": len(h.nodes),
			"quorate": boolToInt(h.quorate()),
		})
	}
	for index, n := range h.nodes {
		rows = append(rows, object{
			"id":     "node/" + n.name,
			"type":   "node",
			"name":   n.name,
			"ip":     n.address,
			"level":  "",
			"nodeid": index + clustered,
			"local":  boolToInt(index == 0),
			"online": boolToInt(!n.offline),
		})
	}
	return rows, nil
}

func (h *Host) freeID() int {
	vmid := h.datacenter.lowerID()
	for h.guests[vmid] != nil {
		vmid++
	}
	return vmid
}

func (c *call) nextID() (any, error) {
	vmid := c.vmid()
	switch limits := c.host.datacenter; {
	case vmid == 0 && c.host.freeID() >= limits.upperID():
		return nil, refuse("unable to get any free VMID in range [%d, %d]", limits.lowerID(), limits.upperID())
	case vmid == 0:
		return strconv.Itoa(c.host.freeID()), nil
	case c.host.guests[vmid] != nil:
		return nil, badParameter("vmid", "VM %d already exists", vmid)
	default:
		return strconv.Itoa(vmid), nil
	}
}

// mappedDevices is what every mapping of a kind points at.
var mappedDevices = map[string]string{
	"pci": "id=1af4:1041,path=0000:01:00.0",
	"usb": "id=1d6b:0104",
	"dir": "path=/srv/share",
}

func (c *call) listMappings() (any, error) {
	kind := c.path["kind"]
	rows := []object{}
	device := mappedDevices[kind]
	for _, id := range slices.Sorted(maps.Keys(c.host.mappings[kind])) {
		if !c.can("/mapping/"+kind+"/"+id, "Mapping.Modify", "Mapping.Use", "Mapping.Audit") {
			continue
		}
		var places []string
		for _, name := range c.host.mappings[kind][id] {
			places = append(places, "node="+name+","+device)
		}
		rows = append(rows, object{"id": id, "map": places, "type": kind})
	}
	return rows, nil
}
