package provision

import (
	"context"

	"pvefleet/proxmox"
)

// growAttached grows the disks of a finished VM. It returns those that are attached only at the
// next start, which Proxmox cannot resize until then.
func (j *job) growAttached(ctx context.Context, s *site, instance string, grow []growth) (waiting []growth, err error) {
	for _, disk := range grow {
		switch err = j.resize(ctx, s, []growth{disk}); {
		case says(err, "disk '"+disk.slot+"' does not exist"):
			waiting, err = append(waiting, disk), nil
		case err == nil || says(err, "shrinking disks"):
			err = j.refreshSize(ctx, s, instance, disk)
		}
		if err != nil {
			return nil, err
		}
	}
	return waiting, nil
}

// refreshSize makes Proxmox measure a disk again. A resize misses a drive's pending options, whose old size
// would stay in the config for good.
func (j *job) refreshSize(ctx context.Context, s *site, instance string, disk growth) error {
	return j.write(ctx, write{site: s, ref: j.ref(), send: func(ctx context.Context) (proxmox.UPID, error) {
		g, err := s.reread(ctx, j.ref(), instance)
		if err != nil {
			return "", err
		}
		if drive, _ := g.drive(disk.slot); drive.Size >= disk.size {
			return "", nil
		}
		line := proxmox.ParseProperties(g.config[disk.slot], "file")
		line.Delete("size")
		return "", s.client.SetConfig(ctx, g.Ref, proxmox.Params{disk.slot: line.String(), "digest": g.config["digest"]})
	}})
}
