package terraform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"pvefleet/model"
	"pvefleet/model/tree"
)

var metaArguments = []string{"source", "version", "count", "for_each", "providers", "depends_on"}

// isReferenceModule goes by the inputs too, since people keep copies of the module under any name.
func isReferenceModule(block *hclsyntax.Block) bool {
	has := func(name string) bool { return block.Body.Attributes[name] != nil }
	if has("source") {
		value, _ := block.Body.Attributes["source"].Expr.Value(nil)
		source, _ := plainText(value)
		if strings.Contains(source, "proxmox-vm-cloudimage") || strings.Contains(source, "proxmox-vm-linux-cloudinit") {
			return true
		}
	}
	return has("vm_name") && (has("cloud_image_reference") || has("disk_datastore"))
}

func (im *importer) module(s *scope, block *hclsyntax.Block, providers map[string]string) {
	label := "module." + block.Labels[0]
	for _, in := range im.instances(s, block, label) {
		r := blockReader{importer: im, scope: s, in: in}
		given := model.Value{Kind: model.KindTable, At: position(block.TypeRange)}
		for _, attribute := range inOrder(block.Body) {
			if slices.Contains(metaArguments, attribute.Name) {
				continue
			}
			if value, ok := r.attribute(label+"."+attribute.Name, attribute.Expr); ok {
				given.Members = append(given.Members, model.Member{Key: attribute.Name, Value: value})
			}
		}
		host, ok := r.providerOf(block, providers)
		if !ok {
			im.skip(given.At, label, "its VM is left out, because its provider cannot be worked out", "add it to the fleet file")
			continue
		}
		im.machines = append(im.machines,
			machine{label: label, dir: given.At.Dir, spec: im.moduleSpec(given, host, label), needs: dependencies(block)})
	}
}

// instances gives count or each for every copy of a block.
func (im *importer) instances(s *scope, block *hclsyntax.Block, label string) []instance {
	repeat := block.Body.Attributes["count"]
	if repeat == nil {
		repeat = block.Body.Attributes["for_each"]
	}
	if repeat == nil {
		return []instance{nil}
	}
	value, diagnostics := s.evaluate(repeat.Expr, nil)
	value, _ = value.Unmark()
	why := fmt.Sprintf("it is not a map, a set or a count of at most %d", model.MaxVMs)
	var all []instance
	switch {
	case diagnostics.HasErrors() || !value.IsKnown() || value.Type().IsSetType() && !value.IsWhollyKnown():
		why = s.whyUnknown(repeat.Expr, nil)
	case value.IsNull():
	case repeat.Name == "count":
		if number, err := convert.Convert(value, cty.Number); err == nil {
			if count, _ := number.AsBigFloat().Int64(); count >= 0 && count <= int64(model.MaxVMs-len(im.machines)) {
				for i := range count {
					all = append(all, instance{"count": cty.ObjectVal(map[string]cty.Value{"index": cty.NumberIntVal(i)})})
				}
				return all
			}
		}
	case value.CanIterateElements() && value.LengthInt() <= model.MaxVMs-len(im.machines):
		for key, item := range value.Elements() {
			all = append(all, instance{"each": cty.ObjectVal(map[string]cty.Value{"key": key, "value": item})})
		}
		return all
	}
	im.skip(position(repeat.SrcRange), label+"."+repeat.Name, "the whole block is left out, because "+why,
		"give the value in a .tfvars file, or write it out")
	return nil
}

func dependencies(block *hclsyntax.Block) (labels []string) {
	if after := block.Body.Attributes["depends_on"]; after != nil {
		for _, reference := range after.Expr.Variables() {
			labels = append(labels, referenceName(reference))
		}
	}
	return labels
}

// moduleSpec carries the inputs over, with what the module does when they are not given.
func (im *importer) moduleSpec(given model.Value, host, label string) model.Value {
	at := given.At
	spec := model.Value{Kind: model.KindTable, At: at}
	if name, ok := tree.Get(given, "vm_name"); ok {
		spec = put(spec, "name", name)
	}
	node, pinned := tree.Get(given, "node_name")
	spec = im.withPlacement(spec, host, node)
	if nodes, _ := tree.Get(given, "cluster_nodes"); !pinned && len(nodes.Items) > 0 {
		spec = put(put(spec, "nodes", nodes), "placement", textAt(string(model.PlaceRandom), nodes.At))
	}
	preset := "terraform-module"
	if strict, _ := tree.Get(given, "strict_provider_defaults"); strict.Text == "true" {
		preset = "terraform-strict"
	}
	spec = put(spec, "preset", textAt(preset, at))
	spec = im.moduleImage(spec, given, label)
	if _, ok := tree.Get(given, "tags_global"); !ok {
		given = tree.With(given, "tags_global", listAt(at, "server", "linux"))
	}
	if _, ok := tree.Get(given, "cloud_init_mode"); !ok {
		if _, custom := tree.Get(given, "cloud_init_custom"); custom {
			given = tree.With(given, "cloud_init_mode", textAt(string(model.ModeCustom), at))
		}
	}
	spec = im.convertInputs(spec, "", moduleInputs, given, label)
	if tags, _ := tree.Get(spec, "tags"); len(tags.Items) == 0 {
		spec = tree.Without(spec, "tags")
	}
	mode, _ := get(spec, "cloud_init.mode")
	dhcp, _ := tree.Get(given, "auto_dhcp_on_builtin_custom")
	if dhcp.Text == "false" && mode.Text != string(model.ModeNative) {
		spec = put(spec, "network.ipv4", textAt("none", dhcp.At))
	}
	_, chosen := get(spec, "agent.enabled")
	if !chosen && preset == "terraform-module" && mode.Text != "" && mode.Text != string(model.ModeBuiltin) {
		spec = put(spec, "agent.enabled", model.Value{Kind: model.KindBool, Text: "true", At: at})
	}
	return withDiskDefaults(spec)
}

func (im *importer) moduleImage(spec, given model.Value, label string) model.Value {
	if _, isClone := tree.Get(given, "clone"); isClone {
		return spec
	}
	reference, _ := tree.Get(given, "cloud_image_reference")
	file, named := tree.Get(reference, "file_name")
	storage, stored := tree.Get(reference, "datastore_id")
	switch content, _ := tree.Get(reference, "content_type"); {
	case !named:
		im.skip(given.At, label, "its image is not known, so the VM would get the default one", "set `image`")
		return spec
	case stored && content.Text == "import":
		return put(spec, "image", textAt(storage.Text+":import/"+file.Text, file.At))
	}
	return put(spec, "image", im.imageNamed(file, label+".cloud_image_reference"))
}

// withDiskDefaults completes extra disks as the provider does.
func withDiskDefaults(spec model.Value) model.Value {
	disks, _ := tree.Get(spec, "extra_disks")
	for i, disk := range disks.Items {
		volume, exists := tree.Get(disk, "volume")
		_, imported := tree.Get(disk, "image")
		_, sized := tree.Get(disk, "size")
		switch {
		case exists && !strings.HasPrefix(volume.Text, "/"):
			storage, ok := tree.Get(disk, "storage")
			if !ok {
				storage, _ = get(spec, "disk.storage")
			}
			volume.Text = storage.Text + ":" + volume.Text
			disks.Items[i] = tree.With(tree.Without(tree.Without(disk, "storage"), "size"), "volume", volume)
		case !exists && !imported && !sized:
			disks.Items[i] = tree.With(disk, "size", textAt("8G", disk.At))
		}
	}
	return spec
}
