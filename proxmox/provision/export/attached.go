package export

import (
	"cmp"
	"context"
	"fmt"

	"pvefleet/model"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/attach"
)

// readAttached asks the hosts for the firewall, the HA entry and the backup jobs of each VM.
func readAttached(ctx context.Context, exports []*vmExport) error {
	failures := parallel.Map(exports, func(e *vmExport) (err error) {
		if e.attached, err = attach.ReadCurrent(ctx, e.host, e.guest); err != nil {
			return fmt.Errorf("nothing was exported, since %s could not be read: %w", e.guest, err)
		}
		return nil
	})
	return cmp.Or(failures...)
}

func attachHosts(snapshot *inventory.Snapshot, lookups inventory.Lookups) map[string]*attach.Host {
	hosts := map[string]*attach.Host{}
	for _, h := range snapshot.Hosts {
		hosts[h.Name] = attach.NewHost(h, lookups[h.Name])
	}
	return hosts
}

// writeAttached writes the keys firewall, ha and backup_job.
func (e *vmExport) writeAttached() {
	now := e.attached
	e.gaps.add(inexpressible, now.Inexpressible...)
	for _, key := range now.Forbidden {
		e.gaps.add(forbidden, string(key))
	}
	for _, setting := range now.Settings() {
		e.set(setting.Key, setting.Text)
	}
	if now.Firewall != nil {
		e.exemptUnfilteredNICs()
	}
	if now.HA != nil {
		e.set("nodes", "") // the HA manager moves it
	}
}

// exemptUnfilteredNICs is needed because the key firewall covers every NIC that does not say otherwise.
func (e *vmExport) exemptUnfilteredNICs() {
	for _, nic := range e.guest.Facts.NICs {
		if key := nicKey(nic.Index) + ".firewall"; e.text(key) == "" {
			e.set(key, "false")
		}
	}
}

// declineAttached switches off what the defaults in config.toml would add to the VM.
func (e *vmExport) declineAttached(spec *model.VM) {
	var settings []string
	if spec.Firewall != nil && e.attached.Firewall == nil {
		settings = append(settings, "firewall.enabled=false")
	}
	if spec.HA != nil && e.attached.HA == nil {
		settings = append(settings, "ha.enabled=false")
	}
	if spec.BackupJob != "" && e.attached.BackupJob == "" {
		settings = append(settings, "backup_job=")
	}
	e.layer, _ = e.layer.WithSettings(settings, e.at) // each is a valid setting
}

// noteAttachedChanges compares the finished fleet with the hosts. It cannot be done earlier, because ha.apart holds
// between the copies of one spec, and only folding decides which VMs those are.
func noteAttachedChanges(ctx context.Context, settings *model.Config, fleet *model.Fleet, exports []*vmExport) error {
	desiredVMs, _ := model.Expand(settings, fleet, model.Options{}) // each VM was valid alone
	byName := map[string]*model.DesiredVM{}
	for _, desired := range desiredVMs {
		byName[desired.Name] = desired
	}
	failures := parallel.Map(exports, func(e *vmExport) error {
		desired := byName[e.guest.Name]
		if desired == nil {
			return nil
		}
		spec, problems := desired.Resolve(model.Location{Host: e.guest.Host, Node: e.guest.Node})
		if len(problems) > 0 {
			return problems
		}
		keys, err := e.attached.ChangedKeys(ctx, e.host, spec)
		e.gaps.add(differs, keys...)
		return err
	})
	return cmp.Or(failures...)
}
