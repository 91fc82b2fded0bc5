package setup

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/zalando/go-keyring"

	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/kit"
	"pvefleet/ui/uitest"
)

func TestEnterAloneLeadsFromAnAddressAndAPasswordToTheForm(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		u := newUser(t, window)
		u.open(New, "")
		u.WaitFor("Where is your Proxmox VE host?")
		u.Check("setup-address")
		u.answer(u.host.URL, u.host.Fingerprint[:47], u.host.Fingerprint[48:])
		u.Check("setup-certificate")
		equal(t, "the number of requests before the certificate is trusted", len(u.host.Requests()), 0)
		u.answer("", "Log in once", "root@pam")
		u.Type(u.host.RootPassword)
		u.WaitFor(strings.Repeat("•", len(u.host.RootPassword)))
		u.Check("setup-login")
		u.answer("", "Add the user pvefleet@pve", "Issue the token", "pveum user add pvefleet@pve")
		u.Press("down", "down")
		u.WaitFor("pveum role add FleetVMs", "VM.Snapshot.Rollback")
		u.Check("setup-changes")
		u.answer("", "Ready to save", "local-lvm", "vmbr0", "a new key", "in the config file")
		u.Check("setup-choices")
		equal(t, "the number of changes before saving", u.writes(""), 0)
		u.answer("", "Form opened for [pve1]", "Saved pve1")

		host := u.ready()
		equal(t, "the pin", host.Fingerprint, u.host.Fingerprint)
		equal(t, "the storage", text(host.Defaults, "disk.storage"), "local-lvm")
		public, _ := os.ReadFile(u.home + "/.ssh/id_ed25519.pub")
		equal(t, "the default key", text(u.config().Defaults, keysSetting)+"\n", string(public))
		equal(t, "the password in the file", strings.Contains(u.file(), u.host.RootPassword), false)
		u.neverDrew(u.host.RootPassword)
		u.neverDrew(host.Secret.Value)
	})
}

func TestASecondSetUpChangesNothing(t *testing.T) {
	u := newUser(t, uitest.Small)
	u.setUp()
	file, writes := u.file(), u.writes("")
	u.open(New, "")
	u.answer(u.host.URL, "Log in once", "signed by the cluster's CA")
	u.answer(u.host.RootPassword, "The host needs no change")
	u.answer("", "Form opened for [pve1]")
	equal(t, "the config", u.file(), file)
	equal(t, "the number of changes", u.writes(""), writes)
}

func TestBroadPrivilegesAreOfferedAndOffByDefault(t *testing.T) {
	u := newUser(t, uitest.Small)
	u.host.AddBackupJob("nightly", 999)
	u.setUp()
	granted := func() string {
		client := proxmox.New(u.ready().Host, secrets.NewStore())
		defer client.Close()
		has, err := client.Permissions(t.Context())
		return fmt.Sprint(has.Has("/", "Sys.Console"), has.Has("/", "Sys.Modify"), err)
	}
	equal(t, "the grants by default", granted(), "false false <nil>")

	u.open(New, "")
	u.answer(u.host.URL, "Log in once", "Grant HA", "Grant backups")
	u.Type(u.host.RootPassword)
	u.Press("down", "space")
	u.WaitFor("Sys.Console", "move any")
	u.Press("down")
	u.WaitFor("Sys.Modify", "delete any backup")
	u.Check("setup-grants")
	u.answer("", "May pvefleet make 2 changes", "FleetHA")
	u.Press("esc", "space")
	u.answer("", "May pvefleet make 6 changes")
	u.answer("", "Ready to save")
	u.answer("", "Form opened for [pve1]")
	equal(t, "the grants that were asked for", granted(), "true true <nil>")
}

func TestErrorsAndGoingBackLoseNoTyping(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		u := newUser(t, window)
		u.open(New, "")
		u.answer("", "the address is empty")
		u.host.Refuse()
		u.answer(u.host.URL, "check the address")
		u.Check("setup-unreachable")
		u.host.Restore()
		u.answer("", "certificate?")
		u.answer("", "Log in once")
		u.answer(u.host.RootPassword+"q", "refused this login")
		u.Check("setup-refused")
		u.Press("backspace")
		u.answer("", "May pvefleet make")
		u.answer("", "Ready to save")
		u.answer(" x", "cannot be the name of a host")
		u.Press("backspace", "backspace")
		u.Type("-attic")
		u.Press("esc", "esc", "esc", "esc")
		u.WaitFor("Where is", u.host.URL)
		u.answer("", "Log in once")
		u.answer("", "May pvefleet make")
		u.answer("", "pve1-attic")
		u.answer("", "Form opened for [pve1-attic]")
		u.ready()
	})
}

