package provision

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

// origin is one way in which a VM comes to exist.
type origin struct {
	name     string
	settings string
	adopted  bool
	keys     *regexp.Regexp // those for which the code differs from that of an imported VM
}

const (
	firstBootKeys = `network.(ipv4|gateway4|mac)|cloud_init.(user|ssh_keys|password|upgrade|dns_servers)`
	volumeKeys    = `(disk|extra_disks..).(size|storage|format|image)|disk.interface|extra_disks|efi_disk.(type|storage|format)|tpm.*`
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("^(" + strings.Join(patterns, "|") + ")$")
}

var origins = []origin{
	{name: "imported", keys: anyOf(`.*`)},
	{name: "native", settings: "cloud_init.mode=native", keys: anyOf(firstBootKeys, `vars`, `cloud_init.(storage|format|interface)`)},
	{name: "linked", settings: "linked_clone=true", keys: anyOf(volumeKeys, `image`)},
	{name: "baked", settings: "bake=true", keys: anyOf(`disk.(size|storage)|image|cloud_init.packages`)},
	{name: "clone", settings: cloned, keys: anyOf(volumeKeys, firstBootKeys, `hostname|cpu.cores|memory.size|tags`)},
	{name: "adopted", settings: "cloud_init.mode=native image=local:import/demo.qcow2", adopted: true,
		keys: anyOf(volumeKeys, firstBootKeys, `image|vars|playbooks|timeouts.(start|migrate)|cpu.cores|tags`)},
}

// everyKey lists the field table, with each cell of a list of tables as "list[].cell".
func everyKey() map[string]model.Field {
	fields := map[string]model.Field{}
	for _, field := range model.Fields() {
		fields[field.Key] = field
		for _, cell := range field.Fields {
			fields[field.Key+"[]."+cell.Key] = cell
		}
	}
	return fields
}

