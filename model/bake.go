package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/model/textutil"
	"pvefleet/model/units"
)

// Bake has a VM's packages installed once, in a cached base that the VM is cloned from.
type Bake struct {
	Enabled bool
	RunCmd  []string      // run in the base, after its packages are installed
	MaxAge  time.Duration // of a base that a new system may be made from
}

func bakeFields() []Field {
	commands := func(t *target) *[]string { return &t.Bake.RunCmd }
	fields := inTable("bake", []Field{
		scalar("enabled", "Bake", "Install packages and upgrades once, in a cached base, and clone VMs from that.",
			boolean, func(t *target) *bool { return &t.Bake.Enabled }).
			describeDefault("false; true with bake.runcmd").shorthand().onChange(NoteOnly),
		list("runcmd", "Bake: commands", "Shell commands, run once as root in the base, after its packages.",
			verbatimText, commands).
			asList(commands, splitLines).appending().multiline().onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return quotedList(vm.Bake.RunCmd...) }).freeText(),
		scalar("max_age", "Bake: lifetime", "An older base is baked again for the next new VM. VMs that exist stay.",
			age, func(t *target) *time.Duration { return &t.Bake.MaxAge }).
			byDefault("7d").onChange(NoteOnly),
	})
	for i := range fields {
		fields[i] = fields[i].onlyIn(ModeBuiltin)
	}
	return fields
}

// age is a duration that may also be given in days. A bare number is refused, since nobody means seconds by it.
var age = kind[time.Duration]{typ: TypeDuration, parse: func(text string) (time.Duration, string, error) {
	const mostDays = 3650
	clean := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	for _, unit := range []string{"days", "day", "d"} {
		number, isDays := strings.CutSuffix(clean, unit)
		if days, err := strconv.Atoi(number); isDays && err == nil && days > 0 && days <= mostDays {
			return time.Duration(days) * units.Day, strconv.Itoa(days) + "d", nil
		}
	}
	value, spelling, err := duration.parse(text)
	if _, notNumber := strconv.ParseFloat(clean, 64); err != nil || notNumber == nil {
		return 0, "", fmt.Errorf(`%s is not an age such as "7d" or "12h", of up to %d days`, textutil.Quote(text), mostDays)
	}
	return value, spelling, nil
}}

func (r *resolver) resolveBake() {
	vm, bake := r.vm, &r.vm.Bake
	if vm.CloudInit.Mode != ModeBuiltin { // its keys have been dropped or refused
		return
	}
	if r.given("bake.enabled") == nil {
		bake.Enabled = len(bake.RunCmd) > 0
	}
	ruleOut := func(cause, fix string, ruledOutBy ...string) {
		r.ruleOut("bake.enabled", cause, fix, ruledOutBy...)
		r.ruleOut("bake.runcmd", cause, fix, ruledOutBy...)
		bake.Enabled, bake.RunCmd = false, nil
	}
	switch {
	case !bake.Enabled:
		ruleOut("bake is off", "remove it, or set bake.enabled = true", "bake.enabled")
	case vm.Clone.Wanted():
		ruleOut("only an image can be baked, and this VM is a clone", "remove it, or write an image",
			"clone.vm_id", "clone.name")
	case vm.Image.IsEmptyDisk():
		ruleOut("the VM has no image to bake", "remove it, or write an image", "image")
	case IsWindows(vm.OSType):
		ruleOut("only a Linux guest with cloud-init can be baked", "remove it", "os_type")
	}
}

// WouldGainFromBake reports whether the VM installs more than the guest agent at its first boot, could have that
// baked, and has a spec that says nothing of baking.
func (vm *VM) WouldGainFromBake() bool {
	guest := &vm.CloudInit
	canBake := guest.Mode == ModeBuiltin && !vm.Clone.Wanted() && !vm.Image.IsEmptyDisk() && !vm.Template
	installs := len(guest.Packages) > 0 ||
		slices.Contains([]bool{guest.Upgrade, guest.Firewall, guest.Chrony, guest.Docker}, true)
	return canBake && installs && !vm.Bake.Enabled && !vm.Written("bake.enabled")
}
