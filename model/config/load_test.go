package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/hostconfig"
	"pvefleet/model/tree"
	"pvefleet/model/units"
	"pvefleet/model/userdir"
)

func write(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f.toml")
	check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t testing.TB, path string) *model.Config {
	t.Helper()
	config, err := Load(path)
	check(t, err)
	return config
}

func loadFleet(t testing.TB, path string) *model.Fleet {
	t.Helper()
	fleet, err := LoadFleet(path)
	check(t, err)
	return fleet
}

func TestFrozenConfigOpensWhole(t *testing.T) {
	config := load(t, "testdata/config-v1.toml")
	const token = "ops@pve!fleet"
	half := "00:11:22:33:44:55:66:77:88:99:AA:BB:CC:DD:EE:FF"
	want := []model.Host{
		{Host: hostconfig.Host{Name: "pve1", Endpoint: "https://pve1.example:8006", TokenID: token,
			Secret: hostconfig.Credential{Value: "00000000-0000-4000-8000-00000000000a"}, Fingerprint: half + ":" + half,
			Parallel: 3}, Groups: []string{"prod", "ams"}, Vars: map[string]string{"site": "ams"}},
		{Host: hostconfig.Host{Name: "env", Endpoint: "https://[2001:db8::10]:8006", TokenID: token,
			Secret: hostconfig.Credential{Env: "PVE_TOKEN"}, CAFile: folderOf("testdata/x") + "/ca.pem"}},
		{Host: hostconfig.Host{Name: "cmd", Endpoint: "https://gw.example/pve", TokenID: token,
			Secret: hostconfig.Credential{Command: "pass show pve"}, Headers: map[string]string{"X-Route": "pve"},
			ReadOnly: true}},
		{Host: hostconfig.Host{Name: "lab", Endpoint: "https://lab.example:8007", Username: "root@pam",
			Secret: hostconfig.Credential{Value: " ab[c&d%e"}, Insecure: true}},
		{Host: hostconfig.Host{Name: "lab-env", Endpoint: "https://192.0.2.5:8006", Username: "root@pam",
			Secret: hostconfig.Credential{Env: "LAB"}}},
		{Host: hostconfig.Host{Name: "lab-cmd", Endpoint: "https://192.0.2.6:8006", Username: "root@pam",
			Secret: hostconfig.Credential{Command: "pass show lab"}}},
	}
	for i := range config.Hosts {
		config.Hosts[i].At, config.Hosts[i].Defaults = model.Position{}, model.Layer{}
	}
	if !reflect.DeepEqual(config.Hosts, want) || config.DefaultHost != "pve1" {
		t.Errorf("hosts:\n%+v\nwant\n%+v", config.Hosts, want)
	}
	images := map[string]catalogue.Image{
		"golden": {Written: "golden", Title: "golden", Kind: catalogue.URL,
			Location: "https://images.example/golden.qcow2", Profile: "rocky", User: "admin", CPULevel: 3,
			MinSize: 10 * units.GiB, Checksum: catalogue.Checksum{Algorithm: "sha256",
				Hex: strings.Repeat("00112233445566778899aabbccddeeff", 2)}},
		"nightly": {Written: "nightly", Title: "nightly", Kind: catalogue.URL,
			Location: "https://images.example/debian-13.qcow2", Profile: "debian", User: "debian",
			ChecksumURL: "https://images.example/SHA512SUMS"},
	}
	if !reflect.DeepEqual(config.Images, images) {
		t.Errorf("images: %+v", config.Images)
	}
}

