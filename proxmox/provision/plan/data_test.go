package plan

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

// walk visits every value that can be reached from v, unexported ones too. It leaves out what is private to a spec
// and never changes: the field table, and the setter that each parsed value has from it.
func walk(path string, v reflect.Value, seen map[uintptr]bool, visit func(path string, v reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() || seen[v.Pointer()] || v.Type() == reflect.TypeFor[*model.Field]() {
			return
		}
		seen[v.Pointer()] = true
		walk(path, v.Elem(), seen, visit)
		delete(seen, v.Pointer())
	case reflect.Func:
		if v.Type().String() != "model.setter" {
			visit(path, v)
		}
	case reflect.Interface:
		if !v.IsNil() {
			walk(path, v.Elem(), seen, visit)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			walk(path+"."+v.Type().Field(i).Name, v.Field(i), seen, visit)
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			walk(fmt.Sprintf("%s[%d]", path, i), v.Index(i), seen, visit)
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			walk(fmt.Sprintf("%s[%v]", path, key), value, seen, visit)
		}
	default:
		visit(path, v)
	}
}

// contents is every value in something, by its path.
func contents(of any) map[string]string {
	values := map[string]string{}
	walk("", reflect.ValueOf(of), map[uintptr]bool{}, func(path string, v reflect.Value) { values[path] = fmt.Sprint(v) })
	return values
}

func wantUnchanged(t *testing.T, what string, before, after map[string]string) {
	for _, values := range []map[string]string{before, after} {
		for path := range values {
			if before[path] != after[path] {
				t.Errorf("planning changed %s%s from %q to %q", what, path, before[path], after[path])
				return
			}
		}
	}
}

// busyFleet is a request that has every kind of work that a fleet's plan can have.
func busyFleet(t *testing.T) (*fixture, *Fleet) {
	f, file := newFormat1Fixture(t)
	file = f.replace(file, "count = 2", "count = 3")
	file = f.replace(file, `serial = "data" }`, `serial = "data" }, { size = "3G" }`)
	file = f.replace(file, `name = "f1-native"`, `name = "new-native"`)
	file += "[[vm]]\nname = \"new-clone\"\nclone.name = \"f1-template\"\n[[vm]]\nname = \"new-linked\"\nlinked_clone = true\n"
	file = f.replace(file, "203.0.113.70", "203.0.113.71")
	for _, vm := range f.VMs {
		if vm.Config["name"] == "f1-clone" {
			vm.Config["description"] = f.replace(vm.Config["description"], `,"done":true`, "")
		}
	}
	return f, f.expand(file, Request{Prune: true, Replace: []string{"f1-custom"}})
}

func TestPlanningChangesNeitherTheSnapshotNorTheFleet(t *testing.T) {
	f, fleet := busyFleet(t)
	snapshot := f.Snapshot()
	snapshotBefore, fleetBefore, hostBefore := contents(snapshot), contents(fleet), contents(f.Source)
	p, err := fleet.Plan(t.Context(), snapshot, f.Lookups())
	f.check(err)
	wantUnchanged(t, "the snapshot", snapshotBefore, contents(snapshot))
	wantUnchanged(t, "the fleet", fleetBefore, contents(fleet))
	wantUnchanged(t, "what the lookups read", hostBefore, contents(f.Source))
	for _, op := range []Operation{&CreateOp{}, &UpdateOp{}, &FinishOp{}, &RebuildOp{}, &DestroyOp{}} {
		if !slices.ContainsFunc(p.Items, func(item Item) bool { return item.Acts() && reflect.TypeOf(item.Op) == reflect.TypeOf(op) }) {
			t.Errorf("the plan has no %T, so that is not tested:\n%s", op, planText(p))
		}
	}
}

func TestChecksOnlyRead(t *testing.T) {
	f, fleet := busyFleet(t)
	p, err := fleet.Plan(t.Context(), f.Snapshot(), f.Lookups())
	f.check(err)
	h := hostsByName(p.Inventory, f.Lookups())["lab"]
	before := contents(p)
	for _, item := range p.Items {
		c := checker{newTarget(h, f.Node, item.Name), item.Spec, item.VMID}
		switch op := item.Op.(type) {
		case *CreateOp:
			if op.Source == nil {
				c.checkCreate(t.Context(), op, nil)
			} else {
				c.checkCreate(t.Context(), op, guestOf(h.Guests, op.Source.Ref))
			}
		case *UpdateOp:
			c.checkUpdate(t.Context(), guestOf(h.Guests, op.VM.Ref), op)
		case *FinishOp:
			c.checkFinish(t.Context(), guestOf(h.Guests, op.VM.Ref), op)
		}
	}
	wantUnchanged(t, "the plan", before, contents(p))
}

func guestOf(guests []*inventory.Guest, ref proxmox.Ref) *inventory.Guest {
	guest, _ := sliceutil.Find(guests, func(g *inventory.Guest) bool { return g.Ref == ref })
	return guest
}

func TestAPlanIsPlainData(t *testing.T) {
	f, fleet := busyFleet(t)
	p, err := fleet.Plan(t.Context(), f.Snapshot(), f.Lookups())
	f.check(err)
	plans := []*Plan{p, f.planDestroy()}
	selection, selected := f.selectAll()
	for _, request := range []ActionRequest{{Action: Start}, {Action: Snapshot, Snapshot: "first"}} {
		plans = append(plans, ForAction(t.Context(), request, selection, selected, f.Lookups()))
	}
	var found []string
	walk("", reflect.ValueOf(plans), map[uintptr]bool{}, func(path string, v reflect.Value) {
		if v.Kind() == reflect.Func || v.Kind() == reflect.Chan {
			found = append(found, path)
		}
	})
	if len(found) > 0 {
		t.Errorf("a plan holds a function or a channel at:\n%s", strings.Join(found[:min(len(found), 10)], "\n"))
	}
}
