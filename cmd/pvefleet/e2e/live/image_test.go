package live_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/ulikunitz/xz"
)

// blankDisk is a raw image that boots nothing.
var blankDisk = strings.Repeat("\x00", 4<<20)

// blankImage is the setting for a local image that only this scenario uses, and so may remove.
func (s *scenarioEnv) blankImage() string {
	s.hasImages = true
	return fmt.Sprintf("image = %q", s.File(s.id+".img", blankDisk))
}

func (s *scenarioEnv) imageGlob() string { return "*" + s.id + "*" }

func clones(s *scenarioEnv) {
	cloneOf := func(source string, full bool) string {
		return fmt.Sprintf("clone = { name = %q, full = %t }", s.name(source), full)
	}
	sources := s.spec("gold", "template = true", "cpu = 1") + s.spec("source", "cpu = 1", `extra_disks = ["1G"]`)
	s.applyAndCheck(s.fleet(sources))
	s.wantStored("gold", map[string]string{"template": "^1$", "scsi0": "base-", "virtio15": "^$"})

	s.applyAndCheck(s.fleet(sources,
		s.spec("full", cloneOf("gold", true), `memory = "1G"`, `extra_disks = ["1G"]`),
		s.spec("linked", cloneOf("gold", false)),
		s.spec("native", cloneOf("gold", false), `cloud_init = { mode = "native", user = "ops" }`),
		s.spec("copy", cloneOf("source", true))))
	s.wantStored("full", map[string]string{"cores": "^1$", "memory": "^1024$", "scsi1": "size=1G", "virtio15": "size=[14]M"})
	s.wantStored("native", map[string]string{"scsi30": "cloudinit", "ciuser": "^ops$"})
	s.wantStored("copy", map[string]string{"scsi1": "size=1G", "virtio15": "size=[14]M", "unused0": "^$"})
	for _, name := range []string{"full", "linked", "native", "copy"} {
		s.wantStatus(name, "running")
	}
	s.wantEqual("seeds, one for each builtin VM", s.host.countWrites("/upload$"), 4)
}

func linkedCloneBase(s *scenarioEnv) {
	image := s.blankImage()
	for _, count := range []string{"count = 2", "count = 3"} {
		s.applyAndCheck(s.fleet(s.spec("web-{n}", count, image, "linked_clone = true", "agent = false", `disk = "1G"`)))
		s.runWithYes("images", "remove", s.imageGlob())
	}
	s.wantEqual("bases made", s.host.countWrites("/qemu$"), 1)
	s.wantEqual("bases removed while in use", s.host.countWrites(`^DELETE .*/qemu/\d+$`), 0)
	s.wantStored("web-3", map[string]string{"scsi0": "size=1G", "virtio15": "size=[14]M"})

	s.runWithYes("destroy", "--fleet", s.id)
	s.runWithYes("images", "remove", s.imageGlob())
	s.wantEqual("what is left", s.host.leftovers(s.id), "[]")
}

func imageByURL(s *scenarioEnv) {
	s.useHost("a host on loopback that may download, since the image is served there", func(h *host) bool {
		return net.ParseIP(h.upstream.Hostname()).IsLoopback() && h.hasPrivilege("/nodes", "Sys.AccessNetwork")
	})
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		_, _ = io.WriteString(w, blankDisk)
	}))
	defer server.Close()
	s.hasImages = true
	fleet := func(count, content string) string {
		return s.fleet(s.spec("web-{n}", count, "started = false",
			fmt.Sprintf("image = '%s/%s.img'\nimage_checksum = 'sha256:%x'", server.URL, s.id, sha256.Sum256([]byte(content)))))
	}
	failed := s.expect(1, "apply", fleet("count = 1", "another image"), "--yes")
	if !strings.Contains(failed.String(), "checksum") {
		s.Errorf("the cause is missing: %s", failed)
	}
	s.wantEqual("what a wrong checksum leaves", s.host.leftovers(s.id), "[]")

	s.applyAndCheck(fleet("count = 2", blankDisk))
	downloads.Store(0)
	s.applyAndCheck(fleet("count = 3", blankDisk))
	s.wantEqual("downloads for one more VM", downloads.Load(), 0)
	s.wantEqual("copies", len(s.host.importFilesNamed(s.id)), 1)
}

func imageFromFile(s *scenarioEnv) {
	image := s.blankImage()
	for _, count := range []string{"count = 2", "count = 3"} {
		s.applyAndCheck(s.fleet(s.spec("web-{n}", count, image, "started = false", `cloud_init.mode = "native"`,
			fmt.Sprintf(`extra_disks = [{ size = "1G", %s }]`, image))))
	}
	s.wantEqual("uploads", s.host.countWrites("/upload$"), 1)
	s.wantStored("web-3", map[string]string{"scsi1": "size=1G"})
	if listed := s.Succeed("images", "list"); !strings.Contains(listed.String(), s.id) {
		s.Errorf("the image is not listed: %s", listed)
	}
}

