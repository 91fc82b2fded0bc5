// Package text sends awkward text through the real program, in every key that takes text, and
// looks at what the host stores and the terminal is shown.
package text

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
	"go.yaml.in/yaml/v4"

	"pvefleet/cmd/pvefleet/e2e"
	"pvefleet/model"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
)

func TestMain(m *testing.M) { e2e.Main(m) }

const (
	symbols  = `a"'\,b=0;%2C+ #: $x`
	scripts  = "é 名 й"
	lines    = "a\nadded: 1\n#b"
	controls = "a\x1b]0;x\a\u009b2J"
	key      = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB "
)

var texts = []string{symbols, scripts, lines, controls, "a\u202Eb", "local,added=1", "local:iso/a,added=1"}

type testEnv struct {
	e2e.Program
	host  *sim.Host
	state string
}

func start(t *testing.T) testEnv {
	t.Helper()
	world, _ := simtest.Start(t)
	s := testEnv{e2e.Program{TB: t}, world.Hosts()[0], t.TempDir()}
	s.Env = []string{"XDG_STATE_HOME=" + s.state}
	s.Config = s.File("config.toml", fmt.Sprintf(`
		defaults = { image = "local:import/demo.qcow2", cloud_init.ssh_keys = [], started = false, disk = 1 }
		hosts.pve1 = { endpoint = %q, fingerprint = %q, username = "root@pam", password = %q }`,
		s.host.URL, s.host.Fingerprint, s.host.RootPassword))
	return s
}

// quoted is a TOML string.
func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func (s testEnv) fleet(entries string) string { return s.File("f.toml", "fleet = \"text\"\n"+entries) }

// show gives what a command prints, which must hold nothing that a terminal acts on.
func (s testEnv) show(args ...string) string {
	s.Helper()
	printed, _ := s.Command(args...).CombinedOutput()
	for line := range strings.Lines(string(printed)) {
		if strings.ContainsFunc(line, func(r rune) bool {
			return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control)
		}) {
			s.Errorf("%s prints %q", args[0], line)
		}
	}
	return string(printed)
}

func (s testEnv) userData(vm sim.VM) []byte {
	s.Helper()
	volumes := s.host.Volumes()
	seed := slices.IndexFunc(volumes, func(v sim.Volume) bool { return strings.HasPrefix(vm.Config["virtio15"], v.ID+",") })
	storage, err := file.OpenFromPath(s.File("seed", string(volumes[seed].Content)), true)
	s.must(err)
	defer storage.Close()
	disk, err := iso9660.Read(storage, 0, 0, 0)
	s.must(err)
	content, err := fs.ReadFile(disk, "user-data")
	s.must(err)
	return content
}

func (s testEnv) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s testEnv) wantAllKept(path string) {
	s.Helper()
	for _, vm := range s.Succeed("plan", path).VMs {
		if vm.Action != "keep" {
			s.Errorf("a second plan would %s %s", vm.Action, vm.Name)
		}
	}
}

// assignments gives a TOML line for each key that takes text.
func assignments(text string) (all []string) {
	takesText := func(f model.Field) bool { return f.Type == model.TypeText || f.Type == model.TypeList }
	for _, field := range model.Fields() {
		if takesText(field) && field.Key != "name" {
			all = append(all, field.Key+" = "+quoted(text))
		}
		for _, cell := range field.Fields {
			if takesText(cell) {
				all = append(all, fmt.Sprintf("%s = [{ %s%s = %s }]", field.Key, requiredRowKeys(field.Key, cell.Key), cell.Key,
					quoted(text)))
			}
		}
	}
	return append(all, "vars.a = "+quoted(text), "secrets.A.file = "+quoted(text), "each = ["+quoted(text)+"]",
		quoted(text)+" = 1")
}

// requiredRowKeys is what a row needs beside the key that is tried.
func requiredRowKeys(list, cell string) string {
	needed := map[string]string{
		"extra_disks": "size = 1, ", "hostpci": `id = "01:00.0", `, "cloud_init.write_files": `path = "/a", `,
	}[list]
	if strings.HasPrefix(needed, cell+" ") {
		return ""
	}
	return needed
}

