package model

import (
	"fmt"
	"strings"
	"testing"

	"pvefleet/model/hostconfig"
	"pvefleet/model/textutil"
)

// readsBack fuzzes a parser: whatever it takes must pass check, and its spelling must give the same value.
func readsBack[T interface {
	comparable
	fmt.Stringer
}](f *testing.F, parse func(string) (T, error), check func(T) bool, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := parse(text)
		if err != nil {
			return
		}
		if again, err := parse(value.String()); err != nil || again != value || !check(value) {
			t.Errorf("%q gave %#v, spelled %s, which gives %#v, %v", text, value, value, again, err)
		}
	})
}

func FuzzSlot(f *testing.F) {
	readsBack(f, ParseSlot, func(slot Slot) bool { return slot.Index >= 0 && slot.Index < slot.Bus.Slots() }, "scsi",
		" VirtIO15", "ide4", "sata-1")
}

func FuzzVMIDs(f *testing.F) {
	readsBack(f, parseVMIDs, func(ids VMIDs) bool {
		return ids == VMIDs{} || firstVMID <= ids.First && ids.First <= ids.Last && ids.Last <= lastVMID
	}, "200", "200+", "200 - 299", "0", "-5")
}

func FuzzAddressing(f *testing.F) {
	readsBack(f, func(text string) (Addressing, error) {
		if strings.ContainsAny(text, ":uU") {
			return family(6).parseAddressing(text)
		}
		return family(4).parseAddressing(text)
	}, func(a Addressing) bool {
		return a.Mode != AddressRange || a.Prefix.Contains(a.Last) && !a.Last.Less(a.Prefix.Addr())
	}, "dhcp", "auto", "192.0.2.3/24", "192.0.2.5-9/24", "2001:db8::1-2001:db8::ff/64", "fe80::1%eth0/64")
}

func FuzzPlaceholders(f *testing.F) {
	for _, seed := range []string{"w-{host}-{n:02}", "{vars.a}{each}", "{{n}} ${n} {", `{"a": {n}}`} {
		f.Add(seed)
	}
	known := placeholderValues{host: "h", node: "o", each: "e", n: 7, vars: map[string]string{"a": "v"}}
	f.Fuzz(func(t *testing.T, text string) {
		names, _ := placeholders(text, expandKnown)
		free, freeErr := known.fill(text, expandKnown)
		if len(names) == 0 && (free != text || freeErr != nil) {
			t.Errorf("%q has no placeholder, yet became %q, %v", text, free, freeErr)
		}
		if strict, err := known.fill(text, expandAll); err == nil && (strict != free || strings.Contains(strict, "{")) {
			t.Errorf("%q became %q, and as free text %q", text, strict, free)
		}
	})
}

// FuzzSettings runs any two flags through every check, and back through a table.
func FuzzSettings(f *testing.F) {
	for _, field := range Fields() {
		f.Add(field.Key+"="+field.defaultText, "count=2")
		for _, cell := range field.Fields {
			f.Add(field.Key+"[1]."+cell.Key+"=1", "cloud_init.mode=native")
		}
	}
	config := &Config{
		Hosts: []Host{{Host: hostconfig.Host{Name: "a"}}, {Host: hostconfig.Host{Name: "b"}}}, DefaultHost: "a",
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		layer, faults := ParseSettings([]string{"name=web", first, second}, Position{})
		vm, problems := Draft(config, Single(config, layer), 0, func(string) ([]byte, error) { return []byte("x"), nil })
		vm.Explain()
		for _, problem := range problems {
			if problem.Key == "" || textutil.Printable(problem.Error()) != problem.Error() {
				t.Errorf("%q", problem)
			}
		}
		if _, again := NewLayer("", layer.Table()); len(faults) == 0 && len(again) > 0 {
			t.Errorf("saved, it no longer reads: %v", again)
		}
	})
}
