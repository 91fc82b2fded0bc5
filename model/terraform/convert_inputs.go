package terraform

import (
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/tree"
)

// convertInputs writes what was given into spec, each input under its key. label and prefix are where the
// inputs stand, in Terraform and in spec.
func (im *importer) convertInputs(
	spec model.Value, prefix string, inputs []input, given model.Value, label string,
) model.Value {
	for _, m := range given.Members {
		if !slices.ContainsFunc(inputs, func(in input) bool { return in.name == m.Key }) {
			im.skip(m.Value.At, label+"."+m.Key, "left out, because pvefleet does not know this name",
				"see whether a key of the fleet file does the same")
		}
	}
	for _, in := range inputs {
		value, ok := tree.Get(given, in.name)
		key, label := strings.Trim(prefix+"."+in.key, "."), label+"."+in.name
		switch {
		case !ok || in.byHand:
		case in.key == "" && in.fields == nil:
			im.skip(value.At, label, "not needed: "+in.note, "")
		case in.list && value.Kind == model.KindList:
			rows := model.Value{Kind: model.KindList, At: value.At}
			for i, item := range value.Items {
				rows.Items = append(rows.Items,
					im.convertInputs(model.Value{Kind: model.KindTable, At: item.At}, "", in.fields, item,
						fmt.Sprintf("%s[%d]", label, i)))
			}
			if len(rows.Items) > 0 {
				spec = put(spec, key, rows)
			}
		case in.fields != nil && (in.list || value.Kind != model.KindTable):
			im.skip(value.At, label, "left out, because it does not have the type that the module asks for", setByHand)
		case in.fields != nil:
			for _, m := range in.implies {
				m.Value.At = value.At
				spec = put(spec, key+"."+m.Key, m.Value)
			}
			spec = im.convertInputs(spec, key, in.fields, value, label)
		default:
			spec = im.convertInput(spec, prefix, in, value, label)
		}
	}
	return spec
}

func (im *importer) convertInput(
	spec model.Value, prefix string, in input, value model.Value, label string,
) model.Value {
	key, ok := in.key, true
	if strings.Contains(value.Text, fileMark) {
		key = in.fileKey
		value, ok = im.pathOf(value, in, label)
	}
	items := value.Items
	value.Items = nil
	for _, item := range items {
		if !strings.Contains(item.Text, fileMark) {
			value.Items = append(value.Items, item)
		} else if path, ok := im.pathOf(item, in, label); ok {
			value.Items = append(value.Items, path)
		}
	}
	if ok && in.convert != nil {
		value, ok = in.convert(value)
	}
	if !ok {
		return spec
	}
	return put(spec, strings.Trim(prefix+"."+key, "."), value)
}

// pathOf gives the path in file("PATH"), for a key that can name a file.
func (im *importer) pathOf(value model.Value, in input, label string) (model.Value, bool) {
	parts := strings.Split(value.Text, fileMark)
	if in.fileKey == "" || len(parts) != 3 || parts[0] != "" || parts[2] != "" {
		im.skip(value.At, label, "left out, because it is made from the content of a file()", setByHand)
		return value, false
	}
	value.Text = parts[1]
	return value, true
}

// put sets a dotted key. A list is added to one that is there.
func put(table model.Value, key string, value model.Value) model.Value {
	first, rest, nested := strings.Cut(key, ".")
	old, _ := tree.Get(table, first)
	if nested {
		old.At = value.At
		return tree.With(table, first, put(old, rest, value))
	}
	value.Items = slices.Concat(old.Items, value.Items)
	return tree.With(table, first, value)
}

func get(table model.Value, key string) (value model.Value, ok bool) {
	for name := range strings.SplitSeq(key, ".") {
		table, ok = tree.Get(table, name)
	}
	return table, ok
}

func textAt(text string, at model.Position) model.Value { return model.Value{Text: text, At: at} }

func listAt(at model.Position, texts ...string) model.Value {
	list := model.Value{Kind: model.KindList, At: at}
	for _, text := range texts {
		list.Items = append(list.Items, textAt(text, at))
	}
	return list
}
