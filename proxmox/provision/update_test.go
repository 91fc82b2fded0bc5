package provision

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

func TestChangesInPlace(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddPool("lab")
	b.apply("name = \"web\"\ntags = [\"old\", \"stays\"]\ndescription = \"first\"")
	before := b.vm("web")
	b.pve1.EditVM(before.VMID, func(config map[string]string) { config["tags"] += ";byhand"; config["keyboard"] = "de" })
	result := b.applyTwice(`name = "web"
		tags = ["New", "stays"]
		description = "second: 100% <b>\nline  "
		cpu = 4
		memory = "4G"
		disk = "30G"
		pool = "lab"
		protection = true
		extra_disks = [{ size = "5G" }]
		extra_networks = [{ vlan = 20 }]`)
	after := b.vm("web")
	b.wantConfig("web", "tags", "byhand;new;pvefleet;stays")
	b.wantConfig("web", "description", "second: 100% <b>")
	b.wantConfig("web", "scsi0", "size=30G")
	b.wantConfig("web", "scsi1", "size=5G")
	b.wantConfig("web", "net1", "tag=20")
	b.wantText(fmt.Sprint(result.Outcomes[0].Warnings), "pvefleet reboot web")
	if after.Config["net0"] != before.Config["net0"] || after.Config["keyboard"] != "de" || after.Pool != "lab" || b.requests(http.MethodPost, "/reboot") > 0 {
		t.Errorf("before %v, after %v", before, after)
	}
}

func TestOnlyWhatWasWrittenIsADifference(t *testing.T) {
	b := newFixture(t)
	b.apply("name = \"web\"\ncpu = 4\ncloud_init.packages = [\"git\"]")
	id := b.vm("web").VMID
	b.pve1.EditVM(id, func(config map[string]string) { config["memory"] = "8192" })
	b.pve1.SetStatus(id, "stopped")
	b.wantActions(b.plan(`name = "web"`), "web:keep")
	b.config.Defaults, _ = b.config.Defaults.WithSettings([]string{"cloud_init.ssh_keys=[]", "cloud_init.password=other"},
		model.Position{})
	p := b.plan("name = \"web\"\ncloud_init.mode = \"builtin\"\ndisk = \"20G\"")
	b.wantActions(p, "web:keep")
	b.wantText(planText(p), "other SSH keys", "another password")
	b.applyTwice("name = \"web\"\nstarted = true")
	if b.vm("web").Status != "running" {
		t.Error("started = true did not start it")
	}
}

func TestRebootsOnlyWhereAllowedAndNeeded(t *testing.T) {
	b := newFixture(t)
	spec := "name = \"web-{n}\"\ncount = 2\nreboot_after_update = true\n"
	b.apply(spec)
	b.applyTwice(spec + `tags = ["a"]`)
	if reboots := b.requests(http.MethodPost, "/reboot"); reboots != 0 {
		t.Fatalf("%d reboots for a tag", reboots)
	}
	b.applyTwice(spec + "cpu = 4")
	if reboots := b.requests(http.MethodPost, "/reboot"); reboots != 2 || len(b.vm("web-1").Pending) > 0 {
		t.Errorf("%d reboots, pending %v", reboots, b.vm("web-1").Pending)
	}
}

func TestWhatNeedsANewVM(t *testing.T) {
	const spec = "name = \"web\"\n"
	b := newFixture(t)
	b.apply(spec + "disk.storage = \"local-lvm\"\nnetwork.ipv4 = \"192.0.2.5/24\"")
	before := b.writes()
	for change, key := range map[string]string{
		`image = "local:import/other.qcow2"`: "image", `disk = "10G"`: "disk.size", `disk.interface = "virtio"`: "disk.interface",
		`cloud_init.packages = ["git"]`: "cloud_init.packages", `vm_id = 500`: "vm_id",
		`network.mac = "02:00:00:00:00:01"`: "network.mac", `hostname = "other"`: "hostname",
	} {
		p := b.plan(spec + change)
		b.wantActions(p, "web:replace")
		b.wantText(planText(p), "{"+key+" ", "--replace web", "scsi0 20G")
		if !b.run(p).Failed() || b.writes() != before {
			t.Errorf("%s: it passed, or wrote something", change)
		}
	}
	for _, change := range []string{
		`network.ipv4 = "192.0.2.6/24"`, `network.ipv4 = "dhcp"`, `extra_networks = [{ ipv4 = "198.51.100.2/24" }]`,
	} {
		p := b.plan(spec + change)
		b.wantActions(p, "web:update")
		b.wantText(planText(p), "ipv4", "only with a reboot")
		if !b.run(p).Failed() || b.writes() != before {
			t.Errorf("%s: it passed, or wrote something", change)
		}
	}
}

func TestReplaceKeepsIdAddressAndMAC(t *testing.T) {
	b := newFixture(t)
	spec := "name = \"w-{n}\"\nnetwork.ipv4 = \"192.0.2.10-192.0.2.20/24\"\ncount = 2\n"
	b.apply(spec)
	b.succeed(b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Names: []string{"w-1"}})))
	before, instance := b.vm("w-2"), b.marker("w-2").Instance
	b.succeed(b.planRequest(plan.Request{Fleet: b.fleet(spec + `cloud_init.packages = ["htop"]`), Replace: []string{"w-2"}, Only: []string{"w-2"}}))
	after := b.vm("w-2")
	if after.VMID != before.VMID || after.Config["net0"] != before.Config["net0"] || b.marker("w-2").Instance == instance {
		t.Errorf("before %v, after %v", before, after)
	}
	b.wantText(b.seed("w-2"), "htop", "192.0.2.11/24")
	b.wantNoStrays()
}

