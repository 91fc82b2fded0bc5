package model

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"pvefleet/model/units"
)

func defaultCPUType(arch string, level int) string {
	switch {
	case arch == "aarch64":
		return "max"
	case level > 2:
		return "x86-64-v" + strconv.Itoa(level)
	}
	return "x86-64-v2-AES"
}

// cpuLevels are the x86-64 levels of the CPU types that have a fixed one.
var cpuLevels = map[string]int{
	"kvm64": 1, "qemu64": 1, "x86-64-v2": 2, "x86-64-v2-AES": 2, "x86-64-v3": 3, "x86-64-v4": 4,
}

var hugePageSizes = map[string]units.Size{"2": 2 * units.MiB, "any": 2 * units.MiB, "1024": units.GiB}

func (r *resolver) resolveCompute() {
	vm := r.vm
	cpu := &r.vm.CPU
	memory := r.vm.Memory
	enough := defaultCPUType(cpu.Arch, vm.Image.CPULevel)
	cpu.Type = cmp.Or(cpu.Type, enough)
	if level := cpuLevels[cpu.Type]; level != 0 && level < vm.Image.CPULevel {
		r.fail("cpu.type", fmt.Sprintf("the image does not boot on %s: it needs x86-64-v%d", cpu.Type, vm.Image.CPULevel),
			"use "+enough+" or host")
	}
	if total := cpu.Cores * cpu.Sockets; cpu.VCPUs > total && r.allValid("cpu.cores", "cpu.sockets") {
		r.fail("cpu.vcpus", fmt.Sprintf("%d is more than the %d that sockets and cores give", cpu.VCPUs, total),
			"lower it, or add cores")
	}
	if memory.KeepHugepages && memory.Hugepages == "" {
		r.ruleOut("memory.keep_hugepages", "there are no huge pages to keep", "set memory.hugepages", "memory.hugepages")
		vm.Memory.KeepHugepages = false
	}
	hotplugged := slices.Contains(vm.Hotplug, "memory")
	needsNUMA := func(key, what string, used bool) {
		if used && !cpu.NUMA && r.allValid("cpu.numa") {
			r.fail(key, "the VM would not start: "+what+" NUMA", "set cpu.numa = true")
		}
	}
	needsNUMA("memory.hugepages", "huge pages need", memory.Hugepages != "")
	needsNUMA("hotplug", "memory hotplug needs", hotplugged)
	needsNUMA("numa", "these nodes need", len(vm.NUMA) > 0)
	r.checkNUMA()
	if !r.allValid("memory.size") {
		return
	}
	if memory.Minimum != nil && *memory.Minimum > memory.Size {
		r.fail("memory.minimum", fmt.Sprintf("%s is more than the memory, %s", memory.Minimum, memory.Size),
			"lower it, or raise memory.size")
	}
	page := hugePageSizes[memory.Hugepages]
	if page != 0 && memory.Size%page != 0 {
		r.fail("memory.size", fmt.Sprintf("%s is not a whole number of %s huge pages", memory.Size, page), "round it")
	}
	if hotplugged && (memory.Size < units.GiB || memory.Size%(512*units.MiB) != 0) {
		r.fail("memory.size", "memory hotplug needs 1G at least, in steps of 512M", "round it, or take memory out of hotplug")
	}
}

func (r *resolver) checkNUMA() {
	vm := r.vm
	var sum units.Size
	whole := r.allValid("memory.size")
	devices := map[string]bool{}
	cpus := map[int]bool{}
	for i := range vm.NUMA {
		key, node := rowKey("numa", i), &vm.NUMA[i]
		r.nameDevice("numa", i, &node.Device, devices)
		if node.CPUs == "" {
			r.fail(key+".cpus", "the NUMA node has no CPUs", `add them, as in cpus = "0-1"`)
		}
		r.checkNUMACPUs(key+".cpus", node.CPUs, cpus)
		sum += node.Memory
		if node.Memory == 0 {
			r.fail(key+".memory", "the NUMA node has no memory", "give it its part of memory.size")
			whole = false
		}
		if node.HostNodes != "" && node.Policy == "" {
			r.fail(key+".policy", "hostnodes needs a policy", "add preferred, bind or interleave")
		}
	}
	if len(vm.NUMA) > 0 && whole && sum != vm.Memory.Size {
		r.fail("numa", fmt.Sprintf("the nodes' memory adds up to %s, but memory.size is %s", sum, vm.Memory.Size),
			"make them equal")
	}
}

func (r *resolver) checkNUMACPUs(key, spans string, used map[int]bool) {
	total := r.vm.CPU.Cores * r.vm.CPU.Sockets
	for _, span := range splitWords(spans) {
		first, last, _ := parseSpan(span)
		if last >= total && r.allValid("cpu.cores", "cpu.sockets") {
			r.fail(key, fmt.Sprintf("the VM has no CPU %d", last), fmt.Sprintf("they are numbered from 0 to %d", total-1))
			return
		}
		for cpu := first; cpu <= last; cpu++ {
			if used[cpu] {
				r.fail(key, fmt.Sprintf("CPU %d is listed twice", cpu), "give each to one node")
				return
			}
			used[cpu] = true
		}
	}
}
