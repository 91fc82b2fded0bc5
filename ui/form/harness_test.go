package form

import (
	"crypto/ed25519"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/nav"
	"pvefleet/ui/uitest"
)

// formTest is three simulated hosts, and a home and a working folder of the test's own.
type formTest struct {
	*uitest.Terminal
	t        *testing.T
	world    *sim.World
	cfg      *model.Config
	home     string
	stateDir string
	demo     bool
	screen   *Screen // to be read only once the program has ended
	requests chan plan.Request
}

func newFormTest(t *testing.T) *formTest {
	r := &formTest{t: t, home: t.TempDir(), stateDir: t.TempDir(), requests: make(chan plan.Request, 8)}
	r.world, r.cfg = simtest.Start(t, sim.Singles(3)...)
	t.Setenv("HOME", r.home)
	t.Setenv("SSH_AUTH_SOCK", "")
	t.Chdir(t.TempDir())
	return r
}

// configure adds to config.toml.
func (r *formTest) configure(more string) {
	r.t.Helper()
	write(r.t, r.cfg.Path, read(r.t, r.cfg.Path)+"\n"+more)
	var err error
	if r.cfg, err = config.Load(r.cfg.Path); err != nil {
		r.t.Fatal(err)
	}
}

func (r *formTest) open(window uitest.Window, start nav.FormStart) *formTest {
	env := uitest.Env(r.t, r.cfg)
	env.StateDir, env.Demo = r.stateDir, r.demo
	env.Routes.Review = func(_ *nav.Env, request plan.Request) nav.Screen {
		r.requests <- request
		return uitest.Placeholder("Review", "Review opened")
	}
	r.Terminal = uitest.Screen(r.t, window, env, func(env *nav.Env) nav.Screen {
		r.screen = New(env, start)
		return r.screen
	})
	return r
}

// find goes to a key through the search.
func (r *formTest) find(key string) {
	r.Press("ctrl+f")
	r.Type(key)
	r.Press("enter")
}

func (r *formTest) fill(key, text string) {
	r.find(key)
	r.Press("ctrl+u")
	r.Type(text)
}

// review submits the form, and gives the fleet that the review is opened for.
func (r *formTest) review() *model.Fleet {
	r.t.Helper()
	r.Press("ctrl+r")
	return r.reviewed()
}

func (r *formTest) reviewed() *model.Fleet {
	r.t.Helper()
	select {
	case request := <-r.requests:
		r.WaitFor("Review opened")
		return request.Fleet
	case <-time.After(30 * time.Second):
		r.t.Fatalf("no review was opened:\n%s", r.Text())
		return nil
	}
}

// waitLine waits for a line that has these words in this order, whatever the spacing.
func (r *formTest) waitLine(words string) {
	r.t.Helper()
	r.WaitUntil(words, func(screen string) bool {
		for line := range strings.Lines(strings.ReplaceAll(screen, "›", " ")) {
			if strings.Contains(strings.Join(strings.Fields(line), " ")+" ", words+" ") {
				return true
			}
		}
		return false
	})
}

// wantLayer checks some keys of a layer; "" is unset.
func wantLayer(t *testing.T, layer model.Layer, want map[string]string) {
	t.Helper()
	for key, text := range want {
		if got, _ := layer.Text(key); got != text {
			t.Errorf("%s = %q, want %q", key, got, text)
		}
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func publicKey(t *testing.T, comment string) string {
	t.Helper()
	public, _, _ := ed25519.GenerateKey(nil)
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) + " " + comment
}
