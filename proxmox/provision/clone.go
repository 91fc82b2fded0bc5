package provision

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/vmconfig"
)

func (b *build) clone(ctx context.Context, j *job, source proxmox.Ref) error {
	vm := b.vm
	full := vm.Clone.Wanted() && vm.Clone.Full
	params := proxmox.Params{"full": bit(full)}
	if full && vm.Clone.Storage != "" {
		params["storage"] = vm.Clone.Storage
		if vm.Disk.Format != "" {
			params["format"] = vm.Disk.Format
		}
	}
	if source.Node != vm.Node {
		params["target"] = vm.Node
	}
	room := j.lane().copies
	if !full { // a moment's work, all of it under the source's lock
		room = j.run.turn(turn{"clone", b.site.cluster, source.VMID})
	}
	return room.pass(ctx, func() error {
		j.begin(StepClone, "")
		return b.claim(ctx, j, claim{
			timeout: vm.Timeouts.Clone, source: source, retries: vm.Clone.Retries,
			send: func(ctx context.Context, ref proxmox.Ref) (proxmox.UPID, error) {
				maps.Copy(params, b.identity(ref.VMID))
				params["newid"] = strconv.Itoa(ref.VMID)
				return b.site.client.Clone(ctx, source, params)
			},
		})
	})
}

// dress turns a fresh copy into the VM of the spec, with first-boot data of its own.
// It can be done again until the VM first starts.
func (n *newborn) dress(ctx context.Context, j *job, volumes map[string]string) error {
	g, err := n.shed(ctx, j)
	if err != nil {
		return err
	}
	vm := ownCopy(n.vm)
	inheritMACs(vm, g)
	n.vm = vm
	j.outcome.MACs = nil
	for _, nic := range nics(vm) {
		j.outcome.MACs = append(j.outcome.MACs, nic.MAC)
	}
	if g.mark.Seed != "" {
		vm.CloudInit.Slot, _ = model.ParseSlot(g.mark.Seed)
	} else if err := placeFirstBootDrive(vm, g); err != nil {
		return err
	}
	slot := vm.CloudInit.Slot.String()
	firstBoot := proxmox.Params{}
	if vm.CloudInit.Mode == model.ModeNative {
		if firstBoot, err = vmconfig.FirstBoot(vm); err != nil {
			return err
		}
		firstBoot[slot] = vmconfig.StateDrives(vm)[slot]
	} else if hasSeed(vm) {
		seed, err := n.uploadSeed(ctx, j)
		if err != nil {
			return err
		}
		firstBoot[slot] = seedDrive(vm, seed)
	}
	d, err := j.configure(ctx, n.site, vm, g, volumes, func(g *guest, params proxmox.Params) {
		if g.config[slot] == "" {
			maps.Copy(params, firstBoot)
		}
		addEssentials(vm, g, params)
	})
	n.grow = d.grow
	return err
}

// ownCopy can have its NICs and disks changed while screens read the plan's spec.
func ownCopy(spec *model.VM) *model.VM {
	vm := *spec
	vm.ExtraDisks, vm.ExtraNetworks = slices.Clone(vm.ExtraDisks), slices.Clone(vm.ExtraNetworks)
	vm.BootOrder = slices.Clone(vm.BootOrder)
	return &vm
}

// shed removes what a copy must not keep of its source: first-boot data, addresses and protection.
func (n *newborn) shed(ctx context.Context, j *job) (g *guest, err error) {
	for range 2 { // protection has to go before a disk can
		err = j.write(ctx, write{site: n.site, ref: j.ref(), send: func(ctx context.Context) (proxmox.UPID, error) {
			if g, err = n.site.reread(ctx, j.ref(), n.instance); err != nil {
				return "", err
			}
			params := proxmox.Params{"protection": "0", "digest": g.config["digest"]}
			if !g.facts.Protected {
				if params = sheddingParameters(n.vm, g); params == nil {
					return "", nil
				}
			}
			g = nil
			return "", n.site.client.SetConfig(ctx, j.ref(), params)
		}})
		if err != nil || g != nil {
			return g, err
		}
	}
	return n.site.reread(ctx, j.ref(), n.instance)
}

// sheddingParameters also takes the inherited slots out of the marker: from then on they may hold data.
func sheddingParameters(vm *model.VM, g *guest) proxmox.Params {
	ownLogin := len(vm.CloudInit.SSHKeys) > 0 || vm.CloudInit.Password != ""
	var keys []string
	for key := range g.config {
		drive, _ := g.drive(key)
		if key == g.mark.Seed || drive.CloudInit || slices.Contains(g.mark.Inherited, key) ||
			key == "cicustom" || strings.HasPrefix(key, "ipconfig") || ownLogin && (key == "cipassword" || key == "sshkeys") {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 && g.tagged() && g.mark.Inherited == nil {
		return nil
	}
	g.mark.Inherited = nil
	params := markParameters(g, g.mark, g.text)
	params["tags"] = tagsParameter(g.facts.Tags)
	if len(keys) > 0 {
		params["delete"], params["force"] = strings.Join(keys, ","), "1"
	}
	return params
}

// addEssentials gives a copy the few defaults without which its first boot would not work.
func addEssentials(vm *model.VM, g *guest, params proxmox.Params) {
	defaults, _ := vmconfig.Settings(vm) // the plan checked it
	usesSCSI := false
	for _, drive := range g.facts.Drives {
		usesSCSI = usesSCSI || drive.Slot.Bus == model.SCSI
	}
	for key, needed := range map[string]bool{
		"agent":  vm.Agent.Enabled && !g.facts.Agent,
		"net0":   g.config["net0"] == "",
		"scsihw": g.config["scsihw"] == "" && !usesSCSI,
	} {
		if needed && params[key] == "" && defaults[key] != "" {
			params[key] = defaults[key]
		}
	}
}
