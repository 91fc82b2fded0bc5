package setup_test

import (
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/setup"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
)

type arrangement func(*sim.Host, *model.Host)

func tokenWith(acl sim.ACL) arrangement {
	return func(h *sim.Host, host *model.Host) {
		h.AddPool("lab")
		host.TokenID = "ops@pve!fleet"
		host.Secret.Value = h.AddToken(host.TokenID, acl)
	}
}

func TestDoctor(t *testing.T) {
	for name, c := range map[string]struct {
		arrange arrangement
		want    setup.Finding // Detail and Fix are parts
	}{
		"down": {func(h *sim.Host, _ *model.Host) { h.Refuse() },
			setup.Finding{Check: "reach", Level: setup.Failure, Detail: "connection refused",
				Fix: "8006", Remedy: setup.EditAddress}},
		"changed certificate": {func(h *sim.Host, _ *model.Host) { h.ChangeCertificate() },
			setup.Finding{Check: "certificate", Level: setup.Failure, Detail: "has changed",
				Fix: "fingerprint = ", Remedy: setup.PinCertificate}},
		"insecure": {func(_ *sim.Host, host *model.Host) { host.Fingerprint, host.Insecure = "", true },
			setup.Finding{Check: "certificate", Level: setup.Warning, Fix: "fingerprint = ", Remedy: setup.PinCertificate}},
		"wrong secret": {func(_ *sim.Host, host *model.Host) { host.Secret.Value = "wrong" },
			setup.Finding{Check: "login", Level: setup.Failure, Fix: "hosts add", Remedy: setup.IssueToken}},
		"node off": {func(h *sim.Host, _ *model.Host) { h.SetOnline("c", false) },
			setup.Finding{Check: "nodes", Level: setup.Warning, Detail: "c is offline"}},
		"no quorum": {func(h *sim.Host, _ *model.Host) { h.SetOnline("b", false); h.SetOnline("c", false) },
			setup.Finding{Check: "nodes", Level: setup.Failure, Detail: "quorum"}},
		"no ACL": {tokenWith(nil),
			setup.Finding{Check: "privileges", Level: setup.Failure, Detail: "privilege separation",
				Fix: "\npveum acl modify / --roles FleetVMs --tokens 'ops@pve!fleet'\n", Remedy: setup.RunSetUp}},
		"a separated token of our own user": {func(h *sim.Host, host *model.Host) {
			host.TokenID = "pvefleet@pve!x"
			host.Secret.Value = h.AddToken(host.TokenID, nil)
		}, setup.Finding{Check: "privileges", Level: setup.Failure, Detail: "privilege separation",
			Fix: "pveum user token modify pvefleet@pve x --privsep 0\n", Remedy: setup.RunSetUp}},
		"pool only": {tokenWith(sim.ACL{"/pool/lab": {"PVEVMAdmin"}}),
			setup.Finding{Check: "privileges", Detail: "in a pool only (lab)"}},
		"auditor": {tokenWith(sim.ACL{"/vms": {"PVEAuditor"}}),
			setup.Finding{Check: "privileges", Level: setup.Failure, Detail: "VM.Allocate",
				Fix: "pveum acl modify /vms --roles FleetVMs", Remedy: setup.RunSetUp}},
		"inherited rights are kept": {tokenWith(sim.ACL{"/": {"PVEAdmin"}}),
			setup.Finding{Check: "privileges", Level: setup.Warning, Detail: "Sys.AccessNetwork",
				Fix: "pveum acl modify / --roles FleetNodes", Remedy: setup.RunSetUp}},
		"no bridge rights": {tokenWith(sim.ACL{"/vms": {"PVEVMAdmin"}}),
			setup.Finding{Check: "bridges", Level: setup.Failure, Detail: "SDN.Use",
				Fix: "pveum acl modify /sdn --roles FleetVMs", Remedy: setup.RunSetUp}},
		"cannot delete uploads": {tokenWith(sim.ACL{"/storage/local": {"Datastore.AllocateTemplate", "Datastore.Audit"}}),
			setup.Finding{Check: "storage", Level: setup.Warning, Detail: "Datastore.Allocate)",
				Fix: "pveum acl modify /storage/pvefleet --roles FleetImport", Remedy: setup.RunSetUp}},
		"may delete backups": {func(h *sim.Host, host *model.Host) {
			h.AddStorage(sim.Storage{ID: "nas", Content: []string{"backup", "images", "import"}})
			host.TokenID = "pvefleet@pve!desk"
			host.Secret.Value = h.AddToken(host.TokenID, sim.ACL{"/": {"Administrator"}})
			h.RemoveStorage("local")
		}, setup.Finding{Check: "storage", Level: setup.Warning, Detail: "anything on nas", Fix: "take away the role"}},
		"no import content": {func(h *sim.Host, _ *model.Host) {
			h.AddStorage(sim.Storage{ID: "local", Content: []string{"iso"}})
		},
			setup.Finding{Check: "storage", Level: setup.Failure, Detail: "`import`",
				Fix: "pvesm add dir pvefleet --path /var/lib/pvefleet --content import,iso", Remedy: setup.RunSetUp}},
		"no disk storage": {func(h *sim.Host, _ *model.Host) {
			h.RemoveStorage("local-lvm")
			h.AddStorage(sim.Storage{ID: "local", Content: []string{"iso", "import"}})
		}, setup.Finding{Check: "storage", Level: setup.Failure, Fix: "pvesm set local --content import,iso,images"}},
		"storage on one node": {func(h *sim.Host, host *model.Host) {
			h.AddStorage(sim.Storage{ID: "fast", Nodes: []string{"a"}})
			*host = setup.Choices{Storage: "fast"}.Fill(*host)
		}, setup.Finding{Check: "storage", Level: setup.Warning, Detail: `b, c: the default disk.storage = "fast"`,
			Fix: `"local-lvm"`, Remedy: setup.RunSetUp}},
		"default bridge gone": {func(_ *sim.Host, host *model.Host) { *host = setup.Choices{Bridge: "vmbr9"}.Fill(*host) },
			setup.Finding{Check: "bridges", Level: setup.Failure, Detail: "vmbr9",
				Fix: `network.bridge = "vmbr0"`, Remedy: setup.RunSetUp}},
	} {
		t.Run(name, func(t *testing.T) {
			world, saved := simtest.Start(t, sim.HostOptions{Name: "pve", Nodes: []string{"a", "b", "c"}})
			host := saved.Hosts[0]
			c.arrange(world.Host("pve"), &host)
			findings := setup.Doctor(t.Context(), proxmox.New(host.Host, secrets.NewStore()), host.Defaults)
			if !slices.ContainsFunc(findings, func(f setup.Finding) bool {
				return f.Check == c.want.Check && f.Level == c.want.Level && f.Remedy == c.want.Remedy &&
					strings.Contains(f.Detail, c.want.Detail) && strings.Contains(f.Fix, c.want.Fix)
			}) {
				t.Errorf("no %+v in %+v", c.want, findings)
			}
		})
	}
}
