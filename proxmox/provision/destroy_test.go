package provision

import (
	"net/http"
	"testing"

	"pvefleet/proxmox/inventory"
)

func TestAPlanToDestroyReadsEachOfTheClustersListsOnce(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.apply("name = \"w-{n}\"\ncount = 6")
	for _, path := range []string{"/cluster/resources", "/access/acl", "/cluster/backup", "/cluster/replication"} {
		before := b.requests(http.MethodGet, path)
		b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Names: []string{"w-*"}}))
		b.wantSame("reads of "+path, b.requests(http.MethodGet, path)-before, 1)
	}
}
