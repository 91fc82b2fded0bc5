package sim_test

import (
	"bytes"
	"encoding/binary"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"pvefleet/proxmox/sim"
)

// This file sets a host up as the recorded ones were, and makes the preparatory calls that the recordings leave out.

const (
	rootToken    = "root@pam!fleet"
	rootPassword = "correct-password"
	importTiny   = "vmdata:0,import-from=local:import/tiny.qcow2"
)

var tinyImage = qcow2(1376256, 64<<20)

func qcow2(length int, virtualSize uint64) []byte {
	content := make([]byte, length)
	copy(content, "QFI\xfb")
	binary.BigEndian.PutUint64(content[24:], virtualSize)
	return content
}

func serveImage(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/rec/cloud.img":
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(tinyImage))
		case "/rec/page.html":
			_, _ = w.Write([]byte("<html>moved</html>"))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func newReplay(t *testing.T, node string) *replay {
	r := &replay{
		client: start(t, sim.HostOptions{Name: node, Fresh: true}), node: node, mirror: serveImage(t),
		secrets: map[string]string{}, upids: map[string]string{}, before: map[string]func(){}, faults: map[string]sim.Fault{},
	}
	r.host.AddUser(sim.User{ID: "root@pam", Password: rootPassword})
	r.grant(rootToken, sim.ACL{"/": {"Administrator"}})
	r.grant("root@pam!noacl", nil)
	r.client = r.withToken(rootToken, r.secrets[rootToken])
	r.host.SetNodeSize(node, 2, 24<<30)
	r.host.SetGuestOS(0, sim.GuestOS{NoAgent: true})
	r.host.AddBridge(sim.Bridge{Name: "vmbr1", VLANAware: true})
	r.host.RemoveStorage("local-lvm")
	r.host.AddStorage(sim.Storage{ID: "local", Path: "/var/lib/vz", Content: []string{"iso", "import", "snippets"}})
	r.host.AddStorage(sim.Storage{ID: "vmdata"})
	r.host.AddVolume(sim.Volume{ID: "local:import/tiny.qcow2", Content: tinyImage})
	return r
}

func (r *replay) grant(token string, acl sim.ACL) { r.secrets[token] = r.host.AddToken(token, acl) }

func (r *replay) create(vmid string, more ...string) {
	r.t.Helper()
	r.expect("OK", "POST /nodes/"+r.node+"/qemu", append([]string{
		"vmid",
		vmid,
		"name",
		"vm" + vmid,
		"memory",
		"512",
		"scsihw",
		"virtio-scsi-single",
		"scsi0",
		importTiny,
		"net0",
		"virtio,bridge=vmbr0",
	}, more...)...)
}

func (r *replay) onVM(method, path string, pairs ...string) {
	r.t.Helper()
	r.expect("OK", method+" /nodes/"+r.node+"/qemu/"+path, pairs...)
}

func (r *replay) addFile(id string, size int64) { r.host.AddVolume(sim.Volume{ID: id, Size: size}) }

// hold keeps the task of one exchange running until just before another.
func (r *replay) hold(starts, until string) {
	release := make(chan struct{})
	r.faults[starts] = sim.Fault{HoldTask: release}
	r.before[until] = func() {
		close(release)
		r.host.Idle()
	}
}

func (r *replay) stage(recording string) {
	switch recording {
	case "auth":
		r.create("100")
		r.secrets["root@pam!old"] = r.ok("POST /access/users/root@pam/token/old", "expire", "1").field("value")
	case "cloudinit":
		r.before["cicustom"] = func() { r.addFile("local:snippets/user.yaml", 40) }
	case "create":
		r.addFile("local:import/big.raw", 128<<20)
		r.host.SetLag(time.Hour)
		r.hold("slow-create", "after-create-config")
	case "inventory":
		r.stageInventory()
	case "lifecycle":
		r.stageLifecycle()
	case "privileges":
		r.stagePrivileges()
	case "refusals":
		r.create("100")
		r.host.AddVolume(sim.Volume{ID: "local:iso/cloud.img", Content: tinyImage})
	case "seed":
		r.before["delete-vm"] = func() { r.onVM("POST", "100/status/stop") }
		r.before["create-without-format"] = func() { r.addFile("local:import/x.raw", 4<<20) }
		for vmid, name := range map[string]string{
			"103": "virtio-scsi-single-q35",
			"104": "virtio-scsi-pci-pc",
			"105": "lsi-pc",
		} {
			r.before["start-"+name] = func() { r.create(vmid, "scsihw", name[:strings.LastIndex(name, "-")], "scsi30", importTiny) }
		}
		acl := minimalACL("/vms")
		acl["/storage/local"] = []string{"Datastore.AllocateTemplate", "Datastore.AllocateSpace"}
		r.grant("limited@pve!fleet", acl)
	case "tasks":
		r.stageTasks()
	}
}