func TestFrozenFleetOpensWhole(t *testing.T) {
	desired, problems := model.Expand(load(t, "testdata/config-v1.toml"), loadFleet(t, "testdata/fleet-v1.toml"),
		model.Options{})
	check(t, problems.Err())
	var got []string
	for _, want := range desired {
		vm, problems := want.Resolve(model.Location{Host: want.Hosts[0]})
		check(t, problems.Err())
		line := fmt.Sprint(vm.Fleet, " ", vm.Name, " ", vm.Host, " ", vm.Image.Written, " ", vm.CPU.Cores, " ",
			vm.Memory.Size, " ", vm.Disk.Storage, " ", vm.Network.Bridge, " ", vm.Network.IPv4, " ", vm.CloudInit.User,
			vm.Tags, want.After, vm.Secrets)
		for _, disk := range vm.ExtraDisks {
			line += fmt.Sprint(" ", disk.Slot, "=", disk.Size)
		}
		got = append(got, fmt.Sprintf("%s %q", line, vm.CloudInit.RunCmd))
	}
	worker := ` pve1 debian-13 6 8G local-zfs vmbr1 192.0.2.50-192.0.2.99/24 ops[k3s] [] map[K3S_TOKEN:{K3S_TOKEN }] virtio1=50G virtio3=100G virtio2=200G ["echo one\necho two"]`
	want := []string{"k3s worker-pve1-1" + worker, "k3s worker-pve1-2" + worker,
		"k3s db-dev lab debian-13 2 2G   dhcp ops[k3s] [worker-*] map[] []",
		"k3s db-prod pve1 golden 2 16G local-zfs  dhcp ops[k3s] [worker-*] map[] []"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestExampleLoadsAndEveryKeyIsDocumented(t *testing.T) {
	config := load(t, "../../config.example.toml")
	if len(config.Hosts) != 3 || config.Presets["worker"].Empty() || config.Images["golden"].MinSize != 10*units.GiB {
		t.Errorf("%+v", config)
	}
	page := read(t, "../../docs/configuration.md")
	for _, keys := range [][]string{hostKeys, imageKeys} {
		for _, key := range keys {
			if !strings.Contains(page, "`"+key+"`") {
				t.Errorf("docs/configuration.md lacks %s", key)
			}
		}
	}
}

func TestHostsAsPeopleWriteThem(t *testing.T) {
	const clean = "[hosts.a]\nendpoint = 'pve.example'\ntoken_id = 'ops@pve!fleet'\ntoken_secret = 'S'\nparallel = 2\nread_only = true\ngroups = ['x']\n"
	want := hostTable(load(t, write(t, clean)).Hosts[0])
	const login = "token_id = 'ops@pve!fleet'\ntoken_secret = 'S'"
	for _, change := range [][2]string{
		{"\n", "\r\n"}, {"[hosts", "\uFEFF[hosts"}, {" = ", "\t=\t"}, {"= '", "= ' "}, {"'\n", " '\n"},
		{"2", `"2"`}, {"2", "2.0"}, {"true", `"Yes"`}, {"['x']", "'x'"}, {"['x']", "['@x']"},
		{"pve.example", "https://pve.example:8006/#v1:0:18"},
		{login, "token_id = 'ops@pve!fleet=S'"},
		{login, "token_id = \"PVEAPIToken=ops@pve!fleet=S\\n\"\ntoken_secret = ''"},
		{login, "token_secret = 'ops@pve!fleet=S'"},
		{"'S'", "'PVEAPIToken=ops@pve!fleet=S'"},
		{login, "token_id = 'ops@pve!fleet=S'\ntoken_secret = 'ops@pve!fleet=S'"},
		{"parallel", "insecure = false\nusername = ''\nparallel"},
	} {
		config := load(t, write(t, strings.ReplaceAll(clean, change[0], change[1])))
		if !tree.Equal(hostTable(config.Hosts[0]), want) || config.DefaultHost != "a" {
			t.Errorf("%q gives %+v", change, config.Hosts[0])
		}
	}
}

// wantProblems checks that there is one problem for each text, in order, and that none shows a secret.
func wantProblems(t *testing.T, text string, err error, want ...string) {
	t.Helper()
	problems, _ := errors.AsType[model.Problems](err)
	fits := len(problems) == len(want) && !strings.Contains(problems.Error(), "hunter2")
	for i := range min(len(problems), len(want)) {
		fits = fits && strings.Contains(problems[i].Error(), want[i]) && problems[i].Fix != ""
	}
	if !fits {
		t.Errorf("%.200q gives\n%v\nwant %q", text, err, want)
	}
}

func TestConfigErrors(t *testing.T) {
	const host = "[hosts.a]\nendpoint = 'a.example'\n"
	const token = host + "token_id = 'u@pve!t'\n"
	for text, want := range map[string][]string{
		"default_host = 'pve2'\n[hosts.pve1]\nendpoint = 'http://a.example'\nusername = 'root'\nfingerprnt = ''\n[defaults]\ncpu.croes = 1\n": {
			`f.toml:1: default_host: no host is named "pve2"; did you mean pve1?`, ":3: hosts.pve1.endpoint: http://",
			":4: hosts.pve1.username: a user name needs its @realm",
			":5: hosts.pve1.fingerprnt: unknown key; did you mean fingerprint?", ":7: "},
		"[hosts.a]\n":                                            {"no endpoint", "no login"},
		host + "token_id = 'hunter2'\n":                          {"lacks its user@realm!"},
		host + "username = 'u@pve!t=hunter2'\n":                  {"this is an API token"},
		host + "api_token = 'u@pve!t=hunter2'\n":                 {"did you mean token_id?"},
		host + "token_id = 'u@pve!t=hunter2'\ntoken_secret='x'":  {"gives another"},
		token + "token_secret = 'u@pve!other=hunter2'\n":         {"another token"},
		token + "token_secret_env = 'hunter2-0000'\n":            {"not the name of an environment variable"},
		token + "token_secret = ['hunter2']\n":                   {"must be one text"},
		token + "password = 'hunter2'\n":                         {"did you mean token_secret?"},
		token + "token_secret = 'hunter2'\ntoken_secret_cmd='x'": {":5: hosts.a.token_secret_cmd: cannot be used together with token_secret"},
		token + "username = 'root@pam'\n":                        {"together with token_id"},
		token + "ca_file = 'x'\ninsecure = true\n":               {"together with ca_file"},
		token + "headers.X = \"a\\nhunter2\"\n":                  {"line break"},
		token + "headers = {'X: hunter2' = ''}\n":                {"header's name"},
		token + "parallel = 0\nread_only = 'maybe'\n":            {"from 1 to 64", "true or false"},
		token + "disk.storage = 'x'\ndefault_host = 'a'\n":       {"under [hosts.a.defaults]", "top of the file"},
		"[hosts.pve1.example]\nendpoint = 'x'\n":                 {"put the name in quotes"},
		"[[hosts]]\nendpoint = 'x'\n":                            {"single brackets"},
		"[host.a]\n":                                             {"did you mean hosts?"},
		"memory = '4G'\nendpoint = 'x'\n":                        {"under [defaults]", "under [hosts.NAME]"},
		"[hosts.'a/b']\nendpoint = 'x'\nusername = 'u@pam'\n":    {"cannot be the name of a host"},
		"[images.x]\nprofile = 'dos'\ncpu_level = 9\nsum = 1\n":  {"no url", "unknown profile", "from 1 to 4", "unknown key"},
		"version = 2\nnew_thing = 1\n":                           {":1: version: this file is for a newer pvefleet"},
		"version = 'one'\n":                                      {"write version = 1"},
		"fleet = 'x'\n[[vm]]\nname = 'a'\n":                      {"this is a fleet file"},
		manyHosts(MaxHosts + 1):                                  {"limit of 1,000"},
	} {
		_, err := Load(write(t, text))
		wantProblems(t, text, err, want...)
	}
}

func TestFleetErrors(t *testing.T) {
	const fleet = "fleet = 'x'\n[[vm]]\nname = 'a'\n"
	for text, want := range map[string][]string{
		fleet + "cpu.croes = 1\n[[vm]]\nname = 'b'\ncpu.croes = 2\n": {"f.toml:4: ", "f.toml:7: "},
		fleet + "token_secret_cmd = 'hunter2'\n":                     {":4: token_secret_cmd: a fleet file holds no connection details"},
		fleet + "[vm.on.a]\nendpoint = 'x'\npassword = 'hunter2'\n":  {"no connection details", "cloud_init.password"},
		fleet + "[hosts.a]\ntoken_secret = 'hunter2'\n":              {":4: hosts: a fleet file holds no connection details"},
		"version = 3\n" + fleet:                                      {"newer pvefleet"},
		read(t, "testdata/config-v1.toml"):                           {"this is a config.toml"},
	} {
		_, err := LoadFleet(write(t, text))
		wantProblems(t, text, err, want...)
	}
	loadFleet(t, write(t, fleet+"vars.endpoint = 'x'\neach.insecure = {}\n"))
}

func TestUnreadableFiles(t *testing.T) {
	_, err := Load(filepath.Join(t.TempDir(), "none.toml"))
	if wantProblems(t, "", err, "none.toml: cannot be read"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v is not fs.ErrNotExist", err)
	}
	_, err = LoadFleet(t.TempDir())
	wantProblems(t, "", err, "is a directory")
	_, err = Load("/dev/zero")
	wantProblems(t, "", err, "another device")
	_, err = Load(write(t, strings.Repeat("#", 8<<20+1)))
	wantProblems(t, "", err, "8 MiB")
	_, err = Load(write(t, "[hosts.a]\n"+numberedKeys(1500)))
	if problems, _ := errors.AsType[model.Problems](err); len(problems) != 1001 {
		t.Errorf("%d problems; want 1,000 and a last that says there are more", len(problems))
	}
	load(t, os.DevNull)
}

func numberedKeys(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "k%d = 1\n", i)
	}
	return text.String()
}