func TestASecondFactorIsAskedFor(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		const seed = "JBSWY3DPEHPK3PXP"
		u := newUser(t, window)
		u.host.AddUser(sim.User{ID: "root@pam", Password: "ab[c&d%e ?q", TOTPSecret: seed})
		u.toLogin()
		u.answer("ab[c&d%e ?q", "TOTP code")
		u.Check("setup-code")
		u.answer("12", "was refused")
		u.answer(sim.TOTPCode(seed, time.Now()), "May pvefleet make")
		u.Press("esc")
		u.WaitFor("Log in once")
		u.answer("", "May pvefleet make")
		u.answer("", "Ready to save")
		u.answer("", "Form opened")
		u.ready()
	})
}

func TestAPastedTokenIsCheckedAndNothingIsChanged(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		u := newUser(t, window)
		secret := u.host.AddToken("ops@pve!fleet", nil)
		u.toLogin()
		u.Press("ctrl+t")
		u.Paste("PVEAPIToken=ops@pve!fleet=" + secret + "\n")
		u.WaitFor("ops@pve!fleet", "•••")
		u.Check("setup-token")
		u.answer("", "Not everything will work", "pveum acl modify")
		u.Check("setup-checks")
		u.host.AddToken("ops@pve!fleet", sim.ACL{"/": {"Administrator"}})
		u.Press("r")
		u.WaitFor("Ready to save")
		u.answer("", "Form opened for [pve1]")
		equal(t, "the token", u.ready().TokenID, "ops@pve!fleet")
		equal(t, "the number of changes", u.writes(""), 0)
		u.neverDrew(secret)
	})
}

func TestEveryChoiceCanBeChanged(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		u := newUser(t, window)
		keyring.MockInit()
		u.host.AddStorage(sim.Storage{ID: "tank", Type: "zfspool", Size: 50 << 30})
		u.host.AddBridge(sim.Bridge{Name: "vmbr1", Comment: "lab"})
		own := newKey(t, u.home, "me@desk")
		pasted := newKey(t, t.TempDir(), "me@phone") + "\n" + newKey(t, t.TempDir(), "a, b")
		typed := newKey(t, t.TempDir(), "typed")
		u.write(u.home+"/.ssh/authorized_keys", newKey(t, t.TempDir(), "someone@else"))
		u.toChoices()
		u.Press("down", "space")
		u.answer("tank", "Ready to save")
		u.Press("down", "space")
		u.answer("vmbr1", "Ready to save")
		u.Press("down", "space")
		u.WaitFor("[✓]", "me@desk", "someone@else")
		private, _ := os.ReadFile(u.home + "/.ssh/id_ed25519")
		u.Paste(string(private))
		u.WaitFor("this is a private key")
		u.Paste(strings.ReplaceAll(pasted, "\n", "\r"))
		u.Press("a")
		u.Paste(pasted)
		u.answer("", "more than one key")
		u.Press("ctrl+u")
		u.Paste(typed)
		u.answer("", "typed (ed25519)")
		u.Check("setup-keys")
		u.answer("", "4 keys")
		u.Press("down", "space")
		u.WaitFor("● in the system keyring")
		u.Check("setup-choices-many")
		u.answer("", "Form opened")

		host := u.ready()
		equal(t, "the storage and bridge", text(host.Defaults, "disk.storage")+" "+text(host.Defaults, "network.bridge"),
			"tank vmbr1")
		equal(t, "the secret in the file", host.Secret, hostconfig.Credential{})
		equal(t, "the keys", text(u.config().Defaults, keysSetting), own+"\n"+pasted+"\n"+typed)
	})
}

func TestATokenOutlastsAFailedSave(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		u := newUser(t, window)
		keyring.MockInit()
		u.toChoices()
		keyring.MockInitWithError(os.ErrPermission)
		u.Press("up", "up", "space")
		u.answer("", "cannot save to the system keyring", "The new token is kept")
		u.Check("setup-save-failed")
		u.Press("q")
		u.WaitFor("You would lose the secret of the new token")
		u.Press("n", "esc")
		u.WaitFor("The token is made")
		u.Press("esc")
		u.WaitFor("Leave set-up?", "pveum user token remove")
		u.Press("n", "space")
		u.write(u.path, "[broken")
		u.answer("", "was not changed")
		u.Press("i")
		u.WaitFor("The new token", "pvefleet@pve!")
		u.Press("esc")
		u.WaitGone("Keep it safe")
		u.write(u.path, "# mine\n")
		u.answer("", "Form opened")
		u.ready()
		equal(t, "the number of tokens", u.writes("/token/"), 1)
	})
}

