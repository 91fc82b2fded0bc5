package provision

import (
	"strings"

	"pvefleet/model"
)

// keyCase is one edit of a key. Settings are written as for --set, with a space between them.
type keyCase struct {
	from, to string // an empty from leaves the key unset
	with     string // settings that both specs have
	also     string // settings that must change together with the key
	reported string // the key that the plan names, where that is another
	// back is the effect of the opposite edit, where that takes away what holds data.
	back model.Effect
	// refused is set where the plan cannot tell what the edit means, and asks.
	refused bool
}

const (
	sshKeyA = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
	sshKeyB = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC"

	custom    = "cloud_init.mode=custom cloud_init.user_data_file=a.yaml"
	remoteISO = "https://images.example/a.iso" // a simulated node only pretends to download it
	cloned    = "clone.name=gold"
	numaNode  = "cpu.numa=true cpu.cores=2 memory.size=2G numa[0].cpus=0-1 numa[0].memory=2G"
	twoNodes  = "cpu.numa=true cpu.cores=4 memory.size=3G numa[0].cpus=0-1 numa[0].memory=1G " +
		"numa[1].cpus=2-3 numa[1].memory=2G"
)

// tableContexts are the settings that every key of a table needs around it.
var tableContexts = map[string]string{
	"ha":                       "disk.storage=nas nodes=pve1",
	"firewall.rules[]":         "firewall.rules[0].allow=22/tcp",
	"extra_disks[]":            "extra_disks[0].size=1G",
	"extra_networks[]":         "extra_networks[0].bridge=vmbr0",
	"cloud_init.write_files[]": "cloud_init.write_files[0].path=/etc/a",
	"hostpci[]":                "machine=q35",
	"efi_disk":                 "bios=ovmf",
	"amd_sev":                  "bios=ovmf",
	"virtiofs[]":               "virtiofs[0].mapping=one",
}

