package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"pvefleet/proxmox/sim/access"
	"pvefleet/proxmox/sim/param"
)

// The methods here change a host the way someone else would, behind the client's back.
// They panic when given a node, VM or storage that is not there: that is a mistake in the test.

func must(err error) {
	if err != nil {
		panic("sim: " + err.Error())
	}
}

func mustFind[T any](thing *T, kind string, name any) *T {
	if thing == nil {
		panic(fmt.Sprintf("sim: there is no %s %v", kind, name))
	}
	return thing
}

// AddVM adds a guest and returns its VMID, which is the next free one unless given. Drives are written as for a
// create ("local-lvm:8"), and template=1 makes a template with base volumes. No node means the first.
func (h *Host) AddVM(vm VM) int {
	h.lock()
	defer h.unlock()
	vmid := cmp.Or(vm.VMID, h.freeID())
	config := settings{}
	maps.Copy(config, vm.Config)
	if h.guests[vmid] != nil {
		must(refuse("VM %d already exists", vmid))
	}
	owner := &call{host: h, caller: access.Root, node: mustFind(h.node(vm.Node), "node", vm.Node)}
	g := h.addGuest(owner.node, vmid, settings{"lock": "create"})
	must((&diskAllocator{task: owner.newTask("qmcreate", ""), owner: vmid}).createDrives(config))
	for _, key := range config.keysOf("net") {
		if !vm.Container { // a container's NICs have another format
			config[key] = h.formatNIC(param.NIC.Parse(config[key]))
		}
	}
	config.fillDefaults()
	g.config = config
	g.container = vm.Container
	if g.isTemplate() {
		h.convertToTemplate(g)
	}
	if vm.Pool != "" {
		h.directory.PoolOf[vmid] = vm.Pool
	}
	g.setStatus(vm.Status)
	g.reported = g.makeReport()
	return vmid
}

// EditVM lets edit change a VM's stored config, unchecked. It must not call the Host.
func (h *Host) EditVM(vmid int, edit func(config map[string]string)) {
	h.lock()
	defer h.unlock()
	edit(mustFind(h.guests[vmid], "VM", vmid).config)
}

// SetStatus makes a VM running, paused or stopped.
func (h *Host) SetStatus(vmid int, status string) {
	h.lock()
	defer h.unlock()
	mustFind(h.guests[vmid], "VM", vmid).setStatus(status)
}

func (g *guest) setStatus(status string) {
	g.powerOff()
	if status == "running" || status == "paused" {
		g.powerOn(time.Now())
		g.paused = status == "paused"
	}
}

// RemoveVM removes a guest with its disks.
func (h *Host) RemoveVM(vmid int) {
	h.lock()
	defer h.unlock()
	g := mustFind(h.guests[vmid], "VM", vmid)
	for _, v := range h.referencedVolumes(g) {
		v.remove()
	}
	h.removeGuest(g)
}

// AddVolume adds a file with its Content or, without any, a disk or an image of that Size. No node means the first.
func (h *Host) AddVolume(added Volume) {
	h.lock()
	defer h.unlock()
	v, err := h.volume(mustFind(h.node(added.Node), "node", added.Node), added.ID)
	must(err)
	file := &image{length: added.Size, sums: map[string]string{}}
	if added.Content != nil {
		file, _ = readImage(bytes.NewReader(added.Content), "")
	} else if v.format == "qcow2" {
		file = qcow2Image(added.Size/8, added.Size)
	}
	must(v.storeFile(file, v.path()))
}

// AddStorage adds an empty storage, in place of any with that ID.
func (h *Host) AddStorage(definition Storage) {
	h.lock()
	defer h.unlock()
	_, err := h.addStorage(definition)
	must(err)
}

// RemoveStorage takes a storage out of the configuration.
func (h *Host) RemoveStorage(id string) {
	h.lock()
	defer h.unlock()
	delete(h.storages, mustFind(h.storages[id], "storage", id).ID)
}

// FillStorage leaves a storage with that many bytes free on each node.
func (h *Host) FillStorage(id string, free int64) {
	h.lock()
	defer h.unlock()
	s := mustFind(h.storages[id], "storage", id)
	for _, n := range h.nodes {
		s.storeOn(n).used = s.Size - free
	}
}

// AddBridge adds a bridge or a vnet to every node.
func (h *Host) AddBridge(bridge Bridge) {
	h.lock()
	defer h.unlock()
	h.bridges = append(h.bridges, bridge)
}

// AddPool adds an empty pool.
func (h *Host) AddPool(name string) {
	h.lock()
	defer h.unlock()
	h.directory.Pools[name] = ""
}

// AddMapping adds a mapping of kind pci, usb or dir, on the given nodes or else on all.
func (h *Host) AddMapping(kind, id string, nodes ...string) {
	h.lock()
	defer h.unlock()
	for _, n := range h.nodes {
		if len(nodes) == 0 || slices.Contains(nodes, n.name) {
			h.mappings[kind][id] = append(h.mappings[kind][id], n.name)
		}
	}
}

// SetOnline turns a node of a cluster off or on. With half of them off there is no quorum, and changes are refused.
func (h *Host) SetOnline(node string, online bool) {
	h.lock()
	defer h.unlock()
	mustFind(h.node(node), "node", node).offline = !online
}

// SetNodeSize sets a node's CPU count and its memory in bytes.
func (h *Host) SetNodeSize(node string, cpus int, memory int64) {
	h.lock()
	defer h.unlock()
	n := mustFind(h.node(node), "node", node)
	n.cpus = cpus
	n.memory = memory
}

// ACL maps a path to the privileges and roles that are granted there and below.
type ACL map[string][]string

// User is someone who logs in with a password.
type User struct {
	ID, Password string
	TOTPSecret   string // base32; see TOTPCode
	ACL          ACL
}

// AddUser adds a user, or replaces the password, second factor and grants of one, such as root@pam.
func (h *Host) AddUser(added User) {
	h.lock()
	defer h.unlock()
	user := h.ensureUser(added.ID)
	user.Password = added.Password
	user.TOTPSecret = added.TOTPSecret
	h.setACL(added.ID, added.ACL)
}

// AddToken adds a token with privilege separation, or replaces its grants, and returns its secret.
// A user who is not there yet is made an administrator, so that the token has exactly acl.
func (h *Host) AddToken(id string, acl ACL) (secret string) {
	h.lock()
	defer h.unlock()
	owner, name, _ := strings.Cut(id, "!")
	if h.directory.Users[owner] == nil {
		h.directory.Grant("/", owner, access.Administrator, true)
	}
	tokens := h.ensureUser(owner).Tokens
	if tokens[name] == nil {
		tokens[name] = &access.Token{Secret: newUUID()}
	}
	tokens[name].Separated = true
	h.setACL(id, acl)
	return tokens[name].Secret
}

func (h *Host) ensureUser(id string) *access.User {
	if h.directory.Users[id] == nil {
		h.directory.Users[id] = &access.User{Tokens: map[string]*access.Token{}}
	}
	return h.directory.Users[id]
}

// setACL makes a role for each privilege, named after it.
func (h *Host) setACL(subject string, acl ACL) {
	for _, subjects := range h.directory.ACL {
		delete(subjects, subject)
	}
	for at, names := range acl {
		for _, name := range names {
			if _, isRole := h.directory.Roles[name]; !isRole && h.setRole(name, []string{name}) != nil {
				must(refuse("Proxmox VE %s has no privilege or role %s", h.version, name))
			}
			h.directory.Grant(at, subject, name, true)
		}
	}
}