func TestAChangeOfEachKeyDoesWhatTheFieldTableSays(t *testing.T) {
	t.Parallel()
	fields := everyKey()
	for key := range keyCases {
		if _, exists := fields[key]; !exists {
			t.Errorf("keyCases has %s, which is no key", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		c, found := caseFor(key, fields[key])
		if !found {
			t.Errorf("%s has no case: add two values for it to keyCases", key)
			continue
		}
		for _, origin := range origins {
			if !origin.keys.MatchString(key) {
				continue
			}
			edit := keyEdit{origin: origin, keyCase: c, key: strings.Replace(key, "[]", "[0]", 1), field: fields[key]}
			for name, edit := range edit.directions() {
				t.Run(origin.name+"/"+key+"/"+name, edit.test)
			}
		}
	}
}

// directions adds the edits that take another path through the code.
func (e keyEdit) directions() map[string]keyEdit {
	edits := map[string]keyEdit{"changed": e}
	// The marker has no digest of a key that was not set.
	isRecorded := e.field.OnChange == model.NeedsRebuild || e.field.OnChange == model.NoteOnly
	if isRecorded && e.from != "" && e.also == "" {
		first := e
		first.from, first.mayBeInvalid = "", true
		edits["first written"] = first
	}
	if e.back != 0 {
		back := e
		back.from, back.to, back.field.OnChange = e.to, e.from, e.back
		edits["changed back"] = back
	}
	return edits
}

// keyEdit is the change of one key on a running VM.
type keyEdit struct {
	keyCase
	origin origin
	key    string
	field  model.Field

	mayBeInvalid bool // a spec cannot always do without the key
}

// hosts are the fewest on which the key means something.
func (e keyEdit) hosts() []sim.HostOptions {
	switch {
	case e.field.OnChange == model.SelectsVMs:
		return sim.Singles(2)
	case strings.HasPrefix(e.key, "ha."):
		return []sim.HostOptions{{Name: "pve1", Nodes: []string{"pve1", "n2", "n3"}}}
	default:
		return sim.Singles(1)
	}
}

func (e keyEdit) test(t *testing.T) {
	t.Parallel()
	b := newKeysFixture(t, e.hosts())
	before, after := e.request(b, e.from, ""), e.request(b, e.to, e.also)
	b.succeedNow(b.planRequest(before))
	if e.origin.adopted {
		b.forgetAndAdopt(before)
	}
	b.wantKept(before)

	p := b.planRequest(after)
	if e.field.OnChange == model.SelectsVMs {
		e.checkSelection(b, p, after)
		return
	}
	item := p.Items[len(p.Items)-1]
	old := b.vm("vm")
	e.checkItem(b, &item, planText(p))
	if e.refused {
		return
	}
	switch {
	case item.WaitsFor == plan.Reboot:
		b.succeed(b.must(b.engine().PlanAction(t.Context(), inventory.Selection{Names: []string{"vm"}},
			plan.ActionRequest{Action: plan.Stop})))
		p = b.planRequest(after)
	case item.Waits():
		after.Replace = []string{"vm"}
		p = b.planRequest(after)
		after.Replace = nil
	}
	b.succeedNow(p)
	b.wantKept(after)

	now := b.vm("vm")
	if item.Action != plan.Keep && fmt.Sprint(old) == fmt.Sprint(now) {
		t.Error("the run left the VM as it was")
	}
	waits := slices.ContainsFunc(item.Changes, func(c diff.Change) bool { return c.Effect == model.NeedsReboot })
	if len(now.Pending) > 0 && !waits {
		t.Errorf("%v waits for a reboot, which the plan did not say:\n%s", now.Pending, planText(p))
	}
}

// checkItem holds the plan's item to what the key declares.
func (e keyEdit) checkItem(b *fixture, item *plan.Item, text string) {
	named := func(key string) bool {
		switch {
		case e.reported != "":
			return strings.HasPrefix(key, e.reported)
		case key == e.key, key+"_file" == e.key:
			return true
		default: // a whole row or device stands for its keys
			return strings.HasPrefix(key, e.key+"[") || strings.HasPrefix(e.key, key+".") || strings.HasPrefix(e.key, key+"[")
		}
	}
	change, changed := sliceutil.Find(item.Changes, func(c diff.Change) bool { return named(c.Key) })
	noted := slices.ContainsFunc(item.Notes, func(note string) bool {
		return strings.Contains(note, strings.TrimPrefix(e.key, "cloud_init.")) ||
			e.reported != "" && strings.Contains(note, e.reported)
	})
	var agrees bool
	switch effect := e.field.OnChange; {
	case e.refused:
		agrees = item.Skipped != ""
	case e.origin.settings == cloned && (isStateDriveKey(e.key) || e.key == "disk.interface") && item.Action == plan.Keep:
		agrees = strings.Contains(fmt.Sprint(item.Notes), " stays ") // a clone may have these from its source
	case e.field.Reseeded && item.Action == plan.Update:
		waits := func(c diff.Change) bool { return (c.Key == e.key || named(c.Key)) && c.Effect == model.NeedsReboot }
		agrees = slices.ContainsFunc(item.Changes, waits) && item.WaitsFor == plan.Reboot
	case effect == model.NeedsRebuild && item.Action == plan.Keep:
		// Nothing says how this VM was made, or its guest never gets the key.
		agrees = noted && (e.origin.adopted || e.origin.name == "native" && e.key == "vars" ||
			e.from == "" && describesSource(e.key))
	case effect == model.NoteOnly:
		agrees = item.Action == plan.Keep && noted
	case effect == model.NeedsRebuild:
		agrees = item.Action == plan.Replace && changed && change.Effect == model.NeedsRebuild
	case effect == model.NeedsReboot:
		agrees = item.Action == plan.Update && changed && (change.Effect == model.NeedsReboot || e.field.Hotplug != "")
	default:
		agrees = item.Action == plan.Update && changed && change.Effect == model.InPlace
	}
	if !agrees {
		b.Errorf("%s from %q to %q is declared as effect %d, but plans:\n%s", e.key, e.from, e.to, e.field.OnChange, text)
	}
}

func isStateDriveKey(key string) bool {
	return strings.HasPrefix(key, "efi_disk.") || strings.HasPrefix(key, "tpm.")
}

func describesSource(key string) bool {
	return key == "image_checksum" || strings.HasPrefix(key, "clone.")
}

// checkSelection is for a key that decides which VMs there are, or which other keys apply.
func (e keyEdit) checkSelection(b *fixture, p *plan.Plan, after plan.Request) {
	if !slices.ContainsFunc(p.Items, func(item plan.Item) bool { return item.Action != plan.Keep }) {
		b.Fatalf("every VM is kept:\n%s", planText(p))
	}
	after.Prune = true
	for _, item := range p.Items {
		if item.Waits() {
			after.Replace = append(after.Replace, item.Name)
		}
	}
	b.succeedNow(b.planRequest(after))
	after.Replace = nil
	b.wantKept(after)
}

var imageContent = strings.Repeat("\x00", 4096)

// request is for a fleet whose VM has the key set to a value. An empty value leaves it unset.
func (e keyEdit) request(b *fixture, value, more string) plan.Request {
	value = strings.NewReplacer(
		"$sha256", fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(imageContent))),
		"$sha512", fmt.Sprintf("sha512:%x", sha512.Sum512([]byte(imageContent))),
	).Replace(value)
	settings := strings.Fields("name=vm host=pve1 disk.storage=files " + e.origin.settings + " " + e.with + " " + more)
	if value != "" {
		settings = append(settings, e.key+"="+value)
	}
	var layer model.Layer
	for _, setting := range settings {
		key, text, _ := strings.Cut(setting, "=")
		var problems model.Problems
		layer, problems = layer.With(key, text, model.Position{File: "fleet.toml", Dir: b.dir})
		if len(problems) > 0 {
			b.Fatal(problems)
		}
	}
	request := plan.Request{Fleet: model.Single(b.config, layer), Options: model.Options{Fleet: "test"}}
	if e.key == "after" {
		first := b.fleet("name = \"first\"\ndisk.storage = \"files\"\nstarted = false")
		request.Fleet.Entries = append(first.Entries, request.Fleet.Entries...)
	}
	if _, err := plan.Expand(b.config, request); err != nil {
		if e.mayBeInvalid {
			b.Skip(err)
		}
		b.Fatal(err)
	}
	return request
}

