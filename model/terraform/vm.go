package terraform

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/model/terraform/block"
	"pvefleet/model/tree"
)

// vmResource is one VM resource while it is converted.
type vmResource struct {
	*importer
	all      *resources
	instance block.Instance
	label    string
	body     block.Value // reshaped step by step, until the provider's table can read it
	spec     model.Value
	isClone  bool
	parts    []string // the addresses of its snippets, firewall and the like

	keepsSourceDrives bool // only for Telmate
	apartRules        []*apartRule
}

// provider is what differs between the two providers' resources.
type provider struct {
	// required matches the paths without which it would be another VM: its name, source, size, disks and addresses.
	required *regexp.Regexp
	// installer matches the paths of an ISO, which is the source of a VM that has neither an image nor a template.
	installer *regexp.Regexp
	reshape   func(*vmResource)
	convert   func(*vmResource)
}

// resource converts a VM, unless something that makes it this VM is not known.
func (im *importer) resource(instance block.Instance, all *resources) {
	p := bpg()
	if instance.Type == telmateVM {
		p = telmate()
	}
	at := instance.Body.At
	vm := &vmResource{
		importer: im, all: all, instance: instance, label: instance.Label(), body: instance.Body,
		spec: model.Value{Kind: model.KindTable, At: at},
	}
	p.reshape(vm)
	hasImage := func(disk block.Value) bool { return !disk.Get("image").Empty() }
	isInstalled := !vm.isClone && !slices.ContainsFunc(vm.body.Get("disk").Items, hasImage)
	isRequired := func(path string) bool {
		return p.required.MatchString(path) || isInstalled && p.installer.MatchString(path)
	}
	if !vm.isComplete(isRequired) {
		return
	}
	p.convert(vm)
	if isInstalled && !vm.setEmptyDisk() {
		return
	}
	vm.convertPolicies()
	for _, address := range vm.parts {
		all.used[address] = true
	}
	required := func(key string) bool { return isRequiredKey(key) || isInstalled && key == "cdrom.file" }
	im.machines = append(im.machines, machine{
		label: vm.label, dir: instance.Dir, spec: vm.spec, needs: instance.DependsOn,
		addresses: append([]string{instance.Address}, vm.parts...), required: required,
		apartRules: vm.apartRules,
	})
}

// setEmptyDisk is for a VM that has neither an image nor a template. It is false if the VM is left out.
func (vm *vmResource) setEmptyDisk() bool {
	at := vm.spec.At
	if _, hasDisk := tree.Get(vm.spec, "disk"); !hasDisk {
		vm.skipVM(at, vm.instance.Address, "the VM is left out, because it has no disk, and pvefleet would give it one", "")
		return false
	}
	vm.set("image", catalogue.NoImage, at)
	iso, _ := get(vm.spec, "cdrom.file")
	if !isVolume(iso.Text) {
		vm.skip(at, vm.label, `it has no image, template or ISO, so it gets image = "none", an empty disk`,
			"if it was made from one, write that before you adopt it")
	}
	return true
}

// isRequiredKey is true of the keys that a VM of a resource is not imported without.
func isRequiredKey(key string) bool {
	last := key[strings.LastIndex(key, ".")+1:]
	return isSourceKey(key) || strings.HasSuffix(key, "]") && strings.HasPrefix(key, "extra_") ||
		slices.Contains([]string{"cores", "sockets", "size", "storage", "bridge", "vlan", "ipv4", "ipv6", "volume"}, last) &&
			!strings.HasPrefix(key, "efi_disk.") && key != "clone.storage" ||
		last == "interface" && strings.Contains(key, "disk")
}

func isSourceKey(key string) bool {
	return slices.Contains([]string{"name", "image", "clone.vm_id", "clone.name"}, key)
}

// isComplete names, in one note, all that keeps the VM from being imported.
func (vm *vmResource) isComplete(isRequired func(path string) bool) bool {
	var paths, causes []string
	at := vm.body.At
	vm.body.Map("", func(path string, leaf block.Value) block.Value {
		if leaf.Usable() || !isRequired(path) {
			return leaf
		}
		if paths == nil {
			at = leaf.At
		}
		paths = sliceutil.AppendUnique(paths, path)
		causes = sliceutil.AppendUnique(causes, leaf.Unknown...)
		if leaf.Known() {
			causes = sliceutil.AppendUnique(causes, "a sensitive value")
		}
		return leaf
	})
	switch {
	case paths != nil:
		cause := fmt.Sprintf("the VM is left out, because %s cannot be worked out: %s",
			strings.Join(paths, ", "), dependsOn(causes))
		fix := giveValues
		if slices.Contains(causes, "a sensitive value") {
			fix = "nothing sensitive is copied, so wrap what is no secret in nonsensitive()"
		}
		vm.skipVM(at, vm.instance.Address, cause, fix)
	case vm.instance.Provider.Unknown:
		vm.skipVM(at, vm.instance.Address, "the VM is left out, because its provider cannot be worked out", giveValues)
	default:
		return true
	}
	return false
}

// withDefaults sets what a block leaves out to the provider's defaults, given as "KEY=VALUE KEY=VALUE". The state knows
// better, since defaults have changed between versions.
func withDefaults(table, recorded block.Value, defaults string) block.Value {
	if !table.Known() {
		return table
	}
	for setting := range strings.FieldsSeq(defaults) {
		key, text, _ := strings.Cut(setting, "=")
		if _, written := table.Lookup(key); written {
			continue
		}
		if value := recorded.Get(key); value.Usable() {
			text = cmp.Or(value.Text, text)
		}
		table = table.With(key, block.Value{Text: text, At: table.At})
	}
	return table
}