func TestAFailedChangeIsTakenUpAgain(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		u := newUser(t, window)
		u.toChoices()
		u.host.Intercept(func(request sim.Request) sim.Fault {
			if request.Method == http.MethodPut {
				return sim.Fault{Status: 500, Message: "cluster not ready - no quorum?"}
			}
			return sim.Fault{}
		})
		u.answer("", "no quorum", "✓ Add the user", "✗ Grant")
		u.Check("setup-change-failed")
		u.host.Intercept(nil)
		u.answer("", "Form opened")
		u.ready()
		pairs, _ := os.ReadDir(u.home + "/.ssh")
		equal(t, "the number of key files", len(pairs), 2)
	})
}

func TestAnUnwritableConfigIsFoundBeforeAnyChange(t *testing.T) {
	u := newUser(t, uitest.Small)
	u.toChoices()
	u.write(u.home+"/.config", "a file in the folder's place")
	u.answer("", "cannot save")
	equal(t, "the number of changes", u.writes(""), 0)
}

func TestAWaitCanBeCancelledAndTakesNoTyping(t *testing.T) {
	u := newUser(t, uitest.Small)
	u.host.Silence()
	u.open(New, "")
	u.answer(u.host.URL, "Connecting to")
	u.Type("q-typed-ahead")
	u.Press("esc")
	u.WaitGone("Connecting to")
	u.neverDrew("q-typed-ahead")
	u.host.Restore()
	u.answer("", "certificate?")
}

func TestTheDemoStaysInsideItself(t *testing.T) {
	u := newUser(t, uitest.Small)
	keyring.MockInit()
	newKey(t, u.home, "me@desk")
	_, cfg := simtest.Start(t)
	u.path, u.demo = cfg.Path, true
	u.open(New, "")
	u.Press("ctrl+u")
	u.answer(u.host.URL, "the demo reaches only")
	u.Press("ctrl+u")
	u.answer(cfg.Hosts[0].Endpoint, "Use an API token")
	u.answer("", "Ready to save")
	equal(t, "an offer of the keyring", strings.Contains(u.Text(), "in the system keyring"), false)
	u.Press("down", "down", "down", "space")
	u.WaitFor("Which keys")
	equal(t, "an offer of the user's keys", strings.Contains(u.Text(), ".ssh"), false)
	u.answer("", "Ready to save")
	u.answer("", "Form opened for [pve1]")

	u.open(New, "pve1")
	u.Press("down", "ctrl+u")
	u.answer(u.host.URL, "the demo reaches only")
	files, _ := os.ReadDir(u.home)
	equal(t, "the number of files at home", len(files), 1)
}

func TestLongListsBreakBetweenItems(t *testing.T) {
	lines := hangLists("$ ", kit.Style{}, "add VM.Audit,VM.Clone,VM.Migrate now", 22)
	equal(t, "the text", strings.Join(lines, "|"), "$ add|  VM.Audit,VM.Clone,|  VM.Migrate now")
}

func TestEveryPageFitsTheSmallestWindow(t *testing.T) {
	u := newUser(t, uitest.Window{Width: 60, Height: 16})
	u.open(New, "")
	for _, step := range [][2]string{{u.host.URL, "certificate?"}, {"", "Password"},
		{u.host.RootPassword, "May pvefleet"}, {"", "Read-only"}} {
		u.answer(step[0], step[1])
		u.Check("setup-least")
	}
}

func TestAReadOnlyConfigIsFoundEvenIfNoKeyIsSaved(t *testing.T) {
	u := newUser(t, uitest.Small)
	u.write(u.path, "[defaults]\ncloud_init.ssh_keys = []\n")
	if err := os.Chmod(u.path, 0o400); err != nil {
		t.Fatal(err)
	}
	u.toChoices()
	u.answer("", "it is read-only", "✗ Save pve1")
	equal(t, "the number of changes", u.writes(""), 0)
}

func TestABadHeaderIsFoundBeforeTheLogin(t *testing.T) {
	u := newUser(t, uitest.Small)
	u.open(New, "")
	u.Type(u.host.URL)
	u.Press("down")
	u.answer("X Gate: a", "✗ headers: a header's name has a character")
}