func TestReplaceDeletesOnlyOnceTheImageIsReady(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "web"`)
	instance := b.marker("web").Instance
	failOnce(b.pve1, http.MethodPost, "/download-url", sim.Fault{FailTask: "download failed: exit code 8"})
	result := b.run(b.planRequest(plan.Request{Fleet: b.fleet("name = \"web\"\nimage = \"https://images.example/new.qcow2\""), Replace: []string{"web"}}))
	if !result.Failed() || b.marker("web").Instance != instance || b.vm("web").Status != "running" {
		t.Errorf("the old VM did not survive: %s", failures(result))
	}
}

func TestDisksHaveAnIdentity(t *testing.T) {
	entries := func(sizes string) string {
		return "name = \"db\"\nextra_disks = [" + strings.Join(sliceutil.Map(strings.Fields(sizes), func(size string) string {
			size, slot, _ := strings.Cut(size, "@")
			return fmt.Sprintf("{ size = %s, interface = %q }", size, slot)
		}), ", ") + "]"
	}
	for _, c := range []struct{ edit, want, refusal string }{
		{edit: "30 10 20", want: "10G 20G 30G "},
		{edit: "10 30", want: "10G 20G 30G "},
		{edit: "5 10 20 30", want: "10G 20G 30G 5G"},
		{edit: "10 25 30", want: "10G 25G 30G "},
		{edit: "11 21 31", want: "11G 21G 31G "},
		{edit: "40@scsi3 10", want: "10G 20G 40G "},
		{edit: "10 35", refusal: "give each of extra_disks its interface"},
		{edit: "10 15 30", refusal: "--replace"},
	} {
		t.Run(c.edit, func(t *testing.T) {
			b := newFixture(t)
			b.apply(entries("10 20 30"))
			if c.refusal != "" {
				p := b.plan(entries(c.edit))
				if b.wantText(planText(p), c.refusal); p.Acts() {
					t.Error("it would act all the same")
				}
				return
			}
			b.applyTwice(entries(c.edit))
			got := sliceutil.Map([]string{"scsi1", "scsi2", "scsi3", "scsi4"}, func(slot string) string {
				_, size, _ := strings.Cut(b.vm("db").Config[slot], "size=")
				size, _, _ = strings.Cut(size, ",")
				return size
			})
			if strings.Join(got, " ") != c.want {
				t.Errorf("scsi1 to scsi4 are %v, want %s", got, c.want)
			}
		})
	}
}

func TestADiskThatSomeoneGrewIsKept(t *testing.T) {
	b := newFixture(t)
	spec := "name = \"db\"\ndisk = \"20G\"\nextra_disks = [{ size = \"1001M\" }]"
	b.applyTwice(spec) // the storage rounds the second up
	b.pve1.EditVM(100, func(config map[string]string) { config["scsi0"] = strings.Replace(config["scsi0"], "20G", "50G", 1) })
	b.wantActions(b.plan(spec), "db:keep")
}

func TestAFailedStartIsFinishedByTheNextRun(t *testing.T) {
	b := newFixture(t)
	failOnce(b.pve1, http.MethodPost, "/status/start", sim.Fault{FailTask: "start failed: QEMU exited with code 1"})
	spec := "name = \"web\"\nprotection = true"
	result := b.run(b.plan(spec))
	b.wantText(failures(result), "QEMU exited", "again")
	if outcome := result.Outcomes[0]; outcome.Status != "stopped" || !outcome.Unfinished || len(outcome.Log) == 0 {
		t.Errorf("%+v", outcome)
	}
	b.wantActions(b.plan(spec), "web:update")
	b.applyTwice(spec)
	if vm := b.vm("web"); vm.Status != "running" || vm.Config["protection"] != "1" {
		t.Errorf("%+v", vm)
	}
}

func TestAdoptAppliesTheSpec(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddVM(sim.VM{VMID: 300, Status: "running", Config: map[string]string{
		"name": "old", "description": "by hand", "cores": "1", "virtio0": "local-lvm:32", "virtio1": "local-lvm:8",
		"boot": "order=virtio0", "net0": "virtio,bridge=vmbr0", "tags": "legacy",
	}})
	spec := "name = \"old\"\ncpu = 2\ndisk = \"20G\"\nextra_disks = [{ size = \"8G\" }]\ncloud_init.packages = [\"git\"]"
	b.succeed(b.planRequest(plan.Request{Fleet: b.fleet(spec), Adopt: []string{"old"}}))
	b.wantActions(b.plan(spec), "old:keep")
	b.wantNoStrays()
	b.wantConfig("old", "cores", "2")
	b.wantConfig("old", "description", "by hand")
	b.wantConfig("old", "tags", "legacy;pvefleet")
	if vm := b.vm("old"); vm.VMID != 300 || vm.Config["virtio2"] != "" || vm.Config["scsi0"] != "" {
		t.Errorf("%v", vm)
	}
}
