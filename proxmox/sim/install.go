package sim

import (
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"pvefleet/proxmox/sim/access"
)

const (
	demoImage = "local:import/demo.qcow2"
	demoUser  = "demo@pve"
)

// install gives a host what Proxmox's installer does and, unless it is fresh, a token, an image and other people's VMs.
func (h *Host) install(index int, options HostOptions) {
	names := options.Nodes
	if len(names) == 0 {
		names = []string{options.Name}
	}
	// Each node has room for its share of other people's VMs, and for more.
	scale := 1 << h.random.IntN(3)
	for scale*12 < options.VMs/len(names) {
		scale *= 2
	}
	for position, name := range names {
		h.nodes = append(h.nodes, &node{
			name:    name,
			address: netip.AddrFrom4([4]byte{198, 51, 100, byte(11 + (index+position*10)%80)}),
			cpus:    16 * min(scale, 16),
			memory:  64 * gib * int64(scale),
			phase:   100 * h.random.Float64(),
			booted:  time.Now().Add(-time.Duration(3*24+h.random.IntN(90*24)) * time.Hour),
			workers: make(chan struct{}, 3),
			lastPID: 0x1000 + h.random.IntN(0x100000),
		})
	}
	files := []string{"iso", "vztmpl", "backup"}
	if !options.Fresh || h.version.major >= 9 {
		files = append(files, "import")
	}
	local, _ := h.addStorage(Storage{ID: "local", Path: "/var/lib/vz", Content: files, Size: rootDisk})
	_, _ = h.addStorage(Storage{
		ID:      "local-lvm",
		Type:    "lvmthin",
		Path:    "/dev/pve",
		Content: []string{"images", "rootdir"},
		Size:    816 * gib * int64(scale),
	})
	for _, n := range h.nodes {
		local.storeOn(n).used = rootDisk / 12
	}
	for number := range options.VMs {
		h.addOtherVM(number)
	}
	if options.Fresh {
		return
	}
	h.TokenID = demoUser + "!pvefleet"
	h.TokenSecret = newUUID()
	h.directory.Users[demoUser] = &access.User{Tokens: map[string]*access.Token{"pvefleet": {Secret: h.TokenSecret}}}
	h.directory.Grant("/", demoUser, access.Administrator, true)
	for _, n := range h.nodes {
		v, _ := h.volume(n, demoImage)
		must(v.storeFile(qcow2Image(21*mib, 64*mib), ""))
	}
}

// otherVMKinds are the kinds of VM that other people run.
var otherVMKinds = []struct {
	name, tags          string
	cores, memory, disk int64
}{
	{"gitea", "dev", 2, 2, 32},
	{"postgres", "db;prod", 4, 8, 120},
	{"grafana", "monitoring", 2, 2, 16},
	{"nextcloud", "prod", 4, 4, 200},
	{"ci-runner", "dev", 8, 8, 80},
	{"resolver", "network", 1, 1, 8},
	{"wireguard", "network", 1, 1, 8},
	{"home-assistant", "", 2, 4, 32},
	{"jellyfin", "media", 4, 4, 64},
	{"prometheus", "monitoring", 2, 4, 100},
	{"mail", "prod", 2, 4, 60},
	{"registry", "dev", 2, 2, 150},
	{"wiki", "", 1, 2, 20},
	{"ldap", "prod", 1, 2, 16},
	{"backup", "", 2, 4, 250},
	{"redis", "db", 2, 4, 12},
	{"sandbox", "", 2, 2, 20},
}

// addOtherVM skips the checks of a create: there may be ten thousand of them.
func (h *Host) addOtherVM(number int) {
	n := h.nodes[number%len(h.nodes)]
	vmid := 100 + number
	kind := otherVMKinds[(number+int(h.nodes[0].phase))%len(otherVMKinds)]
	size := kind.disk * gib
	used := size * int64(15+h.random.IntN(45)) / 100
	disk := h.storages["local-lvm"].storeOn(n).newDisk(vmid, "", "raw", size, used)
	disk.save()
	config := settings{
		"name":   kind.name,
		"tags":   kind.tags,
		"cores":  fmt.Sprint(kind.cores),
		"memory": fmt.Sprint(kind.memory * 1024),
		"cpu":    "x86-64-v2-AES",
		"ostype": "l26",
		"agent":  "1",
		"scsihw": "virtio-scsi-single",
		"boot":   "order=scsi0",
		"scsi0":  disk.id() + ",iothread=1,size=" + formatSize(disk.size),
		"net0":   h.formatNIC(map[string]string{"model": "virtio", "bridge": "vmbr0"}),
	}
	if round := number / len(otherVMKinds); round > 0 {
		config["name"] += "-" + strconv.Itoa(round+1)
	}
	config.fillDefaults()
	g := h.addGuest(n, vmid, config)
	g.made = n.booted
	if h.random.IntN(6) > 0 {
		g.powerOn(time.Now().Add(-time.Duration(2+h.random.IntN(70)) * time.Hour))
	}
}
