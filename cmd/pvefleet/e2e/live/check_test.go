package live_test

import (
	"fmt"
	"slices"
	"strings"

	"pvefleet/proxmox"
)

// wantRefusal applies a spec that the plan must refuse, with every one of the causes.
func (s *scenarioEnv) wantRefusal(spec string, causes ...string) {
	s.Helper()
	output := s.expectNoWrites(1, "apply", s.fleet(spec), "--yes")
	for _, cause := range causes {
		if !strings.Contains(output.String(), cause) {
			s.Errorf("%q is missing: %s", cause, output)
		}
	}
}

// missingFiles names files that Proxmox would miss only when the VM starts.
func missingFiles(s *scenarioEnv) {
	s.useHost("root@pam on a host whose storage local holds snippets and ISOs", func(h *host) bool {
		return h.IsRoot() && len(h.storages(h.nodes[0], func(storage proxmox.Storage) bool {
			return storage.ID == "local" && storage.Holds("snippets") && storage.Holds("iso")
		})) > 0
	})
	iso, script := "local:iso/"+s.id+".iso", "local:snippets/"+s.id+".sh"
	s.wantRefusal(s.spec("web", fmt.Sprintf("cdrom.file = %q\nhook_script = %q", iso, script)), "no volume "+iso,
		"no volume "+script)
}

// vmdkDisks can be made, but never grown.
func vmdkDisks(s *scenarioEnv) {
	var storages []proxmox.Storage
	s.useHost("a file storage for disks", func(h *host) bool {
		storages = h.storages(h.nodes[0], func(storage proxmox.Storage) bool {
			return storage.Holds("images") && slices.Contains(storage.Formats, "vmdk")
		})
		return len(storages) > 0
	})
	vmdk := fmt.Sprintf("storage = %q, format = 'vmdk'", storages[0].ID)
	s.wantRefusal(s.spec("db", "disk = { "+vmdk+" }"), "cannot grow a vmdk disk")
	s.applyAndCheck(s.fleet(s.spec("db", "started = false", "extra_disks = [{ size = '1G', "+vmdk+" }]")))
	s.wantRefusal(s.spec("db", "extra_disks = [{ size = '2G', "+vmdk+" }]"), "scsi1 is a vmdk disk")
}
