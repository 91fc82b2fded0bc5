package model

func deviceFields() []Field {
	audio := func(t *target) *Audio { return ensure(&t.Audio) }
	vga := func(t *target) *VGA { return ensure(&t.VGA) }
	watchdog := func(t *target) *Watchdog { return ensure(&t.Watchdog) }
	rng := func(t *target) *RNG { return ensure(&t.RNG) }
	return []Field{
		list("serial_devices", "Serial ports",
			"socket, or a /dev path, which needs root@pam. Cloud images expect one; [] is none.",
			withKeywords(matching(`/dev/[^,\s]+`, "socket or a path under /dev"), "socket"),
			func(t *target) *[]string { return &t.SerialDevices }).
			byDefault("socket").atMost(4).onChange(NeedsReboot),
		scalar("vga.type", "Display", "The display adapter. serial0 shows that port as the console.",
			oneOf("std", "cirrus", "vmware", "qxl", "qxl2", "qxl3", "qxl4", "virtio", "virtio-gl", "serial0", "serial1",
				"serial2", "serial3", "none"),
			func(t *target) *string { return &vga(t).Type }).
			describeDefault("std").shorthand().onChange(NeedsReboot),
		scalar("vga.memory", "Display memory", "In MiB.", integer(4, 512), func(t *target) *int { return &vga(t).Memory }).
			onChange(NeedsReboot),
		scalar("vga.clipboard", "Clipboard", "Share the clipboard with the VNC console.",
			oneOf("vnc"), func(t *target) *string { return &vga(t).Clipboard }).
			onChange(NeedsReboot),
		scalar("tablet", "Tablet pointer", "A pointer that follows the mouse in the graphical console.",
			boolean, func(t *target) *bool { return &t.Tablet }).
			byDefault("true").onChange(NeedsReboot).hotplug("usb"),
		scalar("keyboard_layout", "Keyboard", "The layout of the VNC console.",
			oneOf("da", "de", "de-ch", "en-gb", "en-us", "es", "fi", "fr", "fr-be", "fr-ca", "fr-ch", "hu", "is", "it", "ja",
				"lt", "mk", "nl", "no", "pl", "pt", "pt-br", "sl", "sv", "tr"),
			func(t *target) *string { return &t.KeyboardLayout }).
			describeDefault("the datacenter's").onChange(NeedsReboot),

		scalar("audio.enabled", "Audio", "A sound card.",
			boolean, func(t *target) *bool { return &audio(t).Enabled }).
			byDefault("true").describeDefault(enabledOnceSet).shorthand().onChange(NeedsReboot),
		scalar("audio.device", "Audio: device", "The card that the guest sees.",
			oneOf("intel-hda", "ich9-intel-hda", "AC97"), func(t *target) *string { return &audio(t).Device }).
			byDefault("intel-hda").onChange(NeedsReboot),
		scalar("audio.driver", "Audio: driver", "Where the sound goes.",
			oneOf("spice", "none"), func(t *target) *string { return &audio(t).Driver }).
			byDefault("spice").onChange(NeedsReboot),

		scalar("watchdog.enabled", "Watchdog", "A device that acts when the guest stops answering.",
			boolean, func(t *target) *bool { return &watchdog(t).Enabled }).
			byDefault("true").describeDefault(enabledOnceSet).shorthand().onChange(NeedsReboot),
		scalar("watchdog.model", "Watchdog: model", "The device that the guest sees.",
			oneOf("i6300esb", "ib700"), func(t *target) *string { return &watchdog(t).Model }).
			byDefault("i6300esb").onChange(NeedsReboot),
		scalar("watchdog.action", "Watchdog: action", "What happens when it fires.",
			oneOf("reset", "shutdown", "poweroff", "pause", "debug", "none"),
			func(t *target) *string { return &watchdog(t).Action }).
			describeDefault("reset").onChange(NeedsReboot),

		enableSwitch("rng.enabled", "Random numbers", "Feed the guest with the node's entropy.",
			func(t *target) **RNG { return &t.RNG }).
			shorthand().onChange(NeedsReboot),
		scalar("rng.source", "RNG: source", "The node's device to read.",
			oneOf("/dev/urandom", "/dev/random", "/dev/hwrng"), func(t *target) *string { return &rng(t).Source }).
			byDefault("/dev/urandom").onChange(NeedsReboot),
		optional("rng.max_bytes", "RNG: bytes", "The most bytes in each period; 0 is no limit.",
			anyCount, func(t *target) **int { return &rng(t).MaxBytes }).
			describeDefault("1024").onChange(NeedsReboot),
		scalar("rng.period", "RNG: period", "In milliseconds.", anyCount, func(t *target) *int { return &rng(t).Period }).
			describeDefault("1000").onChange(NeedsReboot),
	}
}