func TestPathsInAPipedFileStartFromTheWorkingDirectory(t *testing.T) {
	for _, path := range []string{"/dev/stdin", "/dev/fd/63", "/proc/self/fd/11"} {
		if got, want := folderOf(path), folderOf("f.toml"); got != want {
			t.Errorf("%s: %s; want %s", path, got, want)
		}
	}
}

func TestLocations(t *testing.T) {
	var got []string
	add := func(path string, err error) {
		check(t, err)
		got = append(got, path)
	}
	t.Setenv("HOME", "/home/u")
	t.Setenv("PVEFLEET_CONFIG", "")
	t.Setenv("XDG_CONFIG_HOME", "relative")
	t.Setenv("XDG_STATE_HOME", "")
	add(Path(""))
	add(StateDir())
	t.Setenv("XDG_CONFIG_HOME", "/xdg")
	add(Path(""))
	t.Setenv("PVEFLEET_CONFIG", "~/env.toml")
	add(Path(""))
	add(Path("flag.toml"))
	want := []string{
		"/home/u/.config/pvefleet/config.toml", "/home/u/.local/state/pvefleet", "/xdg/pvefleet/config.toml",
		"/home/u/env.toml", "flag.toml",
	}
	if !reflect.DeepEqual(got, want) {
		t.Error(got)
	}
}

