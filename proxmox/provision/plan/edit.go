package plan

import (
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
)

// Edit is a change to VMs that exist, made without their fleet file. All that it does not name stays as it is.
type Edit struct {
	Selection inventory.Selection
	// Settings are KEY=VALUE. One for a row of a list, such as extra_disks[0].size, changes the row that the VM has.
	// They come on top of the request's overrides, in which a list is whole.
	Settings []string
	At       model.Position // of the settings

	// AddsKeys says that the SSH keys which it sets join those that the guests have, and replace none.
	AddsKeys   bool
	RebuildAll bool
}

// Part is a request for the VMs of one fleet, with the config to plan it with.
type Part struct {
	Config  *model.Config
	Request Request
}

// ForGuests turns a request with an Edit into one for each fleet that the selected guests belong to. Their specs
// write only what the markers tell of the first boots, and the changes.
func (r Request) ForGuests(config *model.Config, guests []*inventory.Guest) ([]Part, error) {
	if r.Edit.AddsKeys && len(r.Rebuild)+len(r.Replace) > 0 {
		return nil, model.UsageError("a new system has none of the VM's SSH keys to add to; replace its keys instead")
	}
	ofRows := sliceutil.Filter(r.Edit.Settings, func(setting string) bool { return listOf(setting) != "" })
	others := sliceutil.Filter(r.Edit.Settings, func(setting string) bool { return listOf(setting) == "" })
	var problems model.Problems
	r.Options.Overrides, problems = r.Options.Overrides.WithSettings(others, r.Edit.At)
	problems = append(problems, refuseIdentityKeys(r.Options.Overrides, r.Edit.At)...)
	config = WithFirstBootDefaults(config)

	changesNetwork := slices.ContainsFunc(ofRows, func(setting string) bool { return listOf(setting) == "extra_networks" })
	for _, field := range model.Fields() {
		_, set := r.Options.Overrides.Text(field.Key)
		changesNetwork = changesNetwork || set && diff.IsNetworkKey(field.Key)
	}

	type owner struct{ fleet, host string } // VMs without a fleet may share a name with those of other hosts
	var parts []Part
	indexes := map[owner]int{}
	for _, g := range guests {
		switch {
		case g.Err != nil:
			return nil, g.Err
		case !g.Ours():
			return nil, model.UsageError(g.String() + " is " + g.Owner() + "; adopt it first")
		case len(r.Only) > 0 && !slices.Contains(r.Only, g.Marker.Name):
			continue
		}
		of := owner{fleet: g.Marker.Fleet}
		if of.fleet == "" {
			of.host = g.Host
		}
		if _, seen := indexes[of]; !seen {
			indexes[of] = len(parts)
			part := Part{config, r}
			part.Request.Fleet = &model.Fleet{Name: of.fleet, Partial: true}
			part.Request.Only, part.Request.Rebuild, part.Request.Replace = nil, nil, nil
			parts = append(parts, part)
		}
		layer, found := layerOf(g)
		if changesNetwork { // an address and its gateway are checked together, so the one needs the other
			layer = withAddresses(layer, g)
		}
		layer, rowProblems := withRows(layer, g, ofRows, r.Edit.At)
		problems = slices.Concat(problems, found, rowProblems)
		parts[indexes[of]].add(g, layer, r)
	}
	return parts, problems.Sorted().Err()
}

func (p *Part) add(g *inventory.Guest, layer model.Layer, whole Request) {
	request, name := &p.Request, g.Marker.Name
	isRebuilt := whole.Edit.RebuildAll || slices.Contains(whole.Rebuild, name)
	isReplaced := slices.Contains(whole.Replace, name)
	if isRebuilt {
		request.Rebuild = append(request.Rebuild, name)
	}
	if isReplaced {
		request.Replace = append(request.Replace, name)
	}
	if isRebuilt || isReplaced {
		layer = withAgent(layer, g)
	}
	request.Fleet.Entries = append(request.Fleet.Entries, model.Entry{Layer: layer, At: positionOf(g)})
	request.Only = append(request.Only, name)
}

