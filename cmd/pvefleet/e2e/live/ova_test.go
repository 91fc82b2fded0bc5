package live_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"

	"pvefleet/proxmox"
)

func imageInOVA(s *scenarioEnv) {
	s.useHost("a cluster that root@pam logs in to", func(h *host) bool { return h.IsRoot() && len(h.nodes) > 1 })
	var ova bytes.Buffer
	archive := tar.NewWriter(&ova)
	check(s, archive.WriteHeader(&tar.Header{Name: "app.ovf", Mode: 0o600})) // Proxmox takes no OVA without one
	check(s, archive.WriteHeader(&tar.Header{Name: "disk1.raw", Mode: 0o600, Size: int64(len(blankDisk))}))
	must(io.WriteString(archive, blankDisk))(s)
	check(s, archive.Close())

	// Without images content, the OVA's own storage cannot hold the unpacked disk.
	h, node, name := s.host, s.host.nodes[0], s.id+".ova"
	storages := h.storages(node, func(storage proxmox.Storage) bool { return storage.Holds("import") && !storage.Holds("images") })
	if len(storages) == 0 {
		s.Skip("needs a storage with import content and no images")
	}
	h.await(h.Upload(ctx, proxmox.Upload{Node: node, Storage: storages[0].ID, Name: name, Content: &ova, Size: int64(ova.Len())}))
	volume := proxmox.FileVolume(storages[0].ID, name)
	defer func() { h.await(h.DeleteVolume(ctx, node, volume)) }()

	image := fmt.Sprintf("image = '%s/disk1.raw'", volume)
	app := func(name string, lines ...string) string {
		return s.spec(name, append(lines, `disk = "1G"`, "started = false", `cloud_init.mode = "native"`)...)
	}
	s.wantPrinted(s.expectNoWrites(1, "apply", "--yes", s.fleet(app("app", "image = '"+volume+"x.ova/disk1.raw'"))), "has no volume")
	s.wantPrinted(s.expect(1, "apply", "--yes", s.fleet(app("app", "image = '"+volume+"/absent.raw'"))), "error during extraction")

	s.wantPrinted(s.applyTwice(s.fleet(app("app", image))), "the node unpacks")
	s.applyTwice(s.fleet(app("app", image, `extra_disks = [{ size = "2G", `+image+` }]`), app("linked", image, "linked_clone = true")))
	s.runWithYes("rebuild", s.name("app"))
	s.wantStored("app", map[string]string{"scsi0": "size=1G", "scsi1": "size=2G"})
	s.wantStored("linked", map[string]string{"scsi0": "base-.*size=1G"})
	s.runWithYes("destroy", "--fleet", s.id)
	s.runWithYes("images", "remove", volume+"/disk1.raw")
}