func passthroughFields() []Field {
	const pciAddress = `([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}(\.[0-9a-f])?`
	pci := func(t *target) *PCIDevice { return &t.HostPCI[t.row] }
	usb := func(t *target) *USBDevice { return &t.USB[t.row] }
	share := func(t *target) *VirtioFS { return &t.VirtioFS[t.row] }
	return []Field{
		tables("hostpci", "PCI devices", "The node's PCI devices to pass through. Each needs a mapping or an id.",
			16, func(t *target) *[]PCIDevice { return &t.HostPCI },
			scalar("mapping", "Mapping", "A PCI mapping of the datacenter.",
				mappingID, func(t *target) *string { return &pci(t).Mapping }).
				from(SourcePCIMappings).onChange(NeedsReboot),
			scalar("id", "PCI address", "Such as 0000:01:00.0; several are joined by a semicolon. Needs root@pam.",
				caseInsensitive(matching(pciAddress+`(;`+pciAddress+`)*`, "a PCI address such as 0000:01:00.0")),
				func(t *target) *string { return &pci(t).ID }).
				onChange(NeedsReboot),
			scalar("device", "Device", "hostpci0 to hostpci15.",
				deviceName("hostpci", 16), func(t *target) *string { return &pci(t).Device }).
				describeDefault("its place in the list").onChange(NeedsReboot),
			scalar("mdev", "Mediated device", "The type of a mediated device, such as a vGPU.",
				matching(`[A-Za-z0-9_-]+`, "a mediated device type"), func(t *target) *string { return &pci(t).MDev }).
				onChange(NeedsReboot),
			scalar("pcie", "PCI Express", "Attach it as PCI Express. Needs machine q35.",
				boolean, func(t *target) *bool { return &pci(t).PCIe }).
				describeDefault("false").onChange(NeedsReboot),
			scalar("rombar", "ROM visible", "Show the device's ROM to the guest.",
				boolean, func(t *target) *bool { return &pci(t).ROMBar }).
				byDefault("true").onChange(NeedsReboot),
			scalar("rom_file", "ROM file", "A file in the node's /usr/share/kvm. Needs root@pam.",
				matching(`[^,;=\x00-\x1f]+`, "a file name without commas"), func(t *target) *string { return &pci(t).ROMFile }).
				onChange(NeedsReboot),
			scalar("xvga", "Primary GPU", "Make it the guest's main display.",
				boolean, func(t *target) *bool { return &pci(t).XVGA }).
				describeDefault("false").onChange(NeedsReboot),
		).onChange(NeedsReboot),
		tables("usb", "USB devices", "The node's USB devices to pass through. Each needs a mapping or a host.",
			14, func(t *target) *[]USBDevice { return &t.USB },
			scalar("mapping", "Mapping", "A USB mapping of the datacenter.",
				mappingID, func(t *target) *string { return &usb(t).Mapping }).
				from(SourceUSBMappings).onChange(NeedsReboot).hotplug("usb"),
			scalar("host", "Device", "VENDOR:PRODUCT, a port such as 1-2.3, or spice. All but spice need root@pam.",
				caseInsensitive(matching(`(0x)?[0-9a-f]{4}:(0x)?[0-9a-f]{4}|\d+-\d+(\.\d+)*|spice`,
					"an id such as 046d:c52b, a port such as 1-2, or spice")),
				func(t *target) *string { return &usb(t).Host }).
				onChange(NeedsReboot).hotplug("usb"),
			scalar("usb3", "USB 3", "Attach it to a USB 3 controller.", boolean, func(t *target) *bool { return &usb(t).USB3 }).
				describeDefault("false").onChange(NeedsReboot).hotplug("usb"),
		).onChange(NeedsReboot).hotplug("usb"),
		tables("virtiofs", "Shared folders", "Mapped directories of the node, which the guest mounts itself.",
			10, func(t *target) *[]VirtioFS { return &t.VirtioFS },
			scalar("mapping", "Mapping", "A directory mapping of the datacenter.",
				mappingID, func(t *target) *string { return &share(t).Mapping }).
				from(SourceDirMappings).shorthand().onChange(NeedsReboot),
			scalar("cache", "Cache", "What the guest may cache.",
				oneOf("auto", "always", "metadata", "never"), func(t *target) *string { return &share(t).Cache }).
				describeDefault("auto").onChange(NeedsReboot),
			scalar("direct_io", "Direct I/O", "Honour the guest's O_DIRECT.", boolean,
				func(t *target) *bool { return &share(t).DirectIO }).
				describeDefault("false").onChange(NeedsReboot),
			scalar("expose_acl", "ACLs", "Pass POSIX ACLs through, and with them extended attributes.",
				boolean, func(t *target) *bool { return &share(t).ExposeACL }).
				describeDefault("false").onChange(NeedsReboot),
			scalar("expose_xattr", "Extended attributes", "Pass extended attributes through.",
				boolean, func(t *target) *bool { return &share(t).ExposeXattr }).
				describeDefault("false").onChange(NeedsReboot),
		).onChange(NeedsReboot),
	}
}
