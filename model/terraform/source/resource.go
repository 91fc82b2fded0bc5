package source

import (
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"pvefleet/model/terraform/block"
)

// resource is a resource or data block, evaluated.
type resource struct {
	copies
	kind   string // as block.Instance.Type
	name   string // kind.NAME
	bodies []body
}

func kindOf(b *hclsyntax.Block) string {
	if b.Type == "data" {
		return "data." + b.Labels[0]
	}
	return b.Labels[0]
}

func (s *scope) resource(b *hclsyntax.Block) *resource {
	if r := s.resources[b]; r != nil {
		return r
	}
	r := &resource{kind: kindOf(b), name: kindOf(b) + "." + b.Labels[1]}
	s.resources[b] = &resource{copies: copies{unknown: []string{r.name}}} // A reference to itself finds this.
	r.copies = s.copiesOf(b)
	for _, one := range r.each {
		r.bodies = append(r.bodies, s.withComputed(r.kind, evaluateBody(b, one.context)))
	}
	s.resources[b] = r
	return r
}

func (r *resource) value(s *scope) cty.Value {
	return r.combine(func(i int) cty.Value {
		computed := cty.DynamicVal.Mark(cause{text: s.label(r.name), resource: s.address + r.name + r.each[i].index})
		return r.bodies[i].object(s.attributes, computed)
	})
}

func (s *scope) label(name string) string { return block.Label(s.address + name) }

func (s *scope) collectResource(b *hclsyntax.Block) {
	kind := kindOf(b)
	name := kind + "." + b.Labels[1]
	if !strings.HasPrefix(b.Labels[0], "proxmox_") {
		if b.Type == "resource" {
			s.leaveOut(kind, name, b, nil)
		}
		return
	}
	r := s.resource(b)
	if r.unknown != nil {
		s.leaveOut(kind, name, b, r.unknown)
	}
	for i, one := range r.each {
		reference := "proxmox"
		if chosen := b.Body.Attributes["provider"]; chosen != nil {
			reference = providerReference(chosen.Expr, one.context)
		}
		s.result.Instances = append(s.result.Instances, block.Instance{
			Type: kind, Address: s.address + name + one.index, Dir: s.root.Dir, Body: s.exportBody(r.bodies[i]),
			Provider: s.provider(reference), DependsOn: s.dependencies(b),
		})
	}
	for _, inner := range b.Body.Blocks {
		if inner.Type == "provisioner" && len(r.each) > 0 {
			s.leaveOut(inner.Type, name+".provisioner", inner, nil)
		}
	}
}

func (s *scope) dependencies(b *hclsyntax.Block) []string {
	addresses := slices.Clone(s.dependsOn)
	if after := b.Body.Attributes["depends_on"]; after != nil {
		for _, reference := range after.Expr.Variables() {
			names := namesOf(reference)
			addresses = append(addresses, s.address+strings.Join(names[:min(2, len(names))], "."))
		}
	}
	return addresses
}

// withComputed adds the attributes that follow from a resource's own arguments, and that VMs refer to.
func (s *scope) withComputed(kind string, b body) body {
	name, value := "id", cty.NilVal
	switch strings.Replace(kind, "_virtual_environment", "", 1) {
	case "proxmox_download_file":
		value = volumeID(b, b.get("content_type"), b.get("file_name"), b.get("url"))
	case "data.proxmox_file":
		value = volumeID(b, b.get("content_type"), b.get("file_name"))
	case "proxmox_file":
		value = uploadedID(b)
	case "proxmox_vm":
		value, _ = convert.Convert(b.get("vm_id"), cty.String)
	case "proxmox_pool":
		value = b.get("pool_id")
	case "proxmox_haresource":
		value = b.get("resource_id")
	case "proxmox_harule":
		return withPriorities(b)
	case "terraform_data":
		name = "output"
		value = b.get("input")
	case "data.local_file":
		name = "content"
		value, _ = s.functions["file"].Call([]cty.Value{b.get("filename")})
	}
	if value != cty.NilVal && !value.IsNull() && b.get(name).IsNull() {
		b.attributes = append(b.attributes, attribute{name, value, hcl.StaticExpr(value, b.at)})
	}
	return b
}

// withPriorities gives the priority 0 to the nodes of an HA rule that have null, since a null would be left out.
func withPriorities(b body) body {
	for i, given := range b.attributes {
		if given.name != "nodes" || given.value.IsNull() {
			continue
		}
		nodes, marks := given.value.Unmark()
		if !nodes.IsKnown() || !nodes.Type().IsObjectType() && !nodes.Type().IsMapType() {
			continue
		}
		priorities := nodes.AsValueMap()
		for node, priority := range priorities {
			if priority.IsNull() {
				priorities[node] = cty.Zero
			}
		}
		b.attributes[i].value = cty.ObjectVal(priorities).WithMarks(marks)
	}
	return b
}

func uploadedID(b body) cty.Value {
	if len(b.blocks) != 1 {
		return cty.NilVal
	}
	upload := b.blocks[0].bodies[0]
	content := b.get("content_type")
	if content.IsNull() { // the provider goes by the file's ending
		content = cty.StringVal("snippets")
		name, _ := plainText(volumeID(b, content, upload.get("file_name"), upload.get("path")))
		switch path.Ext(name) {
		case ".iso", ".img":
			content = cty.StringVal("iso")
		case ".qcow2", ".raw", ".vmdk":
			content = cty.StringVal("import")
		}
	}
	return volumeID(b, content, upload.get("file_name"), upload.get("path"))
}

// volumeID returns STORAGE:CONTENT/FILE. The first of the names that is set gives the file's name.
func volumeID(b body, content cty.Value, names ...cty.Value) cty.Value {
	i := slices.IndexFunc(names, func(name cty.Value) bool { return !name.IsNull() })
	if i < 0 {
		return cty.NullVal(cty.String)
	}
	parts := []cty.Value{b.get("datastore_id"), content, names[i]}
	var texts []string
	for _, part := range parts {
		text, ok := plainText(part)
		if !ok {
			return cty.DynamicVal.WithSameMarks(parts...)
		}
		texts = append(texts, text)
	}
	file, _, _ := strings.Cut(texts[2], "?")
	return cty.StringVal(texts[0] + ":" + texts[1] + "/" + path.Base(file)).WithSameMarks(parts...)
}
