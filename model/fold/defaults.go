package fold

import (
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
)

// alwaysWritten are the keys that say which VM this is, where it comes from and who can log in. They stay even when
// they happen to be the default.
var alwaysWritten = []string{"name", "host", "hosts", "preset", "image", model.SSHKeysKey, "cloud_init.user"}

// notFromSource are the keys that a clone does not inherit. Any other key that a clone leaves out takes its source's
// value, not our default.
var notFromSource = []string{
	"clone.full", "clone.retries", "started", "template", "timeouts.", "on_destroy.", "reboot_", "agent.timeout",
	"agent.wait_",
}

// trimmer takes the values out of a VM that it would get anyway.
type trimmer struct {
	configs []*model.Config
	needed  map[string]bool // "KEY=VALUE" that an earlier VM could not do without, and that is not tried again
	spare   map[string]bool // "KEY=VALUE" that an earlier VM did without
}

func newTrimmer(config *model.Config) *trimmer {
	bare := &model.Config{DefaultHost: config.DefaultHost, Presets: config.Presets, Images: config.Images}
	hasDefaults := !config.Defaults.Empty()
	for _, host := range config.Hosts {
		hasDefaults = hasDefaults || !host.Defaults.Empty()
		host.Defaults = model.Layer{}
		bare.Hosts = append(bare.Hosts, host)
	}
	t := &trimmer{configs: []*model.Config{bare}, needed: map[string]bool{}, spare: map[string]bool{}}
	if hasDefaults {
		t.configs = append(t.configs, config)
	}
	return t
}

func (t *trimmer) withoutDefaults(layer model.Layer) model.Layer {
	wanted := t.resolve(layer)
	if len(wanted) == 0 || slices.Contains(wanted, nil) {
		return layer
	}
	layer = t.withoutSpareValues(layer, wanted)
	for _, key := range removableKeys(layer, wanted[0].Clone.Wanted()) {
		text, _ := layer.Text(key)
		if t.needed[key+"="+text] {
			continue
		}
		shorter := layer.Without(key)
		if slices.EqualFunc(t.resolve(shorter), wanted, model.SameVM) {
			layer = shorter
			t.spare[key+"="+text] = true
		} else if !dependsOnOtherKeys(key) {
			t.needed[key+"="+text] = true
		}
	}
	return layer
}

// withoutSpareValues takes out at once all that earlier VMs did without, which saves a trial for each value.
func (t *trimmer) withoutSpareValues(layer model.Layer, wanted []*model.VM) model.Layer {
	shorter := layer
	for _, key := range removableKeys(layer, wanted[0].Clone.Wanted()) {
		text, _ := layer.Text(key)
		if t.spare[key+"="+text] && !t.needed[key+"="+text] {
			shorter = shorter.Without(key)
		}
	}
	if slices.EqualFunc(t.resolve(shorter), wanted, model.SameVM) {
		return shorter
	}
	return layer
}

// dependsOnOtherKeys is true where one VM's answer says nothing about the next one's, as with disk.ssd on two buses.
func dependsOnOtherKeys(key string) bool {
	field, _ := model.Lookup(key)
	return strings.Contains(field.Default, " ") && !field.HostChoosesDefault()
}

func (t *trimmer) resolve(layer model.Layer) (vms []*model.VM) {
	for _, config := range t.configs {
		vms = append(vms, resolve(config, model.Layer{}, model.Entry{Layer: layer})...)
	}
	return vms
}

// removableKeys lists a layer's keys, and the cells of its lists of tables.
func removableKeys(layer model.Layer, isClone bool) (keys []string) {
	for _, s := range flatten(layer) {
		notInherited := slices.ContainsFunc(notFromSource, func(start string) bool { return strings.HasPrefix(s.Key, start) })
		if slices.Contains(alwaysWritten, s.Key) || isClone && !notInherited {
			continue
		}
		rows := layer.Rows(s.Key)
		if rows == 0 {
			keys = append(keys, s.Key)
		}
		for i, row := range s.Value.Items[:rows] {
			for _, cell := range leaves(s.Key+"["+strconv.Itoa(i)+"]", row) {
				keys = append(keys, cell.Key)
			}
		}
	}
	return keys
}
