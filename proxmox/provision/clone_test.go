package provision

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"pvefleet/model/catalogue"
	"pvefleet/model/units"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

func TestACloneGetsASeedOfItsOwn(t *testing.T) {
	b := newFixture(t)
	b.apply("fleet = \"first\"\n[[vm]]\nname = \"source\"\nprotection = true\ncpu = 3\ndisk.interface = \"virtio\"\ntags = [\"theirs\"]")
	result := b.applyTwice("name = \"copy\"\nclone.name = \"source\"\nmemory = \"4G\"\ndisk = \"30G\"\nextra_disks = [{ size = \"2G\" }]")
	b.wantText(b.seed("copy"), b.marker("copy").Instance, strings.ToLower(result.Outcomes[0].MACs[0]))
	b.wantConfig("copy", "net0", result.Outcomes[0].MACs[0])
	b.wantConfig("copy", "cores", "3")
	b.wantConfig("copy", "memory", "4096")
	b.wantConfig("copy", "virtio0", "size=30G")
	b.wantConfig("copy", "virtio1", "size=2G")
	if config := b.vm("copy").Config; config["protection"] == "1" || strings.Contains(b.seed("copy"), b.marker("source").Instance) {
		t.Errorf("it kept something of its source: %v", config)
	}
}

func goldOn(host *sim.Host, node, storage string) {
	host.AddVM(sim.VM{Node: node, Config: map[string]string{
		"name": "gold", "template": "1", "scsi0": storage + ":8", "boot": "order=scsi0", "ide2": storage + ":cloudinit",
		"net0": "virtio,bridge=vmbr0", "scsihw": "virtio-scsi-single", "ipconfig0": "ip=192.0.2.99/24",
	}})
}

func TestANativeCloneGetsNoSecondDrive(t *testing.T) {
	b := newFixture(t)
	goldOn(b.pve1, "", "local-lvm")
	b.applyTwice("name = \"copy\"\nclone = { name = \"gold\", full = false }\ncloud_init.mode = \"native\"")
	if config := fmt.Sprint(b.vm("copy").Config); strings.Count(config, "cloudinit") != 1 || !strings.Contains(config, "ipconfig0:ip=dhcp") {
		t.Error(config)
	}
}

func TestCloneSourcesInACluster(t *testing.T) {
	b := newFixture(t, cluster)
	goldOn(b.pve1, "n1", "local-lvm")
	goldOn(b.pve1, "n2", "local-lvm")
	spec := func(name, node string) string {
		return fmt.Sprintf("name = %q\nclone.name = \"gold\"\nnodes = [%q]", name, node)
	}
	b.wantText(planText(b.plan(spec("a", "n2"))), "cloned from VM 101 on dc/n2")
	b.wantText(planText(b.plan(spec("b", "n3"))), "not on shared storage", "VM 100 on dc/n1, VM 101 on dc/n2")
	b.pve1.AddStorage(sim.Storage{ID: "nas", Type: "nfs"})
	goldOn(b.pve1, "n1", "nas")
	if b.applyTwice(spec("b", "n3")); b.vm("b").Node != "n3" {
		t.Errorf("%v", b.vm("b"))
	}
}

func TestLinkedClonesShareOneBase(t *testing.T) {
	b := newFixture(t)
	spec := "name = \"w-{n}\"\nlinked_clone = true\nbios = \"ovmf\"\nextra_disks = [{ size = \"1G\" }]\n"
	b.applyTwice(spec + "count = 3")
	b.applyTwice(spec + "count = 4")
	if creates := b.requests(http.MethodPost, "/qemu$"); creates != 1 || len(b.vms()) != 5 {
		t.Fatalf("%d creates, %d VMs", creates, len(b.vms()))
	}
	b.wantConfig("w-4", "scsi0", "size=20G", "discard=on")
	b.wantConfig("w-4", "efidisk0", "4m")
	b.wantText(b.seed("w-4"), "w-4")
	remove := func() *plan.Plan { return b.must(b.engine().PlanRemoveImages(t.Context(), nil, []string{"*"})) }
	b.wantActions(remove(), "local:import/demo.qcow2:keep")
	b.succeed(b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Fleet: "test"})))
	if b.succeed(remove()); len(b.vms()) != 0 || len(b.pve1.Volumes()) != 1 {
		t.Errorf("left: %v %v", b.vms(), b.pve1.Volumes())
	}
}

