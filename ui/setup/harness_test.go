package setup

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zalando/go-keyring"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/setup"
	"pvefleet/proxmox/setup/sshkeys"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/nav"
	"pvefleet/ui/uitest"
)

const keysSetting = "cloud_init.ssh_keys"

// user is someone with an empty home folder, no SSH agent and no keyring, and a host as installed.
type user struct {
	*uitest.Terminal
	t          *testing.T
	window     uitest.Window
	home, path string
	host       *sim.Host
	demo       bool
}

func newUser(t *testing.T, window uitest.Window) *user {
	t.Helper()
	home := t.TempDir()
	for name, value := range map[string]string{"HOME": home, "XDG_CONFIG_HOME": home + "/.config",
		"XDG_STATE_HOME": home + "/.state", "SSH_AUTH_SOCK": "", "PVEFLEET_CONFIG": ""} {
		t.Setenv(name, value)
	}
	keyring.MockInitWithError(keyring.ErrUnsupportedPlatform)
	world, _ := simtest.Start(t, sim.HostOptions{Name: "pve1", Fresh: true})
	return &user{t: t, window: window, home: home, path: home + "/.config/pvefleet/config.toml", host: world.Host("pve1")}
}

func (u *user) open(screen func(*nav.Env, string) nav.Screen, host string) {
	u.t.Helper()
	cfg, err := config.Load(u.path)
	if err != nil {
		cfg = &model.Config{Path: u.path}
	}
	env := uitest.Env(u.t, cfg)
	env.ConfigPath, env.Demo, env.Routes.Setup = u.path, u.demo, New
	u.Terminal = uitest.Screen(u.t, u.window, env, func(env *nav.Env) nav.Screen { return screen(env, host) })
}

// answer types text, presses enter, and waits for what comes next.
func (u *user) answer(text string, next ...string) {
	u.t.Helper()
	u.Type(text)
	u.Press("enter")
	u.WaitFor(next...)
}

func (u *user) toLogin() {
	u.t.Helper()
	u.open(New, "")
	u.answer(u.host.URL, "Is this your host's certificate?")
	u.answer("", "Log in once")
}

func (u *user) toChoices() {
	u.t.Helper()
	u.toLogin()
	u.answer(u.host.RootPassword, "May pvefleet make")
	u.answer("", "Ready to save")
}

func (u *user) setUp() {
	u.t.Helper()
	u.toChoices()
	u.answer("", "Form opened for [pve1]")
}

func (u *user) config() *model.Config {
	u.t.Helper()
	cfg, err := config.Load(u.path)
	if err != nil {
		u.t.Fatal(err)
	}
	return cfg
}

func (u *user) file() string {
	u.t.Helper()
	text, err := os.ReadFile(u.path)
	if err != nil {
		u.t.Fatal(err)
	}
	return string(text)
}

func (u *user) write(path, text string) {
	u.t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		u.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		u.t.Fatal(err)
	}
}

// ready fails the test unless the only saved host passes every check with nothing but what is saved.
func (u *user) ready() model.Host {
	u.t.Helper()
	hosts := u.config().Hosts
	if len(hosts) != 1 {
		u.t.Fatalf("%d hosts are saved", len(hosts))
	}
	client := proxmox.New(hosts[0].Host, secrets.NewStore())
	defer client.Close()
	if findings := setup.Doctor(u.t.Context(), client, hosts[0].Defaults); setup.Worst(findings) != setup.OK {
		u.t.Errorf("the saved host is not ready: %+v", findings)
	}
	return hosts[0]
}

// writes counts the changes that the host was asked for under paths with this in them.
func (u *user) writes(path string) (count int) {
	for _, request := range u.host.Requests() {
		if request.Method != http.MethodGet && request.Path != "/access/ticket" && strings.Contains(request.Path, path) {
			count++
		}
	}
	return count
}

func (u *user) neverDrew(secret string) {
	u.t.Helper()
	if strings.Contains(u.Output(), secret[:8]) || strings.Contains(u.Text(), secret[:8]) {
		u.t.Error("a secret was drawn")
	}
}

func newKey(t *testing.T, home, comment string) string {
	t.Helper()
	key, err := sshkeys.Generate(home, comment)
	if err != nil {
		t.Fatal(err)
	}
	return key.Line
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func text(layer model.Layer, key string) string {
	value, _ := layer.Text(key)
	return value
}
