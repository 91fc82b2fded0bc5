package provision

import (
	"testing"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/export"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

func (b *fixture) addHandMade(name, tags string) {
	b.pve1.AddVM(sim.VM{Status: "stopped", Config: map[string]string{
		"name": name, "scsi0": "local-lvm:32", "net0": "virtio,bridge=vmbr0", "tags": tags,
	}})
}

func TestAnAdoptedVMDoesNotTakeTheConfigsImageAsItsSource(t *testing.T) {
	settings := map[string]string{"default": "image=local:import/usual.qcow2", "preset": "preset=old", "none": "cpu=1"}
	for name, setting := range settings {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			preset, _ := model.Layer{}.With("image", "local:import/usual.qcow2", model.Position{})
			b.config.Presets = map[string]model.Layer{"old": preset}
			b.config.Defaults, _ = b.config.Defaults.Without("image").WithSettings([]string{setting}, model.Position{})
			b.addHandMade("db", "")
			const spec = "name = \"db\"\n"
			b.succeed(b.planAdopt(spec, "db"))
			b.wantSame("its source", b.marker("db").Source, "")
			b.wantAllKept(spec)

			file, _, err := b.engine().Export(t.Context(), export.Request{Selection: inventory.Selection{All: true}})
			b.check(err)
			b.wantText(string(file.Text()), "the image is unknown")

			withoutFile := editRequest("db")
			withoutFile.Edit.RebuildAll = true
			for _, p := range []*plan.Plan{b.planRebuild(spec, "db"), b.planRequest(withoutFile)} {
				b.wantText(planText(p), "the default image may not be the one that it was made from")
				b.wantSame("it would rebuild", p.Acts(), false)
			}
			const image = "local:import/own.qcow2"
			b.pve1.AddVolume(sim.Volume{ID: image, Size: 1 << 20})
			b.wantText(planText(b.plan(spec+`image = "`+image+`"`)), "no record of it: image")
			b.rebuild(spec+`image = "`+image+`"`, "db")
			b.wantSame("its source after a rebuild", b.marker("db").Source, image)
		})
	}
}

func TestAnAdoptedVMTakesItsFilesImageAsItsSource(t *testing.T) {
	b := newFixture(t)
	b.addHandMade("db", "")
	b.succeed(b.planAdopt("name = \"db\"\nimage = \"local:import/old.qcow2\"", "db"))
	b.wantSame("its source", b.marker("db").Source, "local:import/old.qcow2")
	b.wantText(planText(b.plan("name = \"db\"\nimage = \"local:import/new.qcow2\"")), "old.qcow2", "new.qcow2")
}

func TestATagThatWasAdoptedGoesWhenTheSpecDropsIt(t *testing.T) {
	b := newFixture(t)
	b.addHandMade("db", "kept;listed;theirs")
	b.succeed(b.planAdopt("name = \"db\"\ntags = [\"kept\", \"listed\"]", "db"))
	b.applyTwice("name = \"db\"\ntags = [\"kept\"]")
	b.wantSame("its tags", b.vm("db").Config["tags"], "kept;pvefleet;theirs")
}

func TestAnExportHasADiskThatWasAddedByHand(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "db"`)
	b.pve1.AddVolume(sim.Volume{ID: "local-lvm:vm-100-disk-7", Size: 5 << 30})
	b.setByHand("db", "scsi3", "local-lvm:vm-100-disk-7,size=5G")
	file, _, err := b.engine().Export(t.Context(), export.Request{Selection: inventory.Selection{All: true}})
	b.check(err)
	b.wantText(string(file.Text()), `interface = "scsi3", size = "5G"`, "only records the disks added by hand: scsi3")
}

func TestAdoptLeavesWhatNeedsAFlagToApply(t *testing.T) {
	b := newFixture(t)
	b.succeed(b.planRequest(b.single("name=db")))
	for change, flag := range map[string]string{
		`network.ipv4 = "198.51.100.9/24"`: "add --reboot", `cloud_init.packages = ["git"]`: "--rebuild db",
	} {
		b.wantText(planText(b.planAdopt("name = \"db\"\n"+change, "db")), "`pvefleet apply` does the rest: "+flag)
	}
}
