package provision

import (
	"fmt"
	"strings"
	"testing"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

const (
	firstKey  = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB first"
	secondKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC second"
)

func addressedVM(address, key string) string {
	return "name = \"db\"\nnetwork = { ipv4 = \"198.51.100." + address + "/24\", gateway4 = \"198.51.100.1\" }\n" +
		"cloud_init = { ssh_keys = [\"" + key + "\"], runcmd = [\"true\"], dns_servers = [\"198.51.100.2\"] }\n"
}

func (b *fixture) powerDB(action plan.Action) {
	b.Helper()
	selection := inventory.Selection{Names: []string{"db"}}
	b.succeed(b.must(b.engine().PlanAction(b.Context(), selection, plan.ActionRequest{Action: action})))
}

func TestAFileChangesKeysAndAddressesOnlyWithLeaveToReboot(t *testing.T) {
	b := newFixture(t)
	b.apply(addressedVM("7", firstKey))
	disk, first := b.volumeIn("db", "scsi0"), b.marker("db").Instance
	changed := addressedVM("8", secondKey)

	p := b.plan(changed + "tags = [\"new\"]")
	b.wantText(planText(p), "can change only with a reboot", "--reboot")
	stops := b.requests("POST", "/status/")
	if result := b.run(p); !result.Failed() || b.requests("POST", "/status/") != stops {
		t.Errorf("a run that may not reboot ended with %q", failures(result))
	}
	b.wantConfig("db", "tags", "new")

	b.succeed(b.planRequest(plan.Request{Fleet: b.fleet(changed), Reboot: true}))
	b.wantText(b.seed("db"), "198.51.100.8/24", secondKey, "sets_keys=yes", "instance-id: "+first+"-")
	b.wantConfig("db", "scsi0", disk)
	if vm := b.vm("db"); vm.Status != "running" || vm.Config["unused0"] != "" {
		t.Errorf("db is %+v", vm)
	}
	b.wantAllKept(changed)
	b.wantNoStrays()
}

func TestSetChangesALoginWithoutTouchingTheNetwork(t *testing.T) {
	b := newFixture(t)
	b.apply(addressedVM("7", firstKey))
	b.succeed(b.setOnDB("cloud_init.password=long enough"))
	seed := b.seed("db")
	b.wantText(seed, "instance-id: "+b.marker("db").Instance+"\n", "password='$")
	if strings.Contains(seed, "long enough") || strings.Contains(seed, "sets_keys=yes") {
		t.Error("the seed has the password in clear, or changes the keys")
	}
}

func TestSetKeepsTheNetworkSettingsThatItDoesNotName(t *testing.T) {
	b := newFixture(t)
	b.apply(addressedVM("7", firstKey))
	result := b.succeed(b.setOnDB("network.ipv4=198.51.100.9/24", "network.vlan=4", "extra_networks[0].ipv4=dhcp"))
	b.wantText(b.seed("db"), "198.51.100.9/24", `via: "198.51.100.1"`, "198.51.100.2", "dhcp4: true")
	b.wantConfig("db", "net0", "tag=4")
	b.wantConfig("db", "net1", "bridge=")
	if address, _ := result.Outcomes[0].Address(); address.String() != "198.51.100.9" {
		t.Errorf("the result has the address %s", address)
	}
	b.wantActions(b.setOnDB("network.ipv4=198.51.100.9/24"), "db:keep")

	_, err := b.engine().Plan(t.Context(), editRequest("db", "network.ipv4=203.0.113.9/24"))
	b.wantText(fmt.Sprint(err), "198.51.100.1 is outside the network")
	b.succeed(b.setOnDB("network.gateway4=198.51.100.254"))
	b.wantText(b.seed("db"), "198.51.100.9/24", `via: "198.51.100.254"`, "dhcp4: true")
	b.succeed(b.setOnDB("network.ipv4=dhcp"))
	if seed := b.seed("db"); strings.Contains(seed, "via:") {
		t.Errorf("the gateway is left in:\n%s", seed)
	}
}

func TestSetLosesNothingThatAGuestStillNeeds(t *testing.T) {
	const newKey, newAddress = "cloud_init.ssh_keys=" + secondKey, "network.ipv4=198.51.100.9/24"
	refused := func(b *fixture, setting, lost string) {
		t.Helper()
		p := b.setOnDB(setting)
		if b.wantText(planText(p), lost, "cannot be read back"); p.Acts() {
			t.Errorf("%s would be lost", lost)
		}
	}

	b := newFixture(t)
	b.apply(addressedVM("7", firstKey) + "started = false")
	refused(b, newKey, "cloud_init.runcmd") // it has yet to run

	b = newFixture(t)
	b.apply("name = \"db\"\ncloud_init.extra = \"bootcmd: [date]\"")
	refused(b, newKey, "cloud_init.extra") // it runs at every boot

	b = newFixture(t)
	b.apply(addressedVM("7", firstKey))
	b.powerDB(plan.Stop)
	b.succeed(b.setOnDB(newKey))
	refused(b, newAddress, "cloud_init.ssh_keys") // the guest has not booted with it
	b.powerDB(plan.Start)
	b.succeed(b.setOnDB(newAddress))
}

func TestKeysFromAConfigStayANote(t *testing.T) {
	b := newFixture(t)
	b.apply(addressedVM("7", firstKey))
	p := b.plan(`name = "db"`)
	b.wantActions(p, "db:keep")
	b.wantText(planText(p), "made with other SSH keys", "`pvefleet set db --add-key FILE`")
}

func (b *fixture) addKeyToDB(key string) *plan.Plan {
	b.Helper()
	request := editRequest("db", "cloud_init.ssh_keys="+key)
	request.Edit.AddsKeys = true
	return b.planRequest(request)
}

func TestAnAddedKeyJoinsThoseOfTheFile(t *testing.T) {
	b := newFixture(t)
	b.apply(addressedVM("7", firstKey))
	for _, key := range []string{secondKey, firstKey} { // adding one that it has is no change either
		p := b.addKeyToDB(key)
		b.wantText(planText(p), "its keys, and ")
		b.succeed(p)
		b.wantText(b.seed("db"), key, "adds_keys=yes")
		b.wantAllKept(addressedVM("7", firstKey+`", "`+secondKey))
	}
	b.wantText(planText(b.plan(addressedVM("7", secondKey))), "only second")

	p := b.planRequest(plan.Request{Fleet: b.fleet(addressedVM("7", firstKey)), Reboot: true})
	b.wantText(planText(p), "only first", "stops working")
	b.succeed(p)
	if strings.Contains(b.seed("db"), "adds_keys=yes") {
		t.Error("the key that the file lacks stays valid")
	}
	b.wantAllKept(addressedVM("7", firstKey))
}

func TestAddingAKeyLosesNoneThatTheGuestHasYetToGet(t *testing.T) {
	refused := func(b *fixture, key string) {
		t.Helper()
		p := b.addKeyToDB(key)
		if b.wantText(planText(p), "start it first"); p.Acts() {
			t.Error("a key would be lost")
		}
	}
	b := newFixture(t)
	b.apply("name = \"db\"\nstarted = false")
	refused(b, secondKey)

	b = newFixture(t)
	b.apply(`name = "db"`)
	b.powerDB(plan.Stop)
	b.succeed(b.addKeyToDB(secondKey))
	b.succeed(b.addKeyToDB(secondKey))
	refused(b, firstKey)
}

func TestInModeNativeAnAddedKeyJoinsProxmoxsField(t *testing.T) {
	b := newFixture(t)
	b.apply("name = \"db\"\ncloud_init = { mode = \"native\", ssh_keys = [\"" + firstKey + "\"] }\n" +
		"agent = { enabled = true, wait_for_cloud_init = true }")
	b.succeed(b.addKeyToDB(secondKey))
	b.wantConfig("db", "sshkeys", "first")
	b.wantConfig("db", "sshkeys", "second")
}

func TestAFleetsOnlyVMHasNoPeersToDiffer(t *testing.T) {
	b := newFixture(t)
	b.apply(addressedVM("7", firstKey))
	b.succeed(b.setOnDB("network.ipv4=198.51.100.8/24"))
	if text := planText(b.plan(addressedVM("8", firstKey))); strings.Contains(text, "peers") {
		t.Errorf("the plan says:\n%s", text)
	}
}

func TestASecondRebuildNamesTheOriginalSystem(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "db"`)
	original := b.volumeIn("db", "scsi0")
	b.run(b.planRebuild("name = \"db\"\ncloud_init.packages = [\"ngnix\"]", "db"))
	var lost []string
	for _, loss := range b.planRebuild(`name = "db"`, "db").Items[0].Op.Losses() {
		lost = append(lost, loss.String())
	}
	b.wantText(strings.Join(lost, "\n"), "20G ("+original+"), of its original system")
}

func TestInModeNativeThePlanSaysWhatIsRepeated(t *testing.T) {
	b := newFixture(t)
	b.apply("name = \"db\"\ncloud_init.mode = \"native\"\nagent = { enabled = true, wait_for_cloud_init = true }")
	p := b.setOnDB("network.ipv4=198.51.100.9/24", "network.gateway4=198.51.100.1", "cloud_init.ssh_keys="+secondKey)
	b.wantText(planText(p), "repeats its first boot", "new SSH host keys")
	b.succeed(p)
	b.wantConfig("db", "ipconfig0", "ip=198.51.100.9/24")
	b.wantConfig("db", "sshkeys", "second")
	b.wantActions(b.setOnDB("network.ipv4=198.51.100.9/24"), "db:keep")
}

func (b *fixture) onSnapshot(action plan.Action) {
	b.Helper()
	request := plan.ActionRequest{Action: action, Snapshot: "before"}
	b.succeed(b.must(b.engine().PlanAction(b.Context(), inventory.Selection{Fleet: "test"}, request)))
}

func TestARollbackPastANewSeedIsSeen(t *testing.T) {
	b := newFixture(t)
	b.apply(addressedVM("7", firstKey))
	b.onSnapshot(plan.Snapshot)
	request := plan.Request{Fleet: b.fleet(addressedVM("8", secondKey)), Reboot: true}
	b.succeed(b.planRequest(request))
	b.onSnapshot(plan.Rollback)
	p := b.planRequest(request)
	b.wantText(planText(p), "network.ipv4 as in a snapshot", "cloud_init.ssh_keys as in a snapshot")
	b.succeed(p)
	b.wantText(b.seed("db"), "198.51.100.8/24", secondKey, "sets_keys=yes")
	b.wantAllKept(addressedVM("8", secondKey))
}

func TestARollbackPastTwoRebuildsIsSeen(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "db"`)
	b.onSnapshot(plan.Snapshot)
	b.succeed(b.planRebuild("name = \"db\"\nhostname = \"second\"", "db"))
	const third = "name = \"db\"\nhostname = \"third\""
	b.succeed(b.planRebuild(third, "db"))
	b.onSnapshot(plan.Rollback)
	b.wantText(planText(b.plan(third)), "db replace", "a system from a snapshot")
}