func (r *replay) stageInventory() {
	r.before["resources-right-after-create"] = func() {
		r.host.SetLag(time.Hour)
		r.ok("POST /pools", "poolid", "lab", "comment", "test pool")
		r.create("100", "tags", "fleet;web", "pool", "lab")
	}
	r.before["resources-caught-up"] = func() { r.host.SetLag(time.Hour) }
	r.before["resources-right-after-start"] = func() { r.onVM("POST", "100/status/start") }
	r.before["resources-right-after-delete"] = func() { r.host.RemoveVM(100) }
}

func (r *replay) stageLifecycle() {
	native := []string{"ide2", "vmdata:cloudinit", "ciuser", "dev"}
	r.create("100", native...)
	r.before["delete-purge"] = func() { r.create("100") }
	r.before["guest-agent-not-running"] = func() {
		r.host.SetGuestOS(101, sim.GuestOS{NoAgent: true, IgnoresShutdown: true})
		r.create("101", "agent", "1", "start", "1")
	}
	r.faults["shutdown-pending"] = sim.Fault{HangTask: true}
	r.before["shutdown-force-stop"] = func() { r.onVM("POST", "101/status/start") }
	r.before["clone-linked-from-vm"] = func() { r.create("9000", append(native, "name", "base", "tags", "golden")...) }
	r.before["start-right-after-shutdown"] = func() { r.create("123") }
}

func (r *replay) stageTasks() {
	r.addFile("local:import/big.raw", 128<<20)
	r.hold("start-a-task", "status-stopped")
	r.before["silent-task"] = func() {
		r.host.SetGuestOS(101, sim.GuestOS{IgnoresShutdown: true})
		r.create("101", "start", "1")
	}
	r.hold("silent-task", "log-after-no-content")
	r.faults["create-to-be-stopped"] = sim.Fault{HangTask: true}
	r.before["stopped-create-config"] = r.host.Idle
	r.faults["create-that-is-killed"] = sim.Fault{CrashTask: true}
}

func minimalACL(vms string) sim.ACL {
	return sim.ACL{
		vms: strings.Fields(`VM.Allocate VM.Audit VM.PowerMgmt VM.Config.CPU VM.Config.Memory VM.Config.Disk
			VM.Config.Network VM.Config.HWType VM.Config.Options`),
		"/storage/vmdata": {
			"Datastore.AllocateSpace",
		},
		"/storage/local":                {"Datastore.AllocateTemplate", "Datastore.Allocate"},
		"/sdn/zones/localnetwork/vmbr0": {"SDN.Use"},
	}
}

func (r *replay) stagePrivileges() {
	const token = "fleet@pve!fleet"
	with := func(change sim.ACL) sim.ACL {
		acl := minimalACL("/vms")
		maps.Copy(acl, change)
		return acl
	}
	r.grant(token, with(nil))
	for path, privileges := range with(nil) {
		for index, privilege := range privileges {
			r.before["without-"+privilege] = func() {
				r.addFile("local:import/x.raw", 4<<20)
				r.grant(token, with(sim.ACL{path: slices.Delete(slices.Clone(privileges), index, index+1)}))
			}
		}
	}
	r.before["extra-cloudinit-drive"] = func() { r.grant(token, with(nil)) }
	r.before["extra-download-url-granted"] = func() { r.grant(token, with(sim.ACL{"/nodes/" + r.node: {"Sys.AccessNetwork"}})) }
	r.grant("nodelete@pve!fleet", with(sim.ACL{"/storage/local": {"Datastore.AllocateTemplate", "Datastore.Audit"}}))
	r.before["privsep-intersection"] = func() {
		r.host.AddUser(sim.User{ID: "fleet@pve", ACL: with(nil)})
		r.grant("fleet@pve!sep", sim.ACL{"/": {"Administrator"}})
	}
	r.before["pool-permissions"] = func() {
		r.host.AddPool("lab")
		r.grant("pool@pve!fleet", minimalACL("/pool/lab"))
		r.addFile("local:import/x.raw", 4<<20)
		r.addFile("local:import/big.raw", 128<<20)
	}
	r.hold("pool-create", "pool-set-tags")
	r.before["pool-create-start-1-status"] = r.host.Idle
}