func TestWithoutHOMENoLocationHasATilde(t *testing.T) {
	for _, name := range []string{"HOME", "PVEFLEET_CONFIG", "XDG_CONFIG_HOME", "XDG_STATE_HOME"} {
		t.Setenv(name, "")
	}
	wantAbsolute := func(path string, err error) {
		if !errors.Is(err, userdir.ErrNoHome) && (!filepath.IsAbs(path) || strings.Contains(path, "~")) {
			t.Errorf("got %q, %v", path, err)
		}
	}
	wantAbsolute(Path(""))
	wantAbsolute(Path("~/config.toml"))
	wantAbsolute(StateDir())
	wantAbsolute(resolvePath("~/ca.pem", "/etc"))
}

func manyHosts(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "[hosts.pve%d]\nendpoint = 'pve%[1]d.example'\ntoken_id = 'u@pve!t'\ndefaults.disk.storage = 'fast'\n", i)
	}
	return text.String()
}

func BenchmarkLoad(b *testing.B) {
	for _, count := range []int{100, MaxHosts} {
		path := write(b, manyHosts(count))
		b.Run(fmt.Sprint(count, " hosts"), func(b *testing.B) {
			for b.Loop() {
				load(b, path)
			}
		})
	}
}

func FuzzRead(f *testing.F) {
	f.Add(read(f, "testdata/config-v1.toml"))
	f.Add(read(f, "testdata/fleet-v1.toml"))
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range []format{configFile, fleetFile} {
			if _, problems := format.decode("f.toml", []byte(text)); problems != nil {
				continue
			}
			unchanged := func(root model.Value) (model.Value, error) { return root, nil }
			saved, err := format.patch("f.toml", []byte(text), unchanged)
			data := saved.data
			if err != nil || strings.TrimRight(string(data), "\r\n") != strings.TrimRight(text, "\r\n") {
				t.Errorf("saving %q unchanged gives %q, %v", text, data, err)
			}
		}
	})
}

func TestASemicolonInAValueDoesNotSplitItsProblem(t *testing.T) {
	_, err := Load(write(t, "[images.x]\nurl = 'a; b'\n"))
	problems, _ := errors.AsType[model.Problems](err)
	if len(problems) != 1 || problems[0].Cause != `no image is named "a; b"` || problems[0].Fix == "" {
		t.Errorf("got %#v", problems)
	}
}
