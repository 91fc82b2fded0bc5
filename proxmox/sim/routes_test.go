package sim

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"pvefleet/model/testenv"
	"pvefleet/proxmox/sim/param"
	"pvefleet/proxmox/sim/schema"
)

func TestRulesAgreeWithTheAPISchema(t *testing.T) {
	api, err := schema.Load(testenv.SharedFile(t, "proxmox/api-schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range allRoutes() {
		path := strings.Replace(strings.Join(r.template, "/"), "{kind}", "pci", 1)
		published, _, err := api.Rules(r.method, path)
		if err == nil {
			compareRules(t, r.method+" "+path+" ", r.rules, published)
		} else if r.method+" "+path != "POST /storage" {
			t.Error(err)
		}
	}
}

// compareRules lets the simulator take fewer parameters than Proxmox, but no others and no other values.
func compareRules(t *testing.T, where string, ours, published param.Rules) {
	sameBound := func(a, b *float64) bool { return a == b || a != nil && b != nil && *a == *b }
	for name, rule := range ours {
		want, exists := published[name]
		switch {
		case !exists:
			t.Errorf("%s%s is not in the schema", where, name)
		case rule.Numeric() != want.Numeric(),
			rule.Required != want.Required,
			rule.DefaultKey != want.DefaultKey,
			rule.Alias != want.Alias,
			rule.Format != "pve-vmid" && (!sameBound(rule.Min, want.Min) || !sameBound(rule.Max, want.Max)),
			rule.Enum != nil && !slices.Equal(rule.Enum, want.Enum),
			len(rule.Properties) != len(want.Properties):
			t.Errorf("%s%s is %+v, want %+v", where, name, rule, want)
		}
		compareRules(t, where+name+".", rule.Properties, want.Properties)
	}
}

// FuzzCall sends any parameters to any call: a host may refuse, but must not panic.
func FuzzCall(f *testing.F) {
	for index := range allRoutes() {
		f.Add(index, "")
		f.Add(
			index,
			"vmid=101&scsi0=local-lvm:0,import-from=local:import/demo.qcow2&ide2=none,size=5GiB&net0=virtio&boot=order=ide2",
		)
	}
	f.Fuzz(func(t *testing.T, index int, query string) {
		world, err := Start(Options{Hosts: []HostOptions{{Name: "pve1", VMs: 1}}, Fast: true})
		if err != nil {
			t.Fatal(err)
		}
		defer world.Close()
		host, r := world.hosts[0], allRoutes()[uint(index)%uint(len(allRoutes()))]
		path := strings.NewReplacer("{node}", "pve1", "{vmid}", "100", "{storage}", "local", "{volume}", demoImage, "{userid}", demoUser,
			"{tokenid}", "pvefleet", "{roleid}", "PVEAdmin", "{snapname}", "one", "{kind}", "usb", "{poolid}", "lab").
			Replace(strings.Join(r.template, "/"))
		params, _ := url.ParseQuery(query)
		params.Del("url")
		if got := (&call{host: host}).answer(
			Request{r.method, path, params},
			tokenHeader(host),
		); got.status == http.StatusNotImplemented {
			t.Errorf("%s %s: %s", r.method, path, got.reason)
		}
	})
}

func FuzzUpload(f *testing.F) {
	f.Add("--b\r\nContent-Disposition: form-data; name=\"filename\"; filename=\"a.raw\"\r\n\r\nabc\r\n--b--\r\n")
	f.Fuzz(func(t *testing.T, body string) {
		r, _ := http.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		r.Header.Set("Content-Type", "multipart/form-data; boundary=b")
		if file, err := readUpload(r, url.Values{}); err == nil && !strings.Contains(body, string(file.content())) {
			t.Errorf("the file %q is not in the body", file.content())
		}
	})
}

func TestProtectedCallsWaitForOneOfThreeWorkers(t *testing.T) {
	world, err := Start(Options{Hosts: Singles(1), Fast: true})
	if err != nil {
		t.Fatal(err)
	}
	defer world.Close()
	host, answered := world.hosts[0], make(chan string, 2)
	get := func(path string) {
		(&call{host: host}).answer(Request{Method: http.MethodGet, Path: path}, tokenHeader(host))
		answered <- path
	}
	for range 3 {
		host.nodes[0].workers <- struct{}{}
	}
	go get("/nodes/pve1/qemu")
	time.AfterFunc(20*time.Millisecond, func() { get("/version") })
	if first := <-answered; first != "/version" {
		t.Fatalf("%s did not wait", first)
	}
	<-host.nodes[0].workers
	<-answered
}

func tokenHeader(host *Host) http.Header {
	return http.Header{"Authorization": {"PVEAPIToken=" + host.TokenID + "=" + host.TokenSecret}}
}

func TestOnlyLoopbackIsDialled(t *testing.T) {
	for host, want := range map[string]bool{
		"127.0.0.1":         true,
		"::1":               true,
		"localhost":         true,
		"localhost.example": false,
		"192.0.2.1":         false,
		"":                  false,
	} {
		if isLoopback(host) != want {
			t.Errorf("isLoopback(%q) is %t", host, !want)
		}
	}
}
