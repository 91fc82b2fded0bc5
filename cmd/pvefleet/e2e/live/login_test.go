package live_test

import (
	"fmt"
	"net/http"

	"pvefleet/proxmox"
)

func withToken(s *scenarioEnv) {
	s.useHost("a host with an API token", func(h *host) bool { return h.Host().TokenID != "" })
	createKeepDestroy(s)
}

func withPassword(s *scenarioEnv) {
	s.useHost("a host with a password login", func(h *host) bool { return h.Host().TokenID == "" })
	createKeepDestroy(s)
}

func (s *scenarioEnv) useRoot() {
	s.useHost("a host that root@pam logs in to with its password", func(h *host) bool { return h.IsRoot() })
}

func createKeepDestroy(s *scenarioEnv, lines ...string) {
	file := s.fleet(s.spec("web-{n}", append(lines, "count = 2", `tags = ["live"]`, `extra_disks = ["1G"]`)...))
	s.expectNoWrites(0, "plan", file)
	s.wantEqual("the planned action", s.seen["web-1"].Action, "create")
	for _, vm := range s.applyAndCheck(file).VMs {
		if vm.Action != "create" || vm.Status != "running" || len(vm.MACs) != 1 {
			s.Errorf("%+v", vm)
		}
	}
	s.wantStatus("web-2", "running")
	s.wantStored("web-2", map[string]string{"tags": "live;.*pvefleet", "scsi1": "size=1G", "virtio15": "size=[14]M"})
	s.wantEqual("uploads after the apply", s.host.strayUploads(), "[]")
	s.wantAllKept(2, "apply", file, "--yes")
	s.wantEqual("listed VMs", len(s.expect(0, "list", "--fleet", s.id).VMs), 2)

	s.wantEqual("destroyed VMs", len(s.runWithYes("destroy", "--fleet", s.id).VMs), 2)
	s.wantEqual("listed VMs", len(s.expect(0, "list", "--fleet", s.id).VMs), 0)
}

// withPoolOnlyToken makes a pool, and a user whose token has rights on no VM outside it.
func withPoolOnlyToken(s *scenarioEnv) {
	s.useRoot()
	s.call(http.MethodPost, "/pools", proxmox.Params{"poolid": s.id})
	defer s.call(http.MethodDelete, "/pools", proxmox.Params{"poolid": s.id})
	asRoot := s.Program
	user := s.useNewUser()
	for path, roles := range map[string]string{
		"/pool/" + s.id: "PVEVMAdmin", "/storage": "PVEDatastoreAdmin", "/sdn/zones": "PVESDNUser",
	} {
		s.call(http.MethodPut, "/access/acl", proxmox.Params{"path": path, "roles": roles, "users": user})
	}
	defer func() { // the pool has to be empty before it can go
		s.Program = asRoot
		s.runWithYes("destroy", "--fleet", s.id)
	}()
	pool := fmt.Sprintf("pool = %q", s.id)
	s.expectNoWrites(1, "apply", s.fleet(s.spec("outside", `pool = ""`)), "--yes")
	createKeepDestroy(s, pool)
	s.applyAndCheck(s.fleet(s.spec("linked", pool, "linked_clone = true", s.blankImage(), "started = false")))
	s.runWithYes("destroy", "--fleet", s.id)
	s.runWithYes("images", "remove", s.imageGlob())
}