func TestNoKeyAddsAnOptionOrDrivesTheTerminal(t *testing.T) {
	for _, text := range texts {
		t.Run(fmt.Sprintf("%+q", text), func(t *testing.T) {
			s := start(t)
			var entries []string
			for i, assignment := range assignments(text) {
				entries = append(entries, fmt.Sprintf("[[vm]]\nname = \"vm-%d\"\n%s\n", i, assignment))
			}
			// Leave out what is refused, round by round; then make each of the rest.
			for path := s.fleet(strings.Join(entries, "")); ; path = s.fleet(strings.Join(entries, "")) {
				printed, before := s.show("validate", path), len(entries)
				for i := before - 1; i >= 0; i-- {
					if strings.Contains(printed, fmt.Sprintf("f.toml:%d:", 3*i+4)) ||
						strings.Contains(printed, fmt.Sprintf("f.toml:%d:", 3*i+2)) {
						entries = slices.Delete(entries, i, i+1)
					}
				}
				if len(entries) == before {
					break
				}
			}
			for _, entry := range entries {
				path, before := s.fleet(entry), len(s.host.VMs())
				s.show("apply", path, "--yes")
				if len(s.host.VMs()) > before {
					name := strings.Split(entry, `"`)[1]
					if output := s.Succeed("plan", path, "--only", name); output.VMs[0].Action != "keep" {
						t.Errorf("%s: a second plan gives %s", entry, output)
					}
				}
			}
			s.show("list")
			s.show("logs")
			if len(s.host.VMs()) == 0 {
				t.Fatal("no VM was made")
			}
			for _, vm := range s.host.VMs() {
				for option, value := range vm.Config {
					if option != "description" && option != "args" && strings.Contains(value, ",added=1") {
						t.Errorf("%s has %s: %s", vm.Config["name"], option, value)
					}
				}
			}
		})
	}
}

type guestFile struct{ Path, Content string }

func TestFreeTextArrivesUnchanged(t *testing.T) {
	for _, text := range []string{symbols, scripts, "yes", "0644", lines, controls} {
		s := start(t)
		entry := fmt.Sprintf(`[[vm]]
			name = "a"
			cloud_init = { runcmd = [%[1]s], write_files = [{ path = "/a", content = %[1]s }] `, quoted(text))
		oneLine := text != lines && text != controls
		if oneLine {
			entry += fmt.Sprintf(", ssh_keys = [%s] }\ndescription = %[2]s\nsmbios.product = %[2]s\ndisk.serial = %[2]s",
				quoted(key+text), quoted(text))
		} else {
			entry += "}"
		}
		path := s.fleet(entry)
		s.Succeed("apply", path, "--yes")
		s.wantAllKept(path)

		vm := s.host.VMs()[0]
		var guest struct {
			Added  *int
			RunCmd []string
			Files  []guestFile `yaml:"write_files"`
			Users  []struct {
				Keys []string `yaml:"ssh_authorized_keys"`
			}
		}
		s.must(yaml.Unmarshal(s.userData(vm), &guest))
		arrived := map[string]bool{
			"no key added": guest.Added == nil,
			"command":      guest.RunCmd[len(guest.RunCmd)-1] == text,
			"file":         slices.Contains(guest.Files, guestFile{Path: "/a", Content: text}),
		}
		if oneLine {
			_, serial, _ := strings.Cut(vm.Config["scsi0"], "serial=")
			serial, _ = url.PathUnescape(strings.Split(serial, ",")[0])
			arrived["serial"] = serial == text
			arrived["key comment"] = slices.Equal(guest.Users[0].Keys, []string{key + text})
			arrived["description"] = strings.HasPrefix(vm.Config["description"], text+"\n\n<!--")
			arrived["SMBIOS"] = strings.Contains(vm.Config["smbios1"],
				"product="+base64.StdEncoding.EncodeToString([]byte(text)))
		}
		for what, ok := range arrived {
			if !ok {
				t.Errorf("%q: %s: the host has %v and\n%s", text, what, vm.Config, s.userData(vm))
			}
		}
	}
}

func TestSecretsAreShownNowhere(t *testing.T) {
	s := start(t)
	s.Env = append(s.Env, "GUEST_SECRET=hunter2env")
	fleet := func(version int) string {
		return s.fleet(fmt.Sprintf(`
			[defaults]
			cloud_init.password = "hunter2[c&d%%e%[1]d"
			secrets = { A.env = "GUEST_SECRET", B.file = %[2]q }
			[[vm]]
			name = "builtin"
			cloud_init.runcmd = ["join hunter2-%[1]d"]
			[[vm]]
			name = "native"
			cloud_init.mode = "native"
			[[vm]]
			name = "custom"
			cloud_init.user_data = "#cloud-config\npassword: hunter2-%[1]d"`, version, s.File("secret", "hunter2file\n")))
	}
	var seen strings.Builder
	for _, args := range [][]string{
		{"validate", fleet(1)}, {"plan", fleet(1)}, {"apply", fleet(1), "--yes"}, {"plan", fleet(2)}, {"list"}, {"logs"},
	} {
		seen.WriteString(s.show(args...) + s.show(append(args, "--json")...))
	}
	vms := s.host.VMs()
	if len(vms) != 3 {
		t.Fatalf("%d VMs were made:\n%s", len(vms), &seen)
	}
	fmt.Fprintln(&seen, vms, s.host.Requests()[1:]) // the first is the login
	s.must(filepath.WalkDir(s.state, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // a folder has none
		seen.Write(content)
		return err
	}))
	for line := range strings.Lines(seen.String()) {
		if strings.Contains(line, "hunter2") {
			t.Errorf("a secret is in: %.300s", line)
		}
	}
}
