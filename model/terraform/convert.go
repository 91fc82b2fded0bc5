package terraform

import (
	"strconv"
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

// serialList turns [{device = "socket"}], or Telmate's [{type = "socket"}],
// into ["socket"]. The module's [] is one socket, as is our default.
func serialList(value model.Value) (model.Value, bool) {
	list := model.Value{Kind: model.KindList, At: value.At}
	for _, item := range value.Items {
		device := firstOf(item, []string{"device", "type"})
		if device.Text == "" {
			device = model.Value{Text: "socket", At: item.At}
		}
		list.Items = append(list.Items, device)
	}
	return unlessEmpty(list)
}

func unlessTrue(value model.Value) (model.Value, bool)  { return value, value.Text != "true" }
func unlessFalse(value model.Value) (model.Value, bool) { return value, value.Text != "false" }

func unlessNegative(value model.Value) (model.Value, bool) {
	return value, !strings.HasPrefix(value.Text, "-")
}

// unlessUnset is for ids, where providers write "none" as 0 or -1.
func unlessUnset(value model.Value) (model.Value, bool) {
	return both(unlessZero, unlessNegative)(value)
}

func prefixed(prefix string) func(model.Value) (model.Value, bool) {
	return func(value model.Value) (model.Value, bool) { return textAt(prefix+value.Text, value.At), true }
}

// words splits one of Proxmox's lists.
func words(value model.Value) (model.Value, bool) {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" ,;\n", r) }
	return unlessEmpty(listAt(value.At, strings.FieldsFunc(value.Text, isSeparator)...))
}

func lines(value model.Value) (model.Value, bool) {
	list := listAt(value.At)
	for line := range strings.Lines(value.Text) {
		if line = strings.TrimSpace(line); line != "" {
			list.Items = append(list.Items, textAt(line, value.At))
		}
	}
	return unlessEmpty(list)
}

func isRunning(value model.Value) (model.Value, bool) {
	return textAt(strconv.FormatBool(value.Text != "stopped"), value.At), true
}

// bootOrder reads "order=scsi0;net0". The older letters, such as "cdn", name no devices.
func bootOrder(value model.Value) (model.Value, bool) {
	devices, ok := strings.CutPrefix(value.Text, "order=")
	if !ok {
		return value, false
	}
	return words(textAt(devices, value.At))
}

// startupTable reads "order=1,up=30,down=60".
func startupTable(value model.Value) (model.Value, bool) {
	keys := map[string]string{"order": "order", "up": "up_delay", "down": "down_delay"}
	table := model.Value{Kind: model.KindTable, At: value.At}
	for part := range strings.SplitSeq(value.Text, ",") {
		name, number, _ := strings.Cut(strings.TrimSpace(part), "=")
		if key := keys[name]; key != "" && number != "any" {
			table = tree.With(table, key, textAt(number, value.At))
		}
	}
	return table, len(table.Members) > 0
}

// cpuFlags turns Telmate's block { aes = "on" } into ["+aes"].
func cpuFlags(value model.Value) (model.Value, bool) {
	signs := map[string]string{"on": "+", "off": "-"}
	spelling := strings.NewReplacer("_", "-", "pbpe", "pdpe")
	list := listAt(value.At)
	for _, flags := range value.Items {
		for _, flag := range flags.Members {
			if sign := signs[flag.Value.Text]; sign != "" {
				list.Items = append(list.Items, textAt(sign+spelling.Replace(flag.Key), flag.Value.At))
			}
		}
	}
	return unlessEmpty(list)
}
