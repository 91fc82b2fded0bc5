package model

import "pvefleet/model/units"

var cpuType = withKeywords(matching(`[A-Za-z0-9][A-Za-z0-9._-]*`, "a CPU type such as host or x86-64-v3"),
	"host", "max", "kvm64", "qemu64", "x86-64-v2", "x86-64-v2-AES", "x86-64-v3", "x86-64-v4")

func cpuFields() []Field {
	return []Field{
		scalar("cpu.cores", "Cores", "Cores on each socket.",
			integer(1, 1024), func(t *target) *int { return &t.CPU.Cores }).
			byDefault("2").shorthand().onChange(NeedsReboot),
		scalar("cpu.type", "CPU type",
			"The model that the guest sees. host is fastest, but ties live migration to like CPUs.",
			cpuType, func(t *target) *string { return &t.CPU.Type }).
			from(SourceCPUTypes).describeDefault("x86-64-v2-AES, or what the image needs").onChange(NeedsReboot),
		scalar("cpu.sockets", "Sockets", "The number of CPU sockets.",
			integer(1, 64), func(t *target) *int { return &t.CPU.Sockets }).
			byDefault("1").onChange(NeedsReboot),
		scalar("cpu.vcpus", "vCPUs online", "How many are online at boot; the rest can be hot-plugged.",
			anyCount, func(t *target) *int { return &t.CPU.VCPUs }).
			describeDefault("all").onChange(NeedsReboot).hotplug("cpu"),
		scalar("cpu.limit", "CPU limit", "The most CPU time that it may use, in cores; 0 is no limit.",
			number(0, 128), func(t *target) *float64 { return &t.CPU.Limit }).
			onChange(InPlace),
		scalar("cpu.units", "CPU weight", "Its share of a busy node, against other VMs' weights.",
			integer(1, 262144), func(t *target) *int { return &t.CPU.Units }).
			describeDefault("100").onChange(InPlace),
		scalar("cpu.numa", "NUMA", "Show the guest a NUMA layout. Huge pages and memory hotplug need it.",
			boolean, func(t *target) *bool { return &t.CPU.NUMA }).
			describeDefault("false").onChange(NeedsReboot),
		list("cpu.flags", "CPU flags", "Features to add or remove, such as +aes or -pcid.",
			caseInsensitive(matching(`[+-][a-z0-9][a-z0-9._-]*`, "a flag with its sign, such as +aes or -pcid")),
			func(t *target) *[]string { return &t.CPU.Flags }).
			onChange(NeedsReboot),
		scalar("cpu.arch", "Architecture", "The processor to emulate. Needs root@pam.",
			oneOf("x86_64", "aarch64"), func(t *target) *string { return &t.CPU.Arch }).
			describeDefault("the node's").onChange(NeedsReboot),
		scalar("cpu.affinity", "CPU affinity", `The node's cores that it may run on, such as "0-3,8". Needs root@pam.`,
			numberSpans(",", 0, 8191), func(t *target) *string { return &t.CPU.Affinity }).
			onChange(NeedsReboot),
	}
}

func memoryFields() []Field {
	node := func(t *target) *NUMANode { return &t.NUMA[t.row] }
	return []Field{
		scalar("memory.size", "Memory", `Such as "8G". A bare number is MiB.`,
			memorySize(16*units.MiB), func(t *target) *units.Size { return &t.Memory.Size }).
			byDefault("2G").shorthand().onChange(NeedsReboot).hotplug("memory"),
		// Proxmox applies this live, except when it goes to or from 0, which adds or removes the balloon device.
		optional("memory.minimum", "Minimum memory", "What ballooning may shrink it to; 0 removes the balloon device.",
			memorySize(0), func(t *target) **units.Size { return &t.Memory.Minimum }).
			describeDefault("all of it").onChange(NeedsReboot),
		scalar("memory.shared", "Shared memory", "The size of a memory device shared between VMs. Needs root@pam.",
			size(units.MiB, 0), func(t *target) *units.Size { return &t.Memory.Shared }).
			onChange(NeedsReboot),
		scalar("memory.hugepages", "Huge pages", "The page size in MiB. Needs cpu.numa and root@pam.",
			oneOf("2", "1024", "any"), func(t *target) *string { return &t.Memory.Hugepages }).
			onChange(NeedsReboot),
		scalar("memory.keep_hugepages", "Keep huge pages", "Leave them reserved after shutdown. Needs root@pam.",
			boolean, func(t *target) *bool { return &t.Memory.KeepHugepages }).
			describeDefault("false").onChange(NeedsReboot),
		tables("numa", "NUMA nodes", "The guest's NUMA nodes. Their memory adds up to memory.size.",
			8, func(t *target) *[]NUMANode { return &t.NUMA },
			scalar("device", "Device", "numa0 to numa7.",
				deviceName("numa", 8), func(t *target) *string { return &node(t).Device }).
				describeDefault("its place in the list").onChange(NeedsReboot),
			scalar("cpus", "CPUs", `The guest's CPUs on this node, such as "0-3".`,
				numberSpans(";", 0, 65535), func(t *target) *string { return &node(t).CPUs }).
				onChange(NeedsReboot),
			scalar("memory", "Memory", "This node's part of the memory.",
				memorySize(units.MiB), func(t *target) *units.Size { return &node(t).Memory }).
				onChange(NeedsReboot),
			scalar("hostnodes", "Host nodes", "The host's NUMA nodes to take it from. Needs a policy.",
				numberSpans(";", 0, 1023), func(t *target) *string { return &node(t).HostNodes }).
				onChange(NeedsReboot),
			scalar("policy", "Policy", "How strictly to keep to the host nodes.",
				oneOf("preferred", "bind", "interleave"), func(t *target) *string { return &node(t).Policy }).
				onChange(NeedsReboot),
		).onChange(NeedsReboot),
	}
}
