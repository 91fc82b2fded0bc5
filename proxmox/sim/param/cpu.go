package param

import (
	"regexp"
	"slices"
	"strings"
)

const cpuFormat = "pve-vm-cpu-conf"

// CPUModels lists the built-in CPU types by vendor, without their revisions.
var CPUModels = map[string][]string{
	"default": strings.Fields("host max kvm32 kvm64 qemu32 qemu64 x86-64-v2 x86-64-v2-AES x86-64-v3 x86-64-v4"),
	"AuthenticAMD": strings.Fields(`athlon phenom Opteron_G1 Opteron_G2 Opteron_G3 Opteron_G4 Opteron_G5
		EPYC EPYC-Rome EPYC-Milan EPYC-Genoa EPYC-Turin`),
	"GenuineIntel": strings.Fields(`486 pentium pentium2 pentium3 coreduo core2duo Conroe Penryn Nehalem Westmere
		SandyBridge IvyBridge Haswell Broadwell Skylake-Client Skylake-Server Cascadelake-Server Cooperlake KnightsMill
		Icelake-Client Icelake-Server SapphireRapids GraniteRapids SierraForest ClearwaterForest`),
}

var cpuRevision = regexp.MustCompile(`(-noTSX|-IBRS|-IBPB|-v\d)+$`)

func checkCPUType(name string) string {
	if name == "" {
		return "CPU is missing cputype"
	}
	if strings.HasPrefix(name, "custom-") || slices.Contains(CPUModels["default"], name) {
		return ""
	}
	family := cpuRevision.ReplaceAllString(name, "")
	if slices.Contains(CPUModels["AuthenticAMD"], family) || slices.Contains(CPUModels["GenuineIntel"], family) {
		return ""
	}
	return "Built-in cputype '" + name + "' is not defined (missing 'custom-' prefix?)"
}