// qcow2 is the header of an image of that virtual size.
func qcow2(size units.Size) []byte {
	image := append([]byte("QFI\xfb\x00\x00\x00\x03"), make([]byte, 1016)...)
	binary.BigEndian.PutUint32(image[20:], 16)
	binary.BigEndian.PutUint64(image[24:], uint64(size))
	return image
}

func TestAnImageIsFetchedOnceForEachNodeAndVerified(t *testing.T) {
	b := newFixture(t, cluster)
	image, sum := qcow2(units.GiB), sha256.Sum256(qcow2(units.GiB))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/SUMS" {
			fmt.Fprintf(w, "%x *latest.img\n", sum)
			return
		}
		_, _ = w.Write(image)
	}))
	defer server.Close()
	b.config.Images = map[string]catalogue.Image{"mine": {Kind: catalogue.URL, Written: "mine", Location: server.URL + "/latest.img", ChecksumURL: server.URL + "/SUMS"}}
	spec := "name = \"w-{node}-{n}\"\nimage = \"mine\"\nplacement = \"each-node\"\nnodes = [\"n1\", \"n2\"]\n"
	b.applyTwice(spec + "count = 2")
	b.applyTwice(spec + "count = 3")
	if downloads := b.requests(http.MethodPost, "/download-url"); downloads != 2 {
		t.Fatalf("%d downloads for two nodes", downloads)
	}
	sum = sha256.Sum256([]byte("the next release, which the mirror does not have yet"))
	b.wantText(failures(b.run(b.plan(spec+"count = 4"))), "checksum mismatch")
	server.Close()
	b.wantText(planText(b.plan(spec+"count = 4")), "uses the copy of mine")
	cached, _ := b.engine().Images(t.Context(), nil)
	if len(cached) != 2 || cached[0].Name != "mine" {
		t.Errorf("%+v", cached)
	}
}

func TestALocalFileIsUploadedOnce(t *testing.T) {
	b := newFixture(t)
	b.file("own.img", string(qcow2(2*units.GiB)))
	spec := "name = \"w-{n}\"\nimage = \"own.img\"\ncloud_init.mode = \"native\"\n"
	b.applyTwice(spec + "count = 2")
	b.applyTwice(spec + "count = 3")
	if uploads := b.requests(http.MethodPost, "/upload"); uploads != 1 {
		t.Errorf("%d uploads", uploads)
	}
	for _, spelling := range []string{"./own.img", b.dir + "/own.img"} {
		b.wantActions(b.plan(strings.Replace(spec, "own.img", spelling, 1)+"count = 3"), "w-1:keep w-2:keep w-3:keep")
	}
	b.wantText(planText(b.plan(spec+"count = 4\nimage_checksum = \"sha256:"+strings.Repeat("0", 64)+"\"")), "not the one in image_checksum")
}

func TestFetchingAhead(t *testing.T) {
	b := newFixture(t, cluster)
	b.pve1.AddStorage(sim.Storage{ID: "nas", Type: "nfs", Content: []string{"import"}})
	const url = "https://images.example/a.qcow2?signature=hunter2"
	run := b.engine().Start(b.must(b.engine().PlanFetch(t.Context(), nil, []string{url})), apply.Options{})
	result := run.Wait()
	events, _ := run.Events(t.Context(), 0)
	b.applyTwice("name = \"w-{n}\"\ncount = 3\nimage = \"" + url + "\"")
	if downloads := b.requests(http.MethodPost, "/download-url"); downloads != 1 || result.Failed() {
		t.Errorf("%d downloads to shared storage; %s", downloads, failures(result))
	}
	if shown := fmt.Sprint(planText(run.Plan()), events, b.vms()); strings.Contains(shown, "hunter2") {
		t.Errorf("the URL's credentials are in %s", shown)
	}
}