// withoutValues takes out the settings that have these values, given as "KEY=VALUE KEY=VALUE".
func withoutValues(table block.Value, settings string) block.Value {
	for setting := range strings.FieldsSeq(settings) {
		key, text, _ := strings.Cut(setting, "=")
		if value, _ := table.Lookup(key); value.Usable() && value.Text == text {
			table = table.Without(key)
		}
	}
	return table
}

// eachBlock changes each nested block of a type. It gives change the state's version of the block too.
func (vm *vmResource) eachBlock(name string, change func(nested, recorded block.Value) block.Value) {
	list, ok := vm.body.Lookup(name)
	if !ok {
		return
	}
	changed := list
	changed.Items = make([]block.Value, len(list.Items))
	for i, item := range list.Items {
		recorded, _ := list.Counterpart(i, vm.instance.Recorded.Get(name))
		changed.Items[i] = change(item, recorded)
	}
	vm.body = vm.body.With(name, changed)
}

func (vm *vmResource) blockDefaults(name, defaults string) {
	vm.eachBlock(name, func(nested, recorded block.Value) block.Value { return withDefaults(nested, recorded, defaults) })
}

func blockList(at model.Position, items ...block.Value) block.Value {
	return block.Value{Kind: model.KindList, Items: items, At: at}
}

// set writes one key of the spec.
func (vm *vmResource) set(key, text string, at model.Position) {
	vm.spec = put(vm.spec, key, textAt(text, at))
}

// take removes an attribute from the body, so that the provider's table does not see it, and returns it.
func (vm *vmResource) take(name string) block.Value {
	value, _ := vm.body.Lookup(name)
	vm.body = vm.body.Without(name)
	return value
}

// convertBy converts a block by a table, into a table of keys.
func (vm *vmResource) convertBy(inputs []input, into model.Value, given block.Value, path string) model.Value {
	label := strings.TrimSuffix(vm.label+"."+path, ".")
	known, _ := vm.literal(label, given)
	into.Kind = model.KindTable
	into.At = cmp.Or(into.At, given.At)
	return vm.convertInputs(into, "", inputs, known, label)
}

// place pins the VM to its provider's host, and to its nodes.
func (vm *vmResource) place(nodes ...block.Value) {
	if host := vm.hostOf(vm.instance.Provider); host != "" {
		vm.set("host", host, vm.spec.At)
	}
	for _, node := range nodes {
		if name, ok := vm.literal(vm.label+".node", node); ok {
			vm.spec = put(vm.spec, "nodes", listAt(name.At, name.Text))
		}
	}
}

// setDisks writes the primary disk and the others. Each has its interface. The primary is the one that holds the image,
// else the first in the boot order, else the first in a slot 0. A clone may describe none but added disks.
func (vm *vmResource) setDisks(disks []model.Value) {
	slot := func(disk model.Value) string {
		value, _ := tree.Get(disk, "interface")
		return value.Text
	}
	hasImage := func(disk model.Value) bool {
		_, ok := tree.Get(disk, "image")
		return ok && !vm.isClone
	}
	primary := -1
	choose := func(fits func(model.Value) bool) {
		if primary < 0 {
			primary = slices.IndexFunc(disks, fits)
		}
	}
	order, _ := tree.Get(vm.spec, "boot_order")
	for _, device := range order.Items {
		choose(func(disk model.Value) bool { return slot(disk) == device.Text && hasImage(disk) })
	}
	choose(hasImage)
	for _, device := range order.Items {
		choose(func(disk model.Value) bool { return slot(disk) == device.Text })
	}
	choose(func(disk model.Value) bool {
		parsed, err := model.ParseSlot(slot(disk))
		return err != nil || parsed.Index == 0
	})
	choose(func(model.Value) bool { return !vm.isClone })
	for i, disk := range disks {
		if i != primary {
			vm.spec = put(vm.spec, "extra_disks", model.Value{Kind: model.KindList, Items: []model.Value{disk}, At: disk.At})
			continue
		}
		if image, ok := tree.Get(disk, "image"); ok && !vm.isClone {
			vm.spec = put(vm.spec, "image", image)
		}
		vm.spec = put(vm.spec, "disk", tree.Without(disk, "image"))
	}
}

// setNetworks writes the NICs, each of which is a table of keys, in the order of their numbers.
func (vm *vmResource) setNetworks(nics []model.Value) {
	if len(nics) == 0 {
		if !vm.isClone {
			vm.set("network.enabled", "false", vm.spec.At)
		}
		return
	}
	if len(nics[0].Members) > 0 {
		vm.spec = put(vm.spec, "network", nics[0])
	}
	if len(nics) > 1 {
		vm.spec = put(vm.spec, "extra_networks", model.Value{Kind: model.KindList, Items: nics[1:], At: nics[1].At})
	}
}

// withAddresses adds one NIC's addresses. A clone can have addresses for a NIC that only its source describes.
func (vm *vmResource) withAddresses(nics []model.Value, number int, addresses model.Value) []model.Value {
	if len(addresses.Members) == 0 || number >= len(nics) && !vm.isClone {
		return nics
	}
	for len(nics) <= number {
		nics = append(nics, model.Value{Kind: model.KindTable, At: addresses.At})
	}
	for _, family := range []string{"4", "6"} {
		// Proxmox ignores a gateway without a static address.
		if address, _ := tree.Get(addresses, "ipv"+family); !strings.Contains(address.Text, "/") {
			addresses = tree.Without(addresses, "gateway"+family)
		}
	}
	nics[number] = tree.Merged(nics[number], addresses)
	return nics
}
