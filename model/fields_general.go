package model

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"pvefleet/model/catalogue"
)

// maxDescription leaves room for our marker in the 8192 characters that Proxmox keeps.
const maxDescription = 7000

var description = checkedText(func(text string) (string, error) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	switch {
	case utf8.RuneCountInString(text) > maxDescription:
		return "", fmt.Errorf("a description has %d characters at most", maxDescription)
	case strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }):
		return "", errors.New("a description cannot hold control characters")
	}
	return text, nil
}).withBraces(expandKnown)

func generalFields() []Field {
	return []Field{
		scalar("name", "Name",
			"The VM's name: a DNS name, unique in its fleet. Placeholders such as {host} and {n} tell copies apart.",
			dnsName, func(t *target) *string { return &t.Name }).
			onChange(SelectsVMs),
		scalar("renamed_from", "Renamed from",
			"The VM's former name, with the same placeholders. That VM is renamed, and keeps its disks, addresses and id.",
			dnsName, func(t *target) *string { return &t.RenamedFrom }).
			onChange(SelectsVMs),
		list("preset", "Presets", "Named sets of settings that lie just under this layer. A later one wins.",
			singleLine.withBraces(literal), func(*target) *[]string { return new([]string) }).
			from(SourcePresets).onChange(SelectsVMs),
		scalar("hostname", "Host name",
			"The guest's own name. With a dot it is the full name; without, the DNS domain is added.",
			dnsName, func(t *target) *string { return &t.Hostname }).
			describeDefault("the VM's name").onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return cmp.Or(vm.Hostname, vm.Name) }),
		scalar("description", "Description", "Notes shown in Proxmox's web interface, as Markdown.",
			description, func(t *target) *string { return &t.Description }).
			multiline().onChange(InPlace).mayBeEmpty(),
		list("tags", "Tags", "Proxmox tags. Every VM also gets the tag pvefleet.",
			tag, func(t *target) *[]string { return &t.Tags }).
			appending().onChange(InPlace).mayBeEmpty(),
		scalar("pool", "Pool", "A resource pool that exists on the host.",
			matching(`[A-Za-z0-9._-]+(/[A-Za-z0-9._-]+){0,2}`, "a pool name"), func(t *target) *string { return &t.Pool }).
			from(SourcePools).onChange(InPlace).mayBeEmpty(),
		scalar("vm_id", "VM ID", `One id (200), the first free one from a start ("200+"), or from a range ("200-299").`,
			parsedBy(parseVMIDs), func(t *target) *VMIDs { return &t.VMID }).
			describeDefault("the next free").onChange(NeedsRebuild),
		scalarFunc("vars", "Variables", "Values for {vars.KEY}. The guest gets them in /etc/pvefleet.env.",
			singleLine.withBraces(literal), func(t *target, value string) error {
				t.Vars[t.name] = value
				return nil
			}).
			asMap().onChange(NeedsRebuild),
	}
}

var vmCount = kind[int]{typ: TypeInteger, high: MaxVMs, parse: func(text string) (int, string, error) {
	if count, err := strconv.ParseFloat(text, 64); err == nil && count > MaxVMs {
		return 0, "", errTooManyVMs
	}
	return integer(0, MaxVMs).parse(text)
}}

func placementFields() []Field {
	hosts := func(t *target) *[]string { return &t.Hosts }
	return []Field{
		list("hosts", "Hosts", "Where the VMs go: names from config.toml, globs, @group, or vars.KEY=VALUE.",
			singleLine, hosts).
			from(SourceHosts).describeDefault("default_host").insteadOf("host").onChange(SelectsVMs),
		scalarFunc("host", "Host", "One host, in place of hosts.", singleLine, func(t *target, host string) error {
			t.Hosts = splitWords(host)
			return nil
		}).
			from(SourceHosts).insteadOf("hosts").onChange(SelectsVMs),
		scalar("count", "Count", "How many VMs: on each host or node, or in all for spread and random.",
			vmCount, func(t *target) *int { return &t.Count }).
			byDefault("1").onChange(SelectsVMs),
		scalar("placement", "Placement",
			"each: on every host. each-node: on every node. spread: on distinct nodes first, then by free memory. "+
				"random: anywhere.",
			oneOf(PlaceEach, PlaceEachNode, PlaceSpread, PlaceRandom), func(t *target) *Placement { return &t.Placement }).
			byDefault("each").onChange(NoteOnly),
		list("nodes", "Nodes", "The nodes of a cluster that may be used: names or globs.",
			nodeGlob, func(t *target) *[]string { return &t.Nodes }).
			from(SourceNodes).describeDefault("any").onChange(NoteOnly),
		list("after", "After", "VMs of this fleet that must be ready first: names or globs.",
			nodeGlob, func(t *target) *[]string { return &t.After }).
			onChange(NoteOnly),
	}
}

