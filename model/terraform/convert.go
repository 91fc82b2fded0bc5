package terraform

import (
	"strings"

	"pvefleet/model"
	"pvefleet/model/tree"
	"pvefleet/model/units"
)

func unlessZero(value model.Value) (model.Value, bool) { return value, value.Text != "0" }

// unlessEmpty is for lists where Terraform's [] means "nothing to add", and ours means "none at all".
func unlessEmpty(value model.Value) (model.Value, bool) {
	return value, value.Text != "" || len(value.Items) > 0
}

func both(first, second func(model.Value) (model.Value, bool)) func(model.Value) (model.Value, bool) {
	return func(value model.Value) (model.Value, bool) {
		if value, ok := first(value); ok {
			return second(value)
		}
		return value, false
	}
}

func mebibytes(value model.Value) (model.Value, bool) { return sized(value, units.MiB), true }
func gibibytes(value model.Value) (model.Value, bool) { return sized(value, units.GiB), true }

func sized(value model.Value, unit units.Size) model.Value {
	if size, err := units.ParseSize(value.Text, unit); err == nil && size > 0 {
		value.Kind, value.Text = model.KindText, size.String()
	}
	return value
}

func isOn(value model.Value) (model.Value, bool) {
	if value.Text == "on" || value.Text == "ignore" {
		value.Kind, value.Text = model.KindBool, tree.Bool(value.Text == "on").Text
	}
	return value, true
}

func splitAt(separator string) func(model.Value) (model.Value, bool) {
	return func(value model.Value) (model.Value, bool) {
		if value.Kind == model.KindList {
			return value, true
		}
		list := model.Value{Kind: model.KindList, At: value.At}
		for part := range strings.SplitSeq(value.Text, separator) {
			list.Items = append(list.Items, model.Value{Text: strings.TrimSpace(part), At: value.At})
		}
		return list, true
	}
}

func hotplugList(value model.Value) (model.Value, bool) {
	switch value.Text {
	case "0":
		return model.Value{Kind: model.KindList, At: value.At}, true
	case "1":
		return value, false
	}
	return splitAt(",")(value)
}

// serialList turns [{device = "socket"}] into ["socket"]. The module's [] is one socket, as is our default.
func serialList(value model.Value) (model.Value, bool) {
	list := model.Value{Kind: model.KindList, At: value.At}
	for _, item := range value.Items {
		device, ok := tree.Get(item, "device")
		if !ok {
			device = model.Value{Text: "socket", At: item.At}
		}
		list.Items = append(list.Items, device)
	}
	return unlessEmpty(list)
}
