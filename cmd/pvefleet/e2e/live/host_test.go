package live_test

import (
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
)

// host is a scenario's own view of a host, for what it arranges and checks without the program.
type host struct {
	*proxmox.Client
	*recordingProxy
	entry   model.Host
	name    string
	nodes   []string // online
	cluster string   // equal for two entries that reach the same nodes
}

func connect(t *testing.T, entry model.Host, secret string) *host {
	h := &host{name: entry.Name}
	h.recordingProxy, entry = startProxy(t, entry)
	entry.Secret = hostconfig.Credential{Value: secret}
	h.entry = entry
	h.Client = proxmox.New(entry.Host, secrets.NewStore())
	t.Cleanup(h.Close)
	h.nodes = h.onlineNodes(t)
	if len(h.nodes) == 0 {
		t.Fatalf("%s lists no node as online; if it has just started, try again in a minute", h.name)
	}
	h.cluster = must(h.Identity(ctx, h.nodes[0]))(t)
	return h
}

func (h *host) onlineNodes(t testing.TB) (names []string) {
	for _, node := range must(h.Resources(ctx))(t).Nodes {
		if node.Status == "online" {
			names = append(names, node.Name)
		}
	}
	return names
}

func (h *host) hasPrivilege(path, privilege string) bool {
	return must(h.Permissions(ctx))(h.t).Has(path, privilege)
}

// await follows the task that a call started.
func (h *host) await(upid proxmox.UPID, err error) {
	h.t.Helper()
	check(h.t, err)
	must(h.Follow(ctx, upid, nil))(h.t)
}

func (h *host) storages(node string, fits func(proxmox.Storage) bool) []proxmox.Storage {
	return slices.DeleteFunc(must(h.Storages(ctx, node))(h.t), func(storage proxmox.Storage) bool {
		return !storage.Active || !fits(storage)
	})
}

// volumes lists a content type on every node, and on a shared storage once.
func (h *host) volumes(content string) (all []proxmox.Volume) {
	for i, node := range h.nodes {
		fits := func(storage proxmox.Storage) bool { return storage.Holds(content) && (i == 0 || !storage.Shared) }
		for _, storage := range h.storages(node, fits) {
			all = append(all, must(h.Volumes(ctx, node, storage.ID, content))(h.t)...)
		}
	}
	return all
}

// strayUploads are the cloud-init seeds that were sent and are still there. A login that may not delete one empties it.
func (h *host) strayUploads() (stray []string) {
	for _, file := range h.volumes("import") {
		storage, _, _ := strings.Cut(file.ID, ":")
		if h.wasMadeHere(file) && strings.Contains(file.ID, "-seed-") &&
			(file.Size > 0 || h.hasPrivilege("/storage/"+storage, "Datastore.Allocate")) {
			stray = append(stray, file.ID)
		}
	}
	return stray
}

// importFilesNamed lists the import files that carry a text in their name.
func (h *host) importFilesNamed(text string) []proxmox.Volume {
	return slices.DeleteFunc(slices.Concat(h.volumes("import"), h.volumes("iso")), func(file proxmox.Volume) bool {
		return !strings.Contains(file.ID, text)
	})
}

// leftovers are the VMs, disks and files of a scenario that the host still has.
func (h *host) leftovers(id string) []string {
	if h.countWrites("") == 0 {
		return nil
	}
	left := h.strayUploads()
	for _, file := range h.importFilesNamed(id) {
		left = append(left, file.ID)
	}
	for _, disk := range h.volumes("images") {
		if h.wasMadeHere(disk) && h.isLeft(disk, id) {
			left = append(left, disk.ID)
		}
	}
	return left
}

// isLeft allows for other people, who may have taken the disk's VMID since, and be removing their VM right now.
func (h *host) isLeft(disk proxmox.Volume, id string) bool {
	if must(h.IDFree(ctx, disk.VMID))(h.t) {
		return slices.Contains(h.volumes("images"), disk)
	}
	return slices.ContainsFunc(h.nodes, func(node string) bool {
		config, _ := h.Config(ctx, proxmox.Ref{Node: node, VMID: disk.VMID})
		return strings.Contains(config["name"]+config["description"], id)
	})
}
