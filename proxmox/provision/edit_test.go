package provision

import (
	"maps"
	"testing"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

func editRequest(name string, settings ...string) plan.Request {
	selection := inventory.Selection{Names: []string{name}}
	return plan.Request{Edit: &plan.Edit{Selection: selection, Settings: settings, At: model.Position{File: "set"}}}
}

func (b *fixture) setOnDB(settings ...string) *plan.Plan {
	b.Helper()
	return b.planRequest(editRequest("db", settings...))
}

const wellEquipped = `name = "db"
tags = ["a", "b"]
serial_devices = ["socket", "socket"]
usb = [{ host = "spice" }]
audio.enabled = true
extra_disks = [{ size = "5G", name = "data" }, { size = "2G" }]
extra_networks = [{ vlan = 7, ipv4 = "198.51.100.9/24" }]
`

func TestSetChangesOnlyWhatItNames(t *testing.T) {
	for name, login := range map[string]string{
		"builtin": `cloud_init = { packages = ["git"], runcmd = ["true"], password = "long enough" }`,
		"native":  `cloud_init.mode = "native"`,
		"custom":  `cloud_init = { mode = "custom", user_data = "#cloud-config\n{}" }`,
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			b.apply(wellEquipped + login)
			for key, text := range map[string]string{"cpu": "7", "cloud_init.packages": "vim", "cloud_init.ssh_keys": ""} {
				b.config.Defaults, _ = b.config.Defaults.With(key, text, model.Position{})
			}
			want := maps.Clone(b.vm("db").Config)
			p := b.setOnDB("memory=3G")
			if b.wantActions(p, "db:update"); len(p.Items[0].Changes) != 1 {
				t.Fatal(planText(p))
			}
			b.succeed(p)
			b.succeed(b.must(b.engine().PlanAction(t.Context(), inventory.Selection{Names: []string{"db"}},
				plan.ActionRequest{Action: plan.Reboot})))
			got := b.vm("db").Config
			want["memory"] = "3072"
			if !maps.Equal(got, want) {
				t.Errorf("the VM has\n%v\nand not\n%v", got, want)
			}
			b.wantActions(b.setOnDB("memory=3G"), "db:keep")
		})
	}
}

func TestSetReachesTheRowsThatAVMHas(t *testing.T) {
	b := newFixture(t)
	b.apply(wellEquipped + "started = false")
	b.succeed(b.setOnDB("extra_disks[1].size=9G", "extra_disks=1G", "extra_networks[0].vlan=8", "usb[1].host=spice"))
	b.wantConfig("db", "scsi1", "size=5G")
	b.wantConfig("db", "scsi2", "size=9G")
	b.wantConfig("db", "scsi3", "size=1G")
	b.wantConfig("db", "net1", "tag=8")
	b.wantConfig("db", "usb0", "spice")
	b.wantConfig("db", "usb1", "spice")
}

func TestSetNumbersCDROMsAsTheFileDoes(t *testing.T) {
	for name, first := range map[string]string{"with cdrom": `cdrom = "none"`, "without": ""} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			const iso = "local:iso/drivers.iso"
			b.pve1.AddVolume(sim.Volume{ID: iso, Size: 1 << 20})
			b.apply("name = \"db\"\nstarted = false\nextra_cdroms = [\"none\", \"none\"]\n" + first)
			b.succeed(b.setOnDB("extra_cdroms[0].file="+iso, "extra_cdroms=none"))
			b.wantConfig("db", "ide2", iso)
			b.wantConfig("db", "ide1", "none")
			b.wantConfig("db", "ide0", "none")
			b.wantSame("it has the drive of cdrom", b.vm("db").Config["ide3"] != "", first != "")
		})
	}
}

func TestSetTakesVMsOfSeveralFleets(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "db"`)
	b.succeed(b.planRequest(b.single("name=web")))
	request := editRequest("db", "tags=new")
	request.Edit.Selection.Names = []string{"db", "web"}
	b.succeed(b.planRequest(request))
	b.wantConfig("db", "tags", "new")
	b.wantConfig("web", "tags", "new")
}

func TestSetNamesTheWayToWhatItCannotDo(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "db"`)
	b.wantText(planText(b.setOnDB("cloud_init.packages=git")), "needs a new system", "pvefleet rebuild db --set")
	_, err := b.engine().Plan(t.Context(), editRequest("db", "name=other"))
	if err == nil {
		t.Fatal("the name was set")
	}
	b.wantText(err.Error(), "pvefleet rename")
}