// refuseIdentityKeys names the way to do what an edit cannot.
func refuseIdentityKeys(changes model.Layer, at model.Position) (problems model.Problems) {
	for key, fix := range map[string]string{
		"name": "use `pvefleet rename`", "node": "use `pvefleet migrate`", "nodes": "use `pvefleet migrate`",
		"host": "a VM stays on its host", "hosts": "a VM stays on its host", "count": "use `pvefleet create`",
		"vm_id": "a VM keeps its id", "template": "write it in a fleet file, and apply that with --replace",
	} {
		if _, set := changes.Text(key); set {
			problems = append(problems, model.Problem{At: at, Key: key, Cause: "this cannot be set on a VM", Fix: fix})
		}
	}
	return problems
}

// listOf returns the list of tables whose row a setting changes or adds, or "".
func listOf(setting string) string {
	key, _, _ := strings.Cut(setting, "=")
	list, _, _ := strings.Cut(strings.TrimSpace(key), "[")
	if field, _ := model.Lookup(list); field.Type != model.TypeTables || strings.HasPrefix(list, "cloud_init.") {
		return ""
	}
	return list
}

// withRows applies settings to the lists that the VM has now.
func withRows(
	layer model.Layer, g *inventory.Guest, settings []string, at model.Position,
) (model.Layer, model.Problems) {
	if len(settings) == 0 {
		return layer, nil
	}
	current := CurrentLayer(g)
	if slices.ContainsFunc(settings, func(setting string) bool { return listOf(setting) == "extra_disks" }) {
		layer = withInheritedDisks(layer, g)
	}
	for _, setting := range settings {
		if list := listOf(setting); layer.Rows(list) == 0 {
			for row := range current.Rows(list) {
				layer = copyRow(layer, current, list, row, positionOf(g))
			}
		}
	}
	return layer.WithSettings(settings, at)
}

// isGiven reports whether the user gave a key with an Edit.
func isGiven(spec *model.VM, g *inventory.Guest, key string) bool {
	origin, written := spec.Origin(key)
	return written && (origin.Layer == model.OverridesLayer || listOf(key) != "" && origin.At.File != positionOf(g).File)
}

// keepGivenChanges drops the differences that only come from the config's defaults having changed.
func keepGivenChanges(difference *diff.Diff, g *inventory.Guest) {
	difference.Rebuild = sliceutil.Filter(difference.Rebuild, func(change diff.Change) bool {
		return isGiven(difference.Spec, g, change.Key)
	})
	difference.Notes = sliceutil.Filter(difference.Notes, func(note string) bool {
		return !slices.Contains(difference.InputNotes, note)
	})
}

// WithFirstBootDefaults returns a config whose defaults hold no hardware, which would count as written and change
// the VMs.
func WithFirstBootDefaults(config *model.Config) *model.Config {
	others := sliceutil.Filter(model.Fields(), func(field model.Field) bool {
		isDrive := slices.Contains([]string{"cloud_init.interface", "cloud_init.storage", "cloud_init.format"}, field.Key)
		isFirstBoot := strings.HasPrefix(field.Key, "cloud_init.") && !isDrive || field.Key == "vars"
		return !isFirstBoot && field.Key != "secrets" && field.Key != "image_storage"
	})
	filter := func(layer model.Layer) model.Layer {
		for i := 0; i < len(others) && !layer.Empty(); i++ {
			layer = layer.Without(others[i].Key)
		}
		return layer
	}
	reduced := *config
	reduced.Defaults = filter(config.Defaults)
	reduced.Hosts = sliceutil.Map(config.Hosts, func(h model.Host) model.Host {
		h.Defaults = filter(h.Defaults)
		return h
	})
	return &reduced
}
