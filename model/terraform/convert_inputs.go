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
		isEmptyList := m.Value.Kind == model.KindList && len(m.Value.Items) == 0
		if !isEmptyList && !slices.ContainsFunc(inputs, func(in input) bool { return in.name == m.Key }) {
			im.skip(m.Value.At, label+"."+m.Key, "left out, because pvefleet does not know this name",
				"see whether a key of the fleet file does the same")
		}
	}
	for _, in := range inputs {
		value, ok := tree.Get(given, in.name)
		key, label := strings.Trim(prefix+"."+in.key, "."), label+"."+in.name
		if in.fields != nil && !in.list && value.Kind == model.KindList && len(value.Items) <= 1 { // a nested block
			ok = len(value.Items) == 1
			if ok {
				value = value.Items[0]
			}
		}
		switch {
		case !ok || in.byHand:
		case in.key == "" && in.fields == nil:
			im.mention(value.At, label, "not needed: "+in.note, "")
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
			im.skip(value.At, label, "left out, because it does not have the type that is asked for", setByHand)
		case in.fields != nil:
			for _, m := range in.implies {
				m.Value.At = value.At
				spec = put(spec, key+"."+m.Key, m.Value)
			}
			spec = im.convertInputs(spec, key, in.fields, value, label)
		default:
			spec = im.convertInput(spec, prefix, in, value)
		}
	}
	return spec
}

func (im *importer) convertInput(spec model.Value, prefix string, in input, value model.Value) model.Value {
	key := in.key
	if _, _, isFile := fileAndContent(value.Text); isFile && in.fileKey != "" {
		key = in.fileKey
	}
	value = tree.MapScalars(value, nil, func(_ []string, scalar model.Value) model.Value {
		path, content, isFile := fileAndContent(scalar.Text)
		scalar.Text = content
		if isFile && in.fileKey != "" {
			scalar.Text = path
		}
		return scalar
	})
	ok := true
	if in.convert != nil {
		value, ok = in.convert(value)
	}
	if !ok {
		return spec
	}
	return put(spec, strings.Trim(prefix+"."+key, "."), value)
}

// put sets a dotted key. A list is added to one that is there.
func put(table model.Value, key string, value model.Value) model.Value {
	old, _ := get(table, key)
	value.Items = slices.Concat(old.Items, value.Items)
	return tree.WithPath(table, key, value)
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

// tableAt takes keys and texts in turn, and leaves out those that are empty.
func tableAt(at model.Position, pairs ...string) model.Value {
	table := model.Value{Kind: model.KindTable, At: at}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			table = tree.With(table, pair[0], textAt(pair[1], at))
		}
	}
	return table
}
