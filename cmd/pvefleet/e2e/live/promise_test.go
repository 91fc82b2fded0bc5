package live_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"pvefleet/cmd/pvefleet/e2e"
	"pvefleet/proxmox"
)

func (s *scenarioEnv) wantPrinted(output e2e.Output, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(output.String(), part) {
			s.Errorf("%q is missing: %s", part, output)
		}
	}
}

// destroyNamesLosses gives a VM what a destroy deletes with it, outside its applied config.
func destroyNamesLosses(s *scenarioEnv) {
	s.useHost("root@pam", func(h *host) bool { return h.IsRoot() })
	s.applyAndCheck(s.fleet(s.spec("db", `extra_disks = [{ interface = "sata1", size = "1G" }]`)))
	h, ref := s.locate("db")
	vmid := strconv.Itoa(ref.VMID)
	detached, _, _ := strings.Cut(s.storedConfig("db")["sata1"], ",")
	_ = h.SetConfig(ctx, ref, proxmox.Params{"delete": "sata1"}) // The host may report as an error that it has to wait.
	s.wantEqual("what waits for a reboot", s.pending("db"), "[sata1]")
	check(s, h.Call(ctx, http.MethodPost, proxmox.Path("nodes", ref.Node, "qemu", vmid, "firewall", "rules"),
		proxmox.Params{"type": "in", "action": "ACCEPT", "source": "192.0.2.77", "enable": "1"}, nil))
	token := proxmox.Path("access", "users", "root@pam", "token", s.id)
	check(s, h.Call(ctx, http.MethodPost, token, nil, nil))
	s.Cleanup(func() { check(s, h.Call(ctx, http.MethodDelete, token, nil, nil)) })
	check(s, h.Call(ctx, http.MethodPut, "/access/acl",
		proxmox.Params{"path": "/vms/" + vmid, "tokens": "root@pam!" + s.id, "roles": "PVEVMUser"}, nil))
	check(s, h.Call(ctx, http.MethodPost, "/cluster/backup",
		proxmox.Params{"id": s.id, "vmid": vmid, "schedule": "yearly", "enabled": "0"}, nil))

	destroyed := s.runWithYes("destroy", s.name("db"))
	s.wantPrinted(destroyed, detached, "192.0.2.77", "PVEVMUser for root@pam!"+s.id, "backup job "+s.id)
	if jobs := fmt.Sprint(must(h.BackupJobs(ctx))(s)); strings.Contains(jobs, s.id) {
		s.Errorf("its backup job is left: %s", jobs)
	}
}

// pendingStaysVisible also sets a CD-ROM, which Proxmox would add to the boot order as a pending change of its own.
func pendingStaysVisible(s *scenarioEnv) {
	s.awaitsBoots = true
	s.applyAndCheck(s.fleet(s.spec("db", `memory = "256M"`)))
	raised := s.fleet(s.spec("db", `memory = "384M"`, `cdrom.file = "none"`))
	s.applyAndCheck(raised)
	s.wantEqual("what the plan shows as pending", s.seen["db"].Pending, "[ide3 memory]")
	s.runWithYes("reboot", s.name("db"))
	s.wantAllKept(1, "plan", raised)
	s.wantEqual("what the plan shows as pending after a reboot", s.seen["db"].Pending, "[]")
}

// nativeClone copies a template that has a login of its own.
func nativeClone(s *scenarioEnv) {
	const native = `cloud_init.mode = "native"`
	template := s.spec("gold", native, "template = true", "cpu = 1", `memory = "384M"`)
	s.applyAndCheck(s.fleet(template))
	h, ref := s.locate("gold")
	check(s, h.SetConfig(ctx, ref, proxmox.Params{"ciuser": "theirs", "cipassword": "$5$salt$theirs"}))
	s.applyAndCheck(s.fleet(template, s.spec("copy", native, "started = false", fmt.Sprintf("clone.name = %q", s.name("gold")))))
	s.wantStored("copy", map[string]string{"ciuser": "^theirs$", "cipassword": ".", "cores": "^1$", "memory": "^384$"})
}
