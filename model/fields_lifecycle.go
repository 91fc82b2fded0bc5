package model

import (
	"time"

	"pvefleet/model/catalogue"
)

func addPlaybook(t *target, written string) error {
	if _, err := t.readText(written); err != nil {
		return err
	}
	path, err := catalogue.AbsolutePath(written, t.dir)
	t.Playbooks = append(t.Playbooks, path)
	return err
}

func lifecycleFields() []Field {
	startup := func(t *target) *Startup { return ensure(&t.Startup) }
	return []Field{
		scalar("started", "Started", "Start it once it is made. False skips every wait.",
			boolean, func(t *target) *bool { return &t.Started }).
			byDefault("true").onChange(InPlace),
		scalar("on_boot", "Start with the node", "Start it whenever the node boots.",
			boolean, func(t *target) *bool { return &t.OnBoot }).
			byDefault("true").onChange(InPlace),
		optional("startup.order", "Start order", "Its turn when the node boots, lowest first. Needs Sys.Modify.",
			anyCount, func(t *target) **int { return &startup(t).Order }).
			onChange(InPlace),
		optional("startup.up_delay", "Start delay", "Seconds before the next VM starts.",
			anyCount, func(t *target) **int { return &startup(t).UpDelay }).
			onChange(InPlace),
		optional("startup.down_delay", "Shutdown delay", "Seconds that the node waits for it to shut down.",
			anyCount, func(t *target) **int { return &startup(t).DownDelay }).
			onChange(InPlace),
		scalar("protection", "Protection", "Refuse to delete the VM or its disks.",
			boolean, func(t *target) *bool { return &t.Protection }).
			describeDefault("false").onChange(InPlace),
		scalar("backup_job", "Backup job", "The id of a backup job of the datacenter, which the VM joins. Needs Sys.Modify.",
			matching(`[A-Za-z0-9][A-Za-z0-9_:-]{0,49}`, "the id of a backup job"),
			func(t *target) *string { return &t.BackupJob }).
			mayBeEmpty().onChange(InPlace),
		scalar("template", "Template", "Make it a template, which is never started.",
			boolean, func(t *target) *bool { return &t.Template }).
			describeDefault("false").onChange(NeedsRebuild),
		scalar("reboot_after_create", "Reboot after creation", "Reboot once its first boot has ended.",
			boolean, func(t *target) *bool { return &t.RebootAfterCreate }).
			describeDefault("false").onChange(NoteOnly),
		scalar("reboot_after_update", "Reboot after an update", "Reboot when a change needs it, one VM of a spec at a time.",
			boolean, func(t *target) *bool { return &t.RebootAfterUpdate }).
			describeDefault("false").onChange(NoteOnly),
		scalarFunc("playbooks", "Playbooks", "Ansible playbooks to run from this machine once the VM answers on SSH.",
			singleLine, addPlaybook).
			asList(func(t *target) *[]string { return &t.Playbooks }, splitLines).multiline().onChange(NoteOnly),
		scalar("on_destroy.stop", "Destroy: cut the power", "False shuts the guest down first.",
			boolean, func(t *target) *bool { return &t.OnDestroy.Stop }).
			byDefault("true").onChange(InPlace),
		scalar("on_destroy.purge", "Destroy: purge", "Also drop it from backup jobs, replication and HA.",
			boolean, func(t *target) *bool { return &t.OnDestroy.Purge }).
			byDefault("true").onChange(InPlace),
		scalar("on_destroy.unreferenced_disks", "Destroy: stray disks",
			"Also delete every volume that bears its VMID. Dangerous on a storage that unrelated hosts share.",
			boolean, func(t *target) *bool { return &t.OnDestroy.UnreferencedDisks }).
			describeDefault("false").onChange(InPlace),
	}
}

func timeoutFields() []Field {
	timeout := func(key, task, builtin string, effect Effect, at func(*Timeouts) *time.Duration) Field {
		return scalar("timeouts."+key, "Timeout: "+key, "How long to wait for "+task+".",
			duration, func(t *target) *time.Duration { return at(&t.Timeouts) }).
			byDefault(builtin).onChange(effect)
	}
	return []Field{
		timeout("create", "the VM to be made, with the copy of its image", "30m", NoteOnly,
			func(t *Timeouts) *time.Duration { return &t.Create }),
		timeout("clone", "a clone", "30m", NoteOnly, func(t *Timeouts) *time.Duration { return &t.Clone }),
		timeout("start", "QEMU to run", "30m", NoteOnly, func(t *Timeouts) *time.Duration { return &t.Start }),
		timeout("shutdown", "a clean shutdown (before a rebuild or a new seed, 3m unless this is set)", "30m", InPlace,
			func(t *Timeouts) *time.Duration { return &t.Shutdown }),
		timeout("stop", "the power to be cut", "5m", InPlace, func(t *Timeouts) *time.Duration { return &t.Stop }),
		timeout("reboot", "a reboot", "30m", NoteOnly, func(t *Timeouts) *time.Duration { return &t.Reboot }),
		timeout("migrate", "a migration", "30m", InPlace, func(t *Timeouts) *time.Duration { return &t.Migrate }),
	}
}