// wantKept checks that a plan keeps every VM.
func (b *fixture) wantKept(request plan.Request) {
	b.Helper()
	p := b.planRequest(request)
	if slices.ContainsFunc(p.Items, func(item plan.Item) bool { return item.Action != plan.Keep || item.Unsettled() }) {
		b.Fatalf("the VMs should match the file, but the plan is:\n%s", planText(p))
	}
}

// forgetAndAdopt makes the fleet's VM look like one that was made by hand, and adopts it.
func (b *fixture) forgetAndAdopt(request plan.Request) {
	b.Helper()
	b.pve1.EditVM(b.vm("vm").VMID, func(config map[string]string) {
		config["description"], _, _ = strings.Cut(config["description"], "<!--")
	})
	request.Adopt = []string{"vm"}
	b.succeedNow(b.planRequest(request))
}

// newKeysFixture has two of everything that a key can name, and logs in as root, who may set every key.
func newKeysFixture(t *testing.T, hosts []sim.HostOptions) *fixture {
	b := newFixture(t, hosts...)
	for i, host := range b.world.Hosts() {
		entry := &b.config.Hosts[i]
		entry.TokenID, entry.Username = "", "root@pam"
		entry.Secret = hostconfig.Credential{Value: host.RootPassword}
		host.AddStorage(sim.Storage{ID: "local", Content: []string{"import", "iso", "snippets"}})
		host.AddStorage(sim.Storage{ID: "files", Content: []string{"images", "import"}})
		if len(hosts[i].Nodes) > 1 {
			host.AddStorage(sim.Storage{ID: "nas", Type: "nfs", Content: []string{"images"}})
		}
		host.AddBridge(sim.Bridge{Name: "vmbr1", VLANAware: true})
		for _, id := range []string{"local:import/demo.qcow2", "local:import/other.qcow2", "local:iso/a.iso",
			"local:snippets/a.sh", "local:snippets/b.sh", "local-lvm:vm-900-a", "local-lvm:vm-900-b"} {
			host.AddVolume(sim.Volume{ID: id, Size: 64 << 20})
		}
		for _, name := range []string{"one", "two"} {
			host.AddPool(name)
			host.AddBackupJob(name, 999)
			host.AddSecurityGroup(name)
			for _, kind := range []string{"pci", "usb", "dir"} {
				host.AddMapping(kind, name)
			}
		}
		for _, name := range []string{"gold", "silver"} {
			host.AddVM(sim.VM{Config: map[string]string{
				"name": name, "template": "1", "scsi0": "files:8,format=qcow2", "boot": "order=scsi0", "memory": "2048",
				"ide2": "files:cloudinit", "net0": "virtio,bridge=vmbr0", "scsihw": "virtio-scsi-single", "ostype": "l26",
			}})
		}
	}
	for key, value := range map[string]string{"image_storage": "local", "agent.timeout": "10s", "network.bridge": "vmbr0"} {
		b.config.Defaults, _ = b.config.Defaults.With(key, value, model.Position{})
	}
	large, _ := model.Layer{}.With("memory.size", "8G", model.Position{})
	b.config.Presets = map[string]model.Layer{"large": large}
	for name, content := range map[string]string{
		"a.pub": sshKeyA, "b.pub": sshKeyB, "disk.raw": imageContent,
		"a.yaml": "#cloud-config\npackages: [git]\n", "b.yaml": "#cloud-config\npackages: [jq]\n",
		"meta-a.yaml": "instance-id: a\n", "meta-b.yaml": "instance-id: b\n",
		"net-a.yaml": "version: 2\n", "net-b.yaml": "version: 2\nethernets: {}\n",
	} {
		b.file(name, content)
	}
	b.shared = b.engine()
	return b
}

// succeedNow runs a plan that must work, and waits for no guest.
func (b *fixture) succeedNow(p *plan.Plan) {
	b.Helper()
	if result := b.engine().Start(p, apply.Options{NoWait: true}).Wait(); result.Failed() {
		b.Fatalf("the run failed:\n%s", failures(result))
	}
}