func TestARebuildDeletesNoPartOfAnOldSystemThatStays(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "db"`)
	b.onSnapshot(plan.Snapshot) // it holds the boot disk, and not the next seed
	b.succeed(b.setOnDB("cloud_init.ssh_keys=" + secondKey))
	before := b.volumeIn("db", "scsi0") + b.volumeIn("db", "virtio15")
	b.succeed(b.planRebuild(`name = "db"`, "db"))
	b.succeed(b.planUndoOfDB())
	if after := b.volumeIn("db", "scsi0") + b.volumeIn("db", "virtio15"); after != before {
		t.Errorf("the undo left %s of %s", after, before)
	}
}

func TestARebuildWithoutAFileKeepsWhatSetAndStopDecided(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "db"`)
	b.succeed(b.setOnDB("cloud_init.ssh_keys=" + secondKey))
	b.powerDB(plan.Stop)
	request := editRequest("db")
	request.Edit.RebuildAll = true
	b.wantText(planText(b.planRequest(request)), "its first boot had cloud_init.ssh_keys")
	request.Edit.Settings = []string{"cloud_init.ssh_keys=" + secondKey}
	if b.succeed(b.planRequest(request)); b.vm("db").Status != "stopped" {
		t.Error("the rebuild started it")
	}
}

func TestTheAddressOfAnOldSystemIsKeptForItsUndo(t *testing.T) {
	b := newFixture(t)
	b.apply(addressedVM("7", firstKey))
	moved := addressedVM("8", firstKey) + "started = false\n"
	b.succeed(b.planRebuild(moved, "db"))
	b.wantActions(b.plan(moved+"[[vm]]\nname = \"web\"\nnetwork.ipv4 = \"198.51.100.7/24\""), "db:keep web:conflict")
	b.wantText(planText(b.planUndoOfDB()), "and to 198.51.100.7")
}

