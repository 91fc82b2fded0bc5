package vmconfig

import (
	"maps"
	"slices"
	"strings"

	"pvefleet/proxmox"
)

// Need is what Proxmox asks of whoever sets one of our keys: to be root@pam, or a privilege.
type Need struct {
	Key       string
	Path      string // "" is the VM itself
	Privilege string
	Or        string // another privilege that does as well
	Root      bool
}

// engineKeys are our keys for the parameters that the engine sets by itself.
var engineKeys = []string{"description", "protection", "tags", "template"}

// Needs is what setting the parameters takes, drives and those named in "delete" included, storages
// and bridges aside. It is sorted by parameter.
func Needs(params proxmox.Params) []Need { return NeedsToChange(params, nil) }

// NeedsToChange is Needs for a VM that exists: to change or delete a device also takes what making it took.
func NeedsToChange(params proxmox.Params, config proxmox.Config) []Need {
	var needs []Need
	for _, name := range append(slices.Sorted(maps.Keys(params)), proxmox.SplitList(params["delete"])...) {
		value, set := params[name]
		found := needsOf(name, value, true)
		if old := config[name]; old != "" {
			if !set {
				found = nil
			}
			found = append(found, needsOf(name, old, false)...)
			if name == "cpu" && cpuType(old) == cpuType(value) {
				found = slices.DeleteFunc(found, func(need Need) bool { return need.Path != "" })
			}
		}
		for _, need := range found {
			if !slices.Contains(needs, need) {
				needs = append(needs, need)
			}
		}
	}
	return needs
}

func cpuType(value string) string { return proxmox.ParseProperties(value, "cputype").Get("cputype") }

// needsOf is what one value takes. For one on its way out, only a device's own needs are checked.
func needsOf(name, value string, incoming bool) []Need {
	if slices.Contains(engineKeys, name) {
		return []Need{{Key: name, Privilege: configOptions}}
	}
	at, known := placeOfAny(name, value)
	if !known {
		return nil
	}
	if at.takesAnyNumber() {
		at.key = at.name // which row it is cannot be told from the parameter
	}
	needs := []Need{{Privilege: at.privilege, Root: at.privilege == rootOnly}}
	if at.privilege == configCloudInit {
		needs[0].Or = configNetwork
	}
	if at.need != (Need{}) {
		needs = append(needs, at.need)
	}
	key := at.key
	if key == "" {
		key = at.options[0].key
	}
	for i := range needs {
		needs[i].Key = key
	}
	if !incoming && (!at.device || at.parameter == cdrom) {
		return needs
	}
	properties := at.parse(value)
	if at.parameter == drive && strings.HasPrefix(properties.Get("file"), "/") {
		needs = append(needs, Need{Key: "extra_disks", Root: true})
	}
	for _, o := range at.options {
		if held := o.read(properties); held != "" && o.need != nil {
			for _, need := range o.need(held) {
				need.Key = at.keyOf(o)
				needs = append(needs, need)
			}
		}
	}
	return needs
}

func placeOfAny(name, value string) (place, bool) {
	d, isDrive := readDrive(name, value)
	switch {
	case !isDrive:
		return find(slices.Concat(settings, stateDrives, firstBoot), name)
	case d.CloudInit:
		return cloudInitDrive.named(name), true
	case d.CDROM:
		return cdrom.named(name), true
	}
	return drive.named(name), true
}

// rootUnless is for a value that names a device or a file of the node, unless it is the harmless one.
func rootUnless(harmless string) func(string) []Need {
	return func(value string) []Need {
		if strings.EqualFold(value, harmless) {
			return nil
		}
		return []Need{{Root: true}}
	}
}

func mapping(kind string) func(string) []Need {
	return func(id string) []Need { return []Need{{Path: "/mapping/" + kind + "/" + id, Privilege: "Mapping.Use"}} }
}

func customCPU(cpuType string) []Need {
	if name, custom := strings.CutPrefix(cpuType, "custom-"); custom {
		return mapping("cpu")(name)
	}
	return nil
}

func hardwareRNG(source string) []Need {
	if source == "/dev/hwrng" {
		return []Need{{Path: "/mapping/hwrng", Privilege: "Mapping.Use"}}
	}
	return nil
}

func physicalDrive(file string) []Need {
	switch {
	case file == "cdrom":
		return []Need{{Path: "/", Privilege: "Sys.Console"}}
	case strings.HasPrefix(file, "/"):
		return []Need{{Root: true}}
	}
	return nil
}
