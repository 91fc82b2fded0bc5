package setup

import (
	"strings"
	"testing"

	"github.com/zalando/go-keyring"

	"pvefleet/model/hostconfig"
	"pvefleet/proxmox/sim"
	"pvefleet/ui/uitest"
)

func TestEditingKeepsTheRestOfTheFile(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		u := newUser(t, window)
		u.setUp()
		u.open(New, "pve1")
		u.write(u.path, strings.Replace(u.file(), "endpoint =", "parallel = 3 # by hand, meanwhile\nendpoint =", 1))
		u.Press("down", "down")
		u.answer("X-Gate", "write a header as Name: value")
		u.Type(": a;b=c")
		u.Press("down", "down")
		u.Type("prod, @lab")
		u.Press("down", "space")
		u.WaitFor("● yes")
		u.Check("setup-edit")
		u.Press("esc")
		u.WaitFor("Go back without saving?")
		u.Press("n")
		u.answer("", "Home is shown", "Saved pve1")
		host := u.ready()
		equal(t, "the header", host.Headers["X-Gate"], "a;b=c")
		equal(t, "the groups", strings.Join(host.Groups, " "), "prod lab")
		equal(t, "read-only", host.ReadOnly, true)
		equal(t, "the line written by hand", strings.Contains(u.file(), "parallel = 3 # by hand, meanwhile"), true)
	})
}

func TestASecretInTheKeyringFollowsItsHostToANewAddress(t *testing.T) {
	u := newUser(t, uitest.Small)
	keyring.MockInit()
	u.toChoices()
	u.Press("up", "up", "space")
	u.answer("", "Form opened")
	u.open(New, "pve1")
	u.Press("down", "ctrl+u")
	address := strings.Replace(u.host.URL, "127.0.0.1", "localhost", 1)
	u.answer(address, "Saved pve1")
	host := u.ready()
	equal(t, "the endpoint", host.Endpoint, address)
	equal(t, "the secret in the file", host.Secret, hostconfig.Credential{})
}

func TestDoctorLeadsToAChangedCertificate(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		u := newUser(t, window)
		u.setUp()
		renewed, requests := u.host.ChangeAuthority(), len(u.host.Requests())
		u.open(Doctor, "pve1")
		u.WaitFor("pve1 is not ready", "the certificate has changed")
		u.Check("doctor-certificate")
		u.answer("", "another than the pinned one", "fix it")
		u.answer("", renewed[:47], u.host.Fingerprint[:47])
		u.Check("setup-edit-certificate")
		u.Press("enter") // which is not enough
		equal(t, "the number of requests", len(u.host.Requests()), requests)
		u.Press("y")
		u.WaitFor("pve1 is ready")
		u.Check("doctor-ready")
		equal(t, "the pin", u.ready().Fingerprint, renewed)
	})
}

func TestALostSecretIsFixedWithAnotherToken(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		for name, reach := range map[string]func(*user){
			"doctor": func(u *user) {
				u.open(Doctor, "pve1")
				u.WaitFor("no token secret", "type secret")
				u.Check("doctor-secret")
			},
			"edit": func(u *user) {
				u.open(New, "pve1")
				u.WaitFor("its secret cannot be read", "fix it")
			},
		} {
			t.Run(name, func(t *testing.T) {
				u := newUser(t, window)
				u.setUp()
				old := u.ready()
				u.write(u.path, strings.Replace(u.file(), `token_secret = "`+old.Secret.Value+`"`, "", 1))
				reach(u)
				u.answer("", "Log in once")
				u.answer(u.host.RootPassword, "make 1 change", "Issue the token")
				u.answer("", "Ready to save")
				u.answer("", "Saved pve1")
				equal(t, "the token", u.ready().TokenID, old.TokenID+"-2")
			})
		}
	})
}

func TestDoctorShowsAFixAndChecksAgain(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		u := newUser(t, window)
		secret := u.host.AddToken("ops@pve!fleet", nil)
		u.write(u.path, "[hosts.pve1]\nendpoint = '"+u.host.URL+"'\nfingerprint = '"+u.host.Fingerprint+"'\ntoken_id = 'ops@pve!fleet="+secret+"'\n")
		u.open(Doctor, "pve1")
		u.WaitFor("pve1 is not ready", "pveum acl modify / --roles FleetVMs")
		u.Check("doctor-privileges")
		u.Press("c")
		u.WaitFor("Copied pveum role add")
		u.host.AddToken("ops@pve!fleet", sim.ACL{"/": {"Administrator"}})
		u.Press("r")
		u.WaitFor("pve1 is ready")
	})
}

func TestDoctorOffersSetUpOnlyWhereItHelps(t *testing.T) {
	u := newUser(t, uitest.Small)
	u.setUp()
	u.host.RemoveStorage("pvefleet")
	u.open(Doctor, "pve1")
	u.WaitFor("enter set up")
	u.answer("", "Log in once")
	u.answer(u.host.RootPassword, "Add the storage pvefleet")
	u.answer("", "Ready to save")
	u.answer("", "pve1 is ready")
	equal(t, "the number of tokens", u.writes("/token/"), 1)
	u.host.RemoveStorage("local-lvm")
	u.Press("r")
	u.WaitFor("no storage takes VM disks")
	u.answer("", "nothing that set-up would fix")
}

func TestRenaming(t *testing.T) {
	u := newUser(t, uitest.Small)
	u.setUp()
	u.write(u.path, "default_host = 'pve1'\n"+u.file()+"\n# spare\n[hosts.pve12]\nendpoint = 'pve12.example'\nusername = 'root@pam'\n")
	before := u.file()
	u.open(Doctor, "pve1")
	u.WaitFor("pve1 is ready")
	u.Press("e")
	u.answer("2", "another host is called pve12")
	u.answer(" x", "cannot be the name of a host")
	u.Press("ctrl+u")
	u.answer("attic", "Home is shown", "Saved attic")
	equal(t, "the config", u.file(), strings.NewReplacer("'pve1'", "'attic'", "pve1]", "attic]", "hosts.pve1.",
		"hosts.attic.").Replace(before))
}

func TestAnOpenFormWritesOnlyWhatItsUserChanged(t *testing.T) {
	u := newUser(t, uitest.Small)
	u.setUp()
	u.open(New, "pve1")
	u.WaitFor("Edit pve1")
	meanwhile := "read_only = true\ngroups = ['lab']\nheaders.X-Route = 'pve'\nendpoint ="
	u.write(u.path, strings.Replace(u.file(), "endpoint =", meanwhile, 1))
	u.Press("down", "down", "down")
	u.answer("prod", "Saved pve1")
	host := u.ready()
	equal(t, "the groups", strings.Join(host.Groups, " "), "lab prod")
	equal(t, "read-only", host.ReadOnly, true)
	equal(t, "the header", host.Headers["X-Route"], "pve")
}