func TestSetGrowsADiskThatACloneHasFromItsSource(t *testing.T) {
	b := newFixture(t)
	const gold = "name = \"gold\"\ntemplate = true\nextra_disks = [\"2G\", \"3G\"]\n"
	b.apply(gold)
	b.apply(gold + "[[vm]]\nname = \"db\"\nclone.name = \"gold\"")
	b.succeed(b.setOnDB("extra_disks[0].size=9G"))
	b.wantConfig("db", "scsi1", "size=9G")
	if added := b.vm("db").Config["scsi3"]; added != "" {
		t.Errorf("it got another disk: %s", added)
	}
}

func TestANewSeedGoesWithARemovalAndAMove(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddStorage(sim.Storage{ID: "files"})
	const boot = "disk.storage = \"local-lvm\"\n"
	b.apply(addressedVM("7", firstKey) + boot + `extra_disks = [{ name = "a", size = 1 }, { name = "b", size = 2 }]`)
	changed := addressedVM("8", firstKey) + boot +
		`extra_disks = [{ name = "a", remove = true }, { name = "b", size = 2, storage = "files" }]`
	p := b.planRequest(plan.Request{Fleet: b.fleet(changed), Reboot: true})
	if !p.Deletes() {
		t.Errorf("the plan deletes nothing:\n%s", planText(p))
	}
	b.succeed(p)
	b.wantConfig("db", "scsi2", "files:")
	if vm := b.vm("db"); vm.Config["scsi1"] != "" || vm.Status != "running" {
		t.Errorf("db is %+v", vm)
	}
	b.wantAllKept(changed)
	b.wantNoStrays()
}
