package provision

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

var testISO = strings.Repeat("\x00", 0x8001) + "CD001"

func gzipped(content string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, content)
	_ = writer.Close()
	return packed.String()
}

// serve answers on loopback, and counts the requests. The first ones, up to dropped, get no answer.
func (b *fixture) serve(content string, dropped int32) (address string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) <= dropped {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, content)
	}))
	b.Cleanup(server.Close)
	return server.URL, requests
}

func (b *fixture) storedFiles(part string) []sim.Volume {
	return sliceutil.Filter(b.pve1.Volumes(), func(v sim.Volume) bool { return strings.Contains(v.ID, part) })
}

func TestAPackedImageIsDownloadedOnceForAllNodes(t *testing.T) {
	t.Parallel()
	b := newFixture(t, cluster)
	archive := gzipped(imageContent)
	address, requests := b.serve(archive, 0)
	fleet := func(count int) string {
		return fmt.Sprintf("name = 'vm-{n}'\ncount = %d\nplacement = 'spread'\ncloud_init.mode = 'none'\n"+
			"image = '%s/appliance.img.gz'\nimage_checksum = 'sha256:%x'", count, address, sha256.Sum256([]byte(archive)))
	}
	b.wantText(planText(b.plan(fleet(3))), "this machine downloads and unpacks", "verifies its sha256 sum")
	b.applyTwice(fleet(3))
	b.applyTwice(fleet(6))
	copies := b.storedFiles("appliance")
	if requests.Load() != 1 || len(copies) != 3 || b.requests(http.MethodPost, "/upload") != 3 {
		t.Fatalf("%d downloads made %d copies", requests.Load(), len(copies))
	}
	if !strings.HasSuffix(copies[0].ID, ".raw") || string(copies[0].Content) != imageContent {
		t.Errorf("%s is not the raw image", copies[0].ID)
	}
}

func TestACutOffArchiveChangesNothing(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	archive := gzipped(imageContent)
	b.file("a.raw.gz", archive[:len(archive)-1])
	b.wantText(failures(b.run(b.plan("name = 'vm'\nimage = 'a.raw.gz'"))), "a.raw.gz is cut off")
	if b.writes() > 0 {
		t.Errorf("%d writes", b.writes())
	}
}

func TestAnImageThatTheNodeCannotReachIsUploaded(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	address, requests := b.serve(imageContent, 1)
	b.applyTwice("name = 'vm-{n}'\ncount = 1\nimage = '" + address + "/far.img'")
	b.applyTwice("name = 'vm-{n}'\ncount = 2\nimage = '" + address + "/far.img'")
	if requests.Load() != 2 || len(b.storedFiles("far")) != 1 {
		t.Errorf("%d downloads made %d copies", requests.Load(), len(b.storedFiles("far")))
	}
}

func TestAVMWithoutAnImageInstallsFromItsISO(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	address, requests := b.serve(testISO, 0)
	b.file("drivers.iso.gz", gzipped(testISO))
	b.file("next.iso", testISO)
	const base = "name = 'vm'\nimage = 'none'\nextra_cdroms = ['drivers.iso.gz']\n"
	result := b.applyTwice(base + "cdrom = '" + address + "/installer.iso'")
	b.wantConfig("vm", "boot", "order=scsi0;ide3;ide2")
	b.wantConfig("vm", "ide3", ":iso/pvefleet-installer-")
	b.wantConfig("vm", "ide2", ":iso/pvefleet-drivers.iso-")
	outcome, mark := result.Outcomes[0], b.marker("vm")
	if mark.Seed != "" || mark.User != "" || requests.Load() != 1 || len(outcome.Warnings) > 0 || !outcome.Running() {
		t.Errorf("got %+v and %+v after %d downloads", mark, outcome, requests.Load())
	}
	if b.requests(http.MethodPost, "/termproxy")+b.requests(http.MethodGet, "/agent/") > 0 {
		t.Error("the run waited for the guest")
	}

	next := base + "cdrom = 'next.iso'"
	b.wantActions(b.plan(next), "vm:update")
	b.applyTwice(next)
	b.wantConfig("vm", "ide3", ":iso/pvefleet-next-")

	old := b.vm("vm").Config["scsi0"]
	b.succeed(b.planRequest(plan.Request{Fleet: b.fleet(next), Rebuild: []string{"vm"}}))
	b.wantConfig("vm", "unused0", "vm-100-disk-0") // nobody has seen the new system work
	b.succeed(b.must(b.engine().PlanDropOldDisks(t.Context(), inventory.Selection{Names: []string{"vm"}})))
	b.applyTwice(next)
	if b.vm("vm").Config["scsi0"] == old {
		t.Error("the rebuild kept the disk")
	}

	b.succeed(b.must(b.engine().PlanRemoveImages(t.Context(), nil, []string{"*.iso"})))
	if len(b.storedFiles("installer")) != 0 || len(b.storedFiles(":iso/pvefleet-")) != 2 {
		t.Errorf("the ISOs in the drives, and only those, should stay: %d", len(b.storedFiles(":iso/pvefleet-")))
	}
}

func TestAVMWithoutAnImageOrAnISOStartsFromTheNetwork(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.file("a.iso", testISO)
	b.applyTwice("name = 'vm'\nimage = 'none'")
	b.wantConfig("vm", "boot", "order=scsi0;net0")
	b.applyTwice("name = 'vm'\nimage = 'none'\ncdrom = 'a.iso'\nstarted = false")
	b.wantConfig("vm", "boot", "order=scsi0;net0;ide3")
}

func TestWhatAVMWithoutCloudInitCannotHave(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	for setting, want := range map[string]string{
		"network.ipv4 = '192.0.2.5/24'": "nothing gives it to the guest",
		"hostname = 'other'":            "nothing gives it to the guest",
		"cloud_init.packages = ['git']": "mode none cannot use it",
		"linked_clone = true":           "the VM has no image",
		"cdrom = { file = 'local:iso/a.iso', checksum = 'md5:" + strings.Repeat("0", 32) + "' }": "can be verified",
	} {
		_, err := b.engine().Plan(t.Context(), plan.Request{Fleet: b.fleet("name = 'vm'\nimage = 'none'\n" + setting)})
		b.wantText(fmt.Sprint(err), want)
	}
	b.file("disk.iso", imageContent)
	b.wantText(planText(b.plan("name = 'vm'\nimage = 'none'\ncdrom = 'disk.iso'")), "cdrom.file", "is not an ISO")
}