// keyCases has a case for each key that cannot get one from its type: see caseFor.
// A cell of a list of tables is "list[].cell", and is set in the first row.
var keyCases = map[string]keyCase{
	"backup_job":                   {from: "one", to: "two"},
	"ha.state":                     {from: "started", to: "ignored"},
	"ha.nodes":                     {from: "pve1,n2", to: "pve1,n3"},
	"ha.max_restart":               {from: "2", to: "3"},
	"ha.max_relocate":              {from: "2", to: "0"},
	"firewall.groups":              {from: "one", to: "two"},
	"firewall.rules":               {from: "22/tcp", to: "80/tcp"},
	"firewall.rules[].allow":       {from: "22/tcp", to: "80/tcp"},
	"firewall.rules[].drop":        {from: "22/tcp", to: "80/tcp", with: "firewall.rules[0].allow="},
	"firewall.rules[].reject":      {from: "22/tcp", to: "80/tcp", with: "firewall.rules[0].allow="},
	"firewall.rules[].from":        {from: "192.0.2.1", to: "192.0.2.0/24"},
	"firewall.rules[].to":          {from: "192.0.2.1", to: "192.0.2.0/24"},
	"firewall.rules[].source_port": {from: "53", to: "1024-2048"},
	"firewall.rules[].interface":   {to: "net0"},
	"firewall.rules[].comment":     {from: "one", to: "two"},

	"name":         {from: "vm", to: "other"},
	"preset":       {to: "large"},
	"renamed_from": {to: "vm", also: "name=other"},
	"hostname":     {from: "one", to: "two"},
	"description":  {from: "one", to: "two"},
	"tags":         {from: "one", to: "two"},
	"pool":         {from: "one", to: "two"},
	"vm_id":        {from: "300", to: "301"},
	"vars":         {from: "role=web", to: "role=db", reported: "vars.role"},
	"hosts":        {from: "pve1", to: "pve2"},
	"host":         {from: "pve1", to: "pve2"},
	"count":        {from: "1", to: "2", with: "name=vm-{n}"},
	"placement":    {from: "each", to: "spread"},
	"nodes":        {from: "pve1", to: "pve*"},
	"after":        {from: "first", to: "f*"},

	"image":          {from: "local:import/demo.qcow2", to: "local:import/other.qcow2"},
	"image_checksum": {from: "$sha256", to: "$sha512", with: "image=disk.raw"},
	"image_storage":  {from: "local", to: "files"},
	"clone.vm_id":    {from: "100", to: "101", reported: "image"},
	"clone.name":     {from: "gold", to: "silver", reported: "image"},
	"clone.node":     {to: "pve1", with: cloned},
	"clone.full":     {from: "true", to: "false", with: cloned + " disk.storage="},
	"clone.storage":  {from: "files", to: "local-lvm", with: cloned + " disk.storage="},
	"clone.retries":  {from: "1", to: "2", with: cloned},

	"cpu.cores":             {from: "3", to: "4"},
	"cpu.type":              {from: "host", to: "x86-64-v3"},
	"cpu.sockets":           {from: "1", to: "2"},
	"cpu.vcpus":             {from: "1", to: "2", with: "cpu.cores=4"},
	"cpu.limit":             {from: "1", to: "1.5"},
	"cpu.units":             {from: "50", to: "200"},
	"cpu.flags":             {from: "+aes", to: "-pcid"},
	"cpu.affinity":          {from: "0", to: "0-1"},
	"memory.size":           {from: "1G", to: "3G"},
	"memory.minimum":        {from: "256M", to: "0"},
	"memory.shared":         {from: "16M", to: "32M"},
	"memory.hugepages":      {from: "2", to: "any", with: "cpu.numa=true"},
	"memory.keep_hugepages": {from: "false", to: "true", with: "cpu.numa=true memory.hugepages=2"},
	"numa":                  {also: numaNode},
	"numa[].device":         {from: "numa0", to: "numa1", with: numaNode, reported: "numa"},
	"numa[].cpus":           {from: "0-1", to: "0", with: twoNodes, also: "numa[1].cpus=1-3"},
	"numa[].memory":         {from: "1G", to: "2G", with: twoNodes, also: "numa[1].memory=1G"},
	"numa[].hostnodes":      {from: "0", to: "0-1", with: numaNode + " numa[0].policy=bind numa[0].hostnodes=0"},
	"numa[].policy":         {from: "bind", to: "preferred", with: numaNode + " numa[0].policy=bind numa[0].hostnodes=0"},

	"disk.size":                {from: "21G", to: "22G", back: model.NeedsRebuild},
	"disk.storage":             {from: "files", to: "local-lvm"},
	"disk.interface":           {from: "scsi0", to: "virtio0"},
	"extra_disks":              {also: "extra_disks[0].size=1G"},
	"extra_disks[].size":       {from: "1G", to: "2G", back: model.NeedsRebuild},
	"extra_disks[].storage":    {from: "files", to: "local-lvm"},
	"extra_disks[].interface":  {from: "sata1", to: "sata2", reported: "extra_disks"},
	"extra_disks[].image":      {from: "local:import/demo.qcow2", to: "local:import/other.qcow2"},
	"extra_disks[].volume":     {from: "local-lvm:vm-900-a", to: "local-lvm:vm-900-b", with: "$.size= $.name=data", refused: true},
	"extra_disks[].serial":     {from: "one", to: "two", with: "$.name=data"},
	"extra_disks[].name":       {from: "one", to: "two", with: "$.interface=scsi1"},
	"extra_disks[].mount":      {from: "/srv/one", to: "/srv/two"},
	"extra_disks[].filesystem": {from: "ext4", to: "xfs", with: "$.mount=/srv/one"},
	"extra_disks[].remove":     {from: "false", to: "true", with: "$.interface=scsi1", reported: "extra_disks"},
	"cdrom.enabled":            {from: "false", to: "true", reported: "cdrom"},
	"cdrom.file":               {from: "none", to: "local:iso/a.iso", with: "cdrom.enabled=true"},
	"cdrom.interface":          {from: "ide3", to: "sata1", reported: "cdrom"},
	"cdrom.checksum":           {from: "$sha256", to: "$sha512", with: "cdrom.file=" + remoteISO, reported: "cdrom.file"},
	"extra_cdroms":             {to: "local:iso/a.iso"},
	"extra_cdroms[].file":      {from: "none", to: "local:iso/a.iso"},
	"extra_cdroms[].interface": {from: "ide2", to: "sata1", reported: "extra_cdroms"},
	"extra_cdroms[].checksum":  {from: "$sha256", to: "$sha512", with: "$.file=" + remoteISO, reported: "extra_cdroms"},

	// These stand for the keys of disk and of extra_disks.
	"disk.format":                     {from: "qcow2", to: "raw"},
	"disk.serial":                     {from: "one", to: "two"},
	"disk.aio":                        {from: "io_uring", to: "threads"},
	"disk.speed.read":                 {from: "10", to: "20"},
	"disk.speed.write":                {from: "10", to: "20"},
	"disk.speed.iops_read":            {from: "10", to: "20"},
	"disk.speed.iops_write":           {from: "10", to: "20"},
	"disk.speed.read_burstable":       {from: "10", to: "20", with: "$.speed.read=5"},
	"disk.speed.write_burstable":      {from: "10", to: "20", with: "$.speed.write=5"},
	"disk.speed.iops_read_burstable":  {from: "10", to: "20", with: "$.speed.iops_read=5"},
	"disk.speed.iops_write_burstable": {from: "10", to: "20", with: "$.speed.iops_write=5"},

	// These stand for the keys of network and of extra_networks.
	"network.bridge":             {from: "vmbr0", to: "vmbr1"},
	"network.ipv4":               {from: "192.0.2.10-192.0.2.19/24", to: "192.0.2.10-192.0.2.19/25"},
	"network.gateway4":           {from: "192.0.2.1", to: "192.0.2.2", with: "$.ipv4=192.0.2.10/24"},
	"network.ipv6":               {from: "2001:db8::10/64", to: "2001:db8::11/64"},
	"network.gateway6":           {from: "2001:db8::1", to: "2001:db8::2", with: "$.ipv6=2001:db8::10/64"},
	"network.vlan":               {from: "10", to: "20"},
	"network.trunks":             {from: "10", to: "20-30", with: "$.bridge=vmbr1"},
	"network.mac":                {from: "02:00:00:00:00:01", to: "02:00:00:00:00:02", with: "$.ipv4=none"},
	"network.mtu":                {from: "1400", to: "1300"},
	"network.queues":             {from: "1", to: "2"},
	"network.rate_limit":         {from: "10", to: "12.5"},
	"network.enabled":            {from: "true", to: "false", reported: "$"},
	"extra_networks[].interface": {from: "net1", to: "net2", reported: "extra_networks"},
	"extra_networks":             {also: "extra_networks[0].bridge=vmbr0"},

	"cloud_init.dns_domain":                {from: "one.example", to: "two.example"},
	"cloud_init.dns_servers":               {from: "192.0.2.1", to: "192.0.2.2"},
	"cloud_init.user":                      {from: "one", to: "two"},
	"cloud_init.ssh_keys":                  {from: "a.pub", to: "b.pub", reported: "SSH keys"},
	"cloud_init.password":                  {to: "secret", reported: "password"},
	"cloud_init.lock_password":             {from: "false", to: "true", with: "cloud_init.password=secret"},
	"cloud_init.shell":                     {from: "/bin/sh", to: "/bin/zsh"},
	"cloud_init.groups":                    {from: "one", to: "two"},
	"cloud_init.mode":                      {from: "builtin", to: "native"},
	"cloud_init.packages":                  {from: "git", to: "jq"},
	"cloud_init.runcmd":                    {from: "true", to: "false"},
	"cloud_init.write_files":               {also: "cloud_init.write_files[0].path=/etc/a cloud_init.write_files[0].content=a"},
	"cloud_init.write_files[].path":        {from: "/etc/a", to: "/etc/b", with: "$.content=a"},
	"cloud_init.write_files[].content":     {from: "a", to: "b"},
	"cloud_init.write_files[].source":      {from: "a.yaml", to: "b.yaml"},
	"cloud_init.write_files[].owner":       {from: "one", to: "two", with: "$.content=a"},
	"cloud_init.write_files[].permissions": {from: "0600", to: "0640", with: "$.content=a"},
	"cloud_init.firewall":                  {from: "false", to: "true", with: "cloud_init.profile=debian"},
	"cloud_init.install_agent":             {from: "true", to: "false"},
	"cloud_init.docker":                    {from: "false", to: "true", with: "cloud_init.profile=debian"},
	"cloud_init.timezone":                  {from: "UTC", to: "Europe/Paris"},
	"cloud_init.extra":                     {from: "{\"locale\":\"C\"}", to: "{\"locale\":\"POSIX\"}"},
	"cloud_init.user_data":                 {from: "#!/bin/true", to: "#!/bin/false", with: "cloud_init.mode=custom"},
	"cloud_init.user_data_file":            {from: "a.yaml", to: "b.yaml", with: "cloud_init.mode=custom"},
	"cloud_init.vendor_data":               {from: "#!/bin/true", to: "#!/bin/false", with: custom},
	"cloud_init.vendor_data_file":          {from: "a.yaml", to: "b.yaml", with: custom},
	"cloud_init.meta_data":                 {from: "{\"instance-id\":\"a\"}", to: "{\"instance-id\":\"b\"}", with: custom},
	"cloud_init.meta_data_file":            {from: "meta-a.yaml", to: "meta-b.yaml", with: custom},
	"cloud_init.network_data":              {from: "{\"version\":2}", to: "{\"version\":2,\"ethernets\":{}}"},
	"cloud_init.network_data_file":         {from: "net-a.yaml", to: "net-b.yaml"},
	"cloud_init.interface":                 {from: "scsi9", to: "sata2"},
	"cloud_init.storage":                   {from: "files", to: "local-lvm", with: "started=false"},
	"cloud_init.format":                    {from: "qcow2", to: "raw", with: "started=false"},
	"bake.runcmd":                          {from: "true", to: "date"},
	"bake.max_age":                         {from: "1d", to: "2d", with: "bake=true"},
	"secrets":                              {from: "one=file:a.pub", to: "two=file:a.pub"},
	"agent.timeout":                        {from: "1m", to: "2m"},
	"agent.wait_for_ipv4":                  {from: "false", to: "true", with: "agent.enabled=true"},
	"agent.wait_for_ipv6":                  {from: "false", to: "true", with: "agent.enabled=true network.ipv6=2001:db8::10/64 started=false"},
	"agent.wait_for_cloud_init":            {from: "false", to: "true", with: "agent.enabled=true"},

	"machine":             {from: "pc", to: "q35"},
	"boot_order":          {from: "scsi0", to: "net0,scsi0"},
	"hotplug":             {from: "disk", to: "network"},
	"kvm_arguments":       {from: "-no-reboot", to: "-no-shutdown"},
	"hook_script":         {from: "local:snippets/a.sh", to: "local:snippets/b.sh"},
	"efi_disk.storage":    {from: "files", to: "local-lvm"},
	"efi_disk.format":     {from: "qcow2", to: "raw"},
	"tpm.enabled":         {from: "false", to: "true", reported: "tpm", back: model.NeedsRebuild},
	"tpm.storage":         {from: "files", to: "local-lvm", with: "tpm.enabled=true started=false"},
	"tpm.version":         {from: "v2.0", to: "v1.2", with: "tpm.enabled=true"},
	"amd_sev.allow_smt":   {from: "true", to: "false", with: "amd_sev.type=snp"},
	"smbios.family":       {from: "one", to: "two"},
	"smbios.manufacturer": {from: "one", to: "two"},
	"smbios.product":      {from: "one", to: "two"},
	"smbios.serial":       {from: "one", to: "two"},
	"smbios.sku":          {from: "one", to: "two"},
	"smbios.version":      {from: "one", to: "two"},
	"smbios.uuid":         {from: "00000000-0000-4000-8000-000000000001", to: "00000000-0000-4000-8000-000000000002"},

	"serial_devices":     {from: "socket", to: "socket,socket"},
	"vga.memory":         {from: "32", to: "64"},
	"vga.clipboard":      {to: "vnc"},
	"rng.max_bytes":      {from: "512", to: "2048"},
	"rng.period":         {from: "500", to: "2000"},
	"hostpci":            {also: "hostpci[0].mapping=one"},
	"hostpci[].mapping":  {from: "one", to: "two"},
	"hostpci[].id":       {from: "0000:01:00.0", to: "0000:02:00.0"},
	"hostpci[].device":   {from: "hostpci0", to: "hostpci1", with: "$.mapping=one", reported: "hostpci"},
	"hostpci[].mdev":     {from: "one", to: "two", with: "$.mapping=one"},
	"hostpci[].rom_file": {from: "one.bin", to: "two.bin", with: "$.id=0000:01:00.0"},
	"hostpci[].pcie":     {from: "false", to: "true", with: "$.mapping=one"},
	"hostpci[].rombar":   {from: "true", to: "false", with: "$.mapping=one"},
	"hostpci[].xvga":     {from: "false", to: "true", with: "$.mapping=one"},
	"usb":                {also: "usb[0].mapping=one"},
	"usb[].mapping":      {from: "one", to: "two"},
	"usb[].host":         {from: "1-2", to: "1-3"},
	"usb[].usb3":         {from: "false", to: "true", with: "$.mapping=one"},
	"virtiofs":           {also: "virtiofs[0].mapping=one"},
	"virtiofs[].mapping": {from: "one", to: "two"},

	"startup.order":      {from: "1", to: "2"},
	"startup.up_delay":   {from: "1", to: "2"},
	"startup.down_delay": {from: "1", to: "2"},
	"playbooks":          {from: "a.yaml", to: "b.yaml"},
	"timeouts.create":    {from: "1m", to: "2m"},
	"timeouts.clone":     {from: "1m", to: "2m"},
	"timeouts.start":     {from: "1m", to: "2m"},
	"timeouts.shutdown":  {from: "1m", to: "2m"},
	"timeouts.stop":      {from: "1m", to: "2m"},
	"timeouts.reboot":    {from: "1m", to: "2m"},
	"timeouts.migrate":   {from: "1m", to: "2m"},
}

// caseFor finds the case of a key. A switch or a choice needs none, unless it needs other settings around it.
func caseFor(key string, field model.Field) (c keyCase, found bool) {
	shared := strings.NewReplacer("extra_disks[].", "disk.", "extra_networks[].", "network.").Replace(key)
	c, found = keyCases[key]
	if !found {
		c, found = keyCases[shared]
	}
	switch {
	case found:
	case field.Type == model.TypeBool && strings.HasPrefix(field.Default, "true") && !strings.Contains(field.Default, "once"):
		c = keyCase{from: "true", to: "false"}
	case field.Type == model.TypeBool:
		c = keyCase{from: "false", to: "true"}
	case field.Type == model.TypeText && len(field.Choices) > 1:
		c = keyCase{from: field.Choices[0], to: field.Choices[1]}
	default:
		return c, false
	}
	table, _ := strings.CutSuffix(key, "."+field.Key) // for a cell
	if table == key {
		table, _, _ = strings.Cut(key, ".")
	}
	row := strings.Replace(table, "[]", "[0]", 1)
	c.with = tableContexts[table] + " " + strings.ReplaceAll(c.with, "$.", row+".")
	if c.reported == "$" {
		c.reported = row
	}
	return c, true
}
