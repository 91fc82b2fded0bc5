package model

import (
	"fmt"
	"strings"
	"testing"
	"unicode"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]string{
		"40G": "40G 40G", "512m": "512M 512M", "1.5T": "1.5T 1.5T", "8 GiB": "8G 8G", "8gb": "8G 8G", "8Gi": "8G 8G", "99": "99G 99G",
		"1000": "1000G 1000G", ".5": "512M 512M", "1100M": "1100M 1.1G", "1048575K": "1048575K 1G", "0": "0 0", "100B": "100B 100B",
	} {
		if size, err := ParseSize(text, GiB); err != nil || size.String()+" "+size.Rounded() != want {
			t.Errorf("%q: got %s %s, %v; want %s", text, size, size.Rounded(), err, want)
		}
	}
	for _, text := range []string{"", "G", "-1G", "1,5G", "1e3", "8 G B", "5000T", "9999999999999999999", "NaN"} {
		if size, err := ParseSize(text, GiB); err == nil {
			t.Errorf("%q gave %s", text, size)
		}
	}
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 日本": "plain é 日本", "a\r\nb\tc": "a b c", "\x1b[2J\x1b[31mred": "red", "\x1b]0;title\x07x": "x", "\x1b]8;;u\x1b\\x": "x",
		"a\u202eb\u2066": "ab", "\u009b1mx\x00\x7f": "x", "a\x9b": "a\uFFFD", "cut\x1b": "cut",
	} {
		if got := Printable(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestNearest(t *testing.T) {
	for word, want := range map[string]string{"croes": "cores", "MEMORY": "memory", "memroy": "memory", "cp": "cpu", "x": "", "network": ""} {
		if got := Nearest(word, []string{"cpu", "cores", "memory"}); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}

func TestMatch(t *testing.T) {
	for glob, want := range map[string]bool{"pve*": true, "pve?": true, "pve[0-9]": true, "pve1": true, "pve": false, "[": false, "": false} {
		if Match(glob, "pve1") != want {
			t.Errorf("%q: want %v", glob, want)
		}
	}
}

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

func FuzzSize(f *testing.F) {
	readsBack(f, func(text string) (Size, error) { return ParseSize(text, GiB) },
		func(size Size) bool { return size >= 0 && size <= maxSize }, "40G", "1.5 TiB", ".001k", "4096T", "7b")
}

func FuzzSlot(f *testing.F) {
	readsBack(f, ParseSlot, func(slot Slot) bool { return slot.Index >= 0 && slot.Index < slot.Bus.Slots() }, "scsi", " VirtIO15", "ide4", "sata-1")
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
	known := values{host: "h", node: "o", each: "e", n: 7, vars: map[string]string{"a": "v"}}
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

func FuzzPrintable(f *testing.F) {
	f.Add("\x1b[31m\x1b]0;x\x07\u202e\n\xff")
	f.Fuzz(func(t *testing.T, text string) {
		if got := Printable(text); strings.ContainsFunc(got, unicode.IsControl) || Printable(got) != got {
			t.Errorf("%q gave %q", text, got)
		}
	})
}

// FuzzSettings runs any two flags through every check, and back through a table.
func FuzzSettings(f *testing.F) {
	for _, field := range Fields() {
		f.Add(field.Key+"="+field.builtin, "count=2")
		for _, cell := range field.Fields {
			f.Add(field.Key+"[1]."+cell.Key+"=1", "cloud_init.mode=native")
		}
	}
	config := &Config{Hosts: []Host{{Name: "a"}, {Name: "b"}}, DefaultHost: "a"}
	f.Fuzz(func(t *testing.T, first, second string) {
		layer, faults := ParseSettings([]string{"name=web", first, second}, Position{})
		vm, problems := Draft(config, Single(config, layer), 0, func(string) ([]byte, error) { return []byte("x"), nil })
		vm.Explain()
		for _, problem := range problems {
			if problem.Key == "" || Printable(problem.Error()) != problem.Error() {
				t.Errorf("%q", problem)
			}
		}
		if _, again := NewLayer("", layer.Table()); len(faults) == 0 && len(again) > 0 {
			t.Errorf("saved, it no longer reads: %v", again)
		}
	})
}