// imageField declares a key that names a disk image.
func imageField(help string, at func(*target) *catalogue.Image) Field {
	return scalarFunc("image", "Image", help, singleLine, func(t *target, written string) (err error) {
		*at(t), err = catalogue.Resolve(written, t.dir, t.images)
		return err
	}).
		from(SourceImages).onChange(NeedsRebuild)
}

var checksum = kind[catalogue.Checksum]{parse: func(text string) (catalogue.Checksum, string, error) {
	sum, err := catalogue.ParseChecksum(text)
	return sum, sum.Algorithm + ":" + sum.Hex, err
}}

func imageFields() []Field {
	return []Field{
		imageField("A catalogue name, a URL, a volume id (local:import/x.qcow2), a local file, or none.",
			func(t *target) *catalogue.Image { return &t.Image }).byDefault("debian-13").insteadOf("clone.vm_id", "clone.name"),
		scalarFunc("image_checksum", "Image checksum", "Such as sha256:HEX, for a URL or a local file.",
			checksum, func(t *target, sum catalogue.Checksum) error {
				t.checksum = sum
				return nil
			}).
			describeDefault("the publisher's, for a catalogue image").onChange(NeedsRebuild).recorded(checksumInput),
		scalar("image_storage", "Image storage",
			"The storage with import content that takes images and the cloud-init upload.",
			storageID, func(t *target) *string { return &t.ImageStorage }).
			from(SourceImportStorages).describeDefault(defaultFromHost).onChange(NoteOnly),
		scalar("linked_clone", "Linked clone",
			"Clone from a cached base of the image instead of copying it: quicker and smaller.",
			boolean, func(t *target) *bool { return &t.LinkedClone }).
			describeDefault("false").onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return onOrEmpty(vm.LinkedClone) }),
		scalar("clone.vm_id", "Clone: VM ID", "A VM or template to copy, in place of an image.",
			integer(firstVMID, lastVMID), func(t *target) *int { return &t.Clone.VMID }).
			shorthand().insteadOf("image", "clone.name").onChange(NeedsRebuild),
		scalar("clone.name", "Clone: name", "The same, by name. The target node's own copy is preferred.",
			dnsName, func(t *target) *string { return &t.Clone.Name }).
			from(SourceTemplates).insteadOf("image", "clone.vm_id").onChange(NeedsRebuild),
		scalar("clone.node", "Clone: node", "The node that holds the source.",
			dnsName, func(t *target) *string { return &t.Clone.Node }).
			from(SourceNodes).describeDefault("wherever it is").onChange(NoteOnly),
		scalar("clone.full", "Clone: full copy", "False makes a linked clone, which needs a template.",
			boolean, func(t *target) *bool { return &t.Clone.Full }).
			byDefault("true").onChange(NeedsRebuild).recorded(fullCloneInput),
		scalar("clone.storage", "Clone: storage", "Where a full clone's disks go.",
			storageID, func(t *target) *string { return &t.Clone.Storage }).
			from(SourceDiskStorages).onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return vm.Clone.Storage }),
		scalar("clone.retries", "Clone: retries", "How often to try again when the source is locked.",
			integer(0, 100), func(t *target) *int { return &t.Clone.Retries }).
			byDefault("3").onChange(NoteOnly),
	}
}