// blankISO passes for an ISO, and boots nothing.
var blankISO = blankDisk[:0x8001] + "CD001" + blankDisk[:0x7ffa]

func asXZ(s *scenarioEnv, content string) string {
	var packed strings.Builder
	writer := must(xz.NewWriter(&packed))(s)
	must(io.WriteString(writer, content))(s)
	if err := writer.Close(); err != nil {
		s.Fatal(err)
	}
	return packed.String()
}

func packedImage(s *scenarioEnv) {
	archive := asXZ(s, blankDisk)
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		downloads.Add(1)
		if strings.HasPrefix(r.URL.Path, "/cut/") {
			_, _ = io.WriteString(w, archive[:len(archive)/2])
		} else {
			_, _ = io.WriteString(w, archive)
		}
	}))
	defer server.Close()
	s.hasImages = true
	fleet := func(folder, count string) string {
		return s.fleet(s.spec("app-{n}", count, "started = false", `cloud_init.mode = "none"`, `disk = "1G"`, fmt.Sprintf(
			"image = '%s/%s/%s.img.xz'\nimage_checksum = 'sha256:%x'", server.URL, folder, s.id, sha256.Sum256([]byte(archive)))))
	}
	if failed := s.expect(1, "apply", fleet("cut", "count = 1"), "--yes"); !strings.Contains(failed.String(), "cut off") {
		s.Errorf("the cause is missing: %s", failed)
	}
	s.wantEqual("writes for a cut-off archive", s.host.countWrites(""), 0)

	downloads.Store(0)
	s.applyAndCheck(fleet("whole", "count = 2"))
	s.applyAndCheck(fleet("whole", "count = 3"))
	s.wantEqual("downloads", downloads.Load(), 1)
	s.wantEqual("uploads", s.host.countWrites("/upload$"), 1)
	s.wantStored("app-3", map[string]string{"scsi0": "size=1G", "virtio15": "^$"})
}

func installFromISO(s *scenarioEnv) {
	s.hasImages = true
	first, second := s.File(s.id+"-a.iso", blankISO), s.File(s.id+"-b.iso.xz", asXZ(s, blankISO))
	fleet := func(settings ...string) string {
		return s.fleet(s.spec("router", append(settings, `image = "none"`, `disk = "1G"`)...))
	}
	created := s.applyAndCheck(fleet(fmt.Sprintf("cdrom = %q", first), fmt.Sprintf("extra_cdroms = [%q]", second)))
	s.wantPrinted(created, "an empty disk and "+s.id+"-a.iso", "Proxmox's web interface")
	s.wantStatus("router", "running")
	s.wantStored("router", map[string]string{
		"boot": "^order=scsi0;ide3;ide2$", "ide3": ":iso/.*-a-", "ide2": ":iso/.*-b.iso-", "virtio15": "^$",
	})
	listed := s.Succeed("list", "--fleet", s.id, "--json").String()
	if !strings.Contains(listed, `"boot": "unknown"`) {
		s.Errorf("nobody can know how its boot ended: %s", listed)
	}

	if found := s.expect(0, "doctor", s.name("router")).String(); !strings.Contains(found, "it has no cloud-init") {
		s.Errorf("doctor does not say why its address is unknown: %s", found)
	}
	s.wantEqual("consoles opened", s.host.countWrites("/termproxy$"), 0)

	s.runWithYes("set", s.name("router"), "cdrom="+second)
	s.wantStored("router", map[string]string{"ide3": ":iso/.*-b.iso-", "ide2": ":iso/.*-b.iso-"})
	before := s.storedConfig("router")["scsi0"]
	s.runWithYes("rebuild", s.name("router"))
	s.wantStored("router", map[string]string{"unused0": "-disk-"})
	s.runWithYes("rebuild", s.name("router"), "--finish")
	s.wantEqual("the disk is new", s.storedConfig("router")["scsi0"] != before, true)
	s.wantStored("router", map[string]string{"boot": "^order=scsi0;ide3;ide2$", "virtio15": "^$", "unused0": "^$"})

	s.applyAndCheck(fleet(`cdrom = "none"`, "started = false"))
	s.wantStored("router", map[string]string{"ide3": "^none", "ide2": "^$"})
	s.wantEqual("uploads", s.host.countWrites("/upload$"), 2)
}
