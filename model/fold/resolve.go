package fold

import "pvefleet/model"

// resolve returns the VMs of one entry, with nil for one that is not valid.
// Problems between VMs, such as an `after` that names another entry, do not count.
func resolve(config *model.Config, defaults model.Layer, entry model.Entry) []*model.VM {
	fleet := &model.Fleet{Name: "trial", Defaults: defaults, Entries: []model.Entry{entry}}
	desiredVMs, _ := model.Expand(config, fleet, model.Options{})
	vms := make([]*model.VM, len(desiredVMs))
	for i, desired := range desiredVMs {
		vm, problems := desired.Resolve(model.Location{Host: desired.Hosts[0]})
		if !isInvalid(problems) {
			vms[i] = vm
		}
	}
	return vms
}

// isInvalid lets a VM lack a login, which each operator's config.toml may supply.
func isInvalid(problems model.Problems) bool {
	for _, problem := range problems {
		if problem.Kind != model.NoLogin {
			return true
		}
	}
	return false
}
