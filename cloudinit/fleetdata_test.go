package cloudinit

import (
	"fmt"
	"net/netip"
	"testing"

	"pvefleet/model"
)

func TestGuestLearnsItsPlaceAndPeers(t *testing.T) {
	guest := testGuest(func(vm *model.VM) { vm.Vars = map[string]string{"site": "ams", "motd-text": "it's $HOME"} })
	guest.Secrets = map[string]string{"K3S_TOKEN": "a b"}
	guest.Peers = NewPeers([]Peer{
		{"cp-1", netip.MustParseAddr("192.0.2.10"), netip.MustParseAddr("2001:db8::10")}, {Name: "db.lab"},
	})
	equal(t, "files", configOf(t, guest).Files, []writtenFile{
		{Path: envPath, Owner: "root:root", Permissions: "0644", Content: `PVEFLEET_NAME=web-2
PVEFLEET_FLEET=k3s
PVEFLEET_HOST=pve1
PVEFLEET_NODE=node-a
PVEFLEET_N=2
PVEFLEET_EACH=prod
PVEFLEET_VAR_MOTD_TEXT='it'\''s $HOME'
PVEFLEET_VAR_SITE=ams
PVEFLEET_PEERS='cp-1 db.lab'
PVEFLEET_PEER_CP_1=192.0.2.10
PVEFLEET_PEER6_CP_1=2001:db8::10
`},
		{Path: secretsPath, Owner: "root:root", Permissions: "0600", Content: "K3S_TOKEN='a b'\n"},
	})
	equal(t, "meta-data", decode[any](t, rendered(t, guest)[metaDataFile]), decode[any](t, `
instance-id: pvefleet-0123
local-hostname: web-2
pvefleet:
  {name: web-2, fleet: k3s, host: pve1, node: node-a, n: "2", each: prod, vars: {site: ams, motd-text: it's $HOME},
   peers: {cp-1: {ipv4: 192.0.2.10, ipv6: "2001:db8::10"}, db.lab: {}}}`))
}

func TestPeersMayNotShareAVariable(t *testing.T) {
	guest := testGuest(nil)
	guest.Peers = NewPeers([]Peer{{Name: "db-1"}, {Name: "db.1"}})
	_, err := Render(guest)
	contains(t, fmt.Sprint(err), "db-1 and db.1")
}

func BenchmarkRender(b *testing.B) {
	for _, peers := range []int{0, 100, 1000, 10000} {
		guest := testGuest(everything)
		guest.Peers = NewPeers(workers(peers))
		b.Run(fmt.Sprint(peers, "peers"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Render(guest); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
