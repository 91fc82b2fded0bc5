package demo

import (
	"testing"

	"pvefleet/model/catalogue"
	"pvefleet/model/config"
	"pvefleet/proxmox/sim"
)

func TestTheCatalogueNeedsNoPublisher(t *testing.T) {
	world, path, err := Start(t.TempDir(), sim.Options{Hosts: Singles(1, 0), Fast: true})
	if err != nil {
		t.Fatal(err)
	}
	defer world.Close()
	loaded, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range catalogue.Images() {
		got, err := catalogue.Resolve(want.Written, "", loaded.Images)
		want.ChecksumURL = ""
		want.Checksum = got.Checksum
		want.Title = got.Title
		if err != nil || got != want {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
}
