package bench

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pvefleet/model"
	"pvefleet/model/testenv"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
)

// archiveFormats are the system's tools, at their default settings. Each writes to its standard output.
var archiveFormats = []struct{ ending, pack, unpack string }{
	{"xz", "xz -c", "xz -dc"},
	{"gz", "gzip -c", "gzip -dc"},
	{"zst", "zstd -c", "zstd -dc"},
	{"bz2", "bzip2 -c", "bzip2 -dc"},
	{"zip", "zip -qj -", "unzip -p"},
}

// BenchmarkUnpackAndUpload holds `images fetch` against the system's unpacker followed by curl. PVEFLEET_BENCH_DISK
// names a raw disk, whose archives are kept beside it. The first host needs a token, and one node or a shared
// image_storage.
func BenchmarkUnpackAndUpload(b *testing.B) {
	disk := os.Getenv("PVEFLEET_BENCH_DISK")
	if disk == "" {
		disk = smallDisk(b)
	}
	for _, format := range archiveFormats {
		b.Run(format.ending, func(b *testing.B) {
			h := realOrSimulated(b)
			host := h.Hosts[0]
			archive := disk + "." + format.ending
			if _, err := os.Stat(archive); err != nil {
				runTool(b, format.pack, disk, archive)
			}
			// The link gives the upload a name that nothing else on the host has.
			link := filepath.Join(b.TempDir(), fleetName+".raw."+format.ending)
			must(0, os.Symlink(must(filepath.Abs(archive))(b), link))(b)
			remove := func() { h.Succeed("images", "remove", "*"+fleetName+".raw*", "--host", host.Name, "--yes") }
			cpu := h.measure(0, nil, remove, "images", "fetch", link, "--host", host.Name, "--yes")

			unpacked := filepath.Join(b.TempDir(), fleetName+".raw")
			unpacking := runTool(b, format.unpack, archive, unpacked)
			uploading, nodeTask := uploadWithCurl(h, host, unpacked)
			ours, tools := float64(b.Elapsed())/float64(b.N), unpacking.wall+uploading.wall
			b.ReportMetric(nodeTask.Seconds(), "node-task-s")
			b.ReportMetric(unpacking.wall.Seconds(), "unpacker-s")
			b.ReportMetric(uploading.wall.Seconds(), "curl-s")
			b.ReportMetric(float64(unpacking.cpu+uploading.cpu)/float64(time.Millisecond), "tools-cpu-ms")
			b.ReportMetric(ours/float64(tools), "x-time")
			b.ReportMetric(ours/float64(tools+nodeTask), "x-time-with-task")
			b.ReportMetric(float64(cpu)/float64(unpacking.cpu+uploading.cpu), "x-cpu")
		})
	}
}

// smallDisk holds this program's code and then empty space, as a system's disk does.
func smallDisk(b *testing.B) string {
	code := must(os.ReadFile(must(os.Executable())(b)))(b)
	disk := filepath.Join(b.TempDir(), "disk.raw")
	must(0, os.WriteFile(disk, code, 0o600))(b)
	must(0, os.Truncate(disk, 64<<20))(b)
	return disk
}

type cost struct{ wall, cpu time.Duration }

func timeCommand(b *testing.B, command *exec.Cmd) cost {
	testenv.RequireProgram(b, command.Args[0])
	command.Stderr = os.Stderr
	began := time.Now()
	must(0, command.Run())(b)
	return cost{time.Since(began), command.ProcessState.UserTime() + command.ProcessState.SystemTime()}
}

func runTool(b *testing.B, tool, from, to string) cost {
	output := must(os.Create(to))(b)
	defer output.Close()
	words := append(strings.Fields(tool), from)
	command := exec.Command(words[0], words[1:]...)
	command.Stdout = output
	return timeCommand(b, command)
}

// uploadWithCurl also times the node's task, which copies the file into the storage. pvefleet waits for that, and
// curl does not.
func uploadWithCurl(h hosts, host model.Host, file string) (spent cost, nodeTask time.Duration) {
	b, ctx := h.b, h.b.Context()
	store := secrets.NewStore()
	client := proxmox.New(host.Host, store)
	defer client.Close()
	node := must(client.Resources(ctx))(b).Nodes[0].Name
	storage, _ := host.Defaults.Text("image_storage")
	storage = cmp.Or(storage, "local")
	command := exec.Command("curl", "--silent", "--show-error", "--fail", "--header", "@-",
		"--insecure", "--pinnedpubkey", trustedKey(b, host), "--form", "content=import", "--form", "filename=@"+file,
		host.Endpoint+"/api2/json"+proxmox.Path("nodes", node, "storage", storage, "upload"))
	secret := must(store.Secret(ctx, host.Host))(b)
	command.Stdin = strings.NewReader("Authorization: PVEAPIToken=" + host.TokenID + "=" + secret)
	var output strings.Builder
	command.Stdout = &output
	spent = timeCommand(b, command)

	var reply struct{ Data proxmox.UPID }
	must(0, json.Unmarshal([]byte(output.String()), &reply))(b)
	began := time.Now()
	must(client.Follow(ctx, reply.Data, nil))(b)
	nodeTask = time.Since(began)
	deletion := must(client.DeleteVolume(ctx, node, proxmox.FileVolume(storage, filepath.Base(file))))(b)
	must(client.Follow(ctx, deletion, nil))(b)
	return spent, nodeTask
}

// trustedKey is the key of the certificate that pvefleet trusts, as curl takes it.
func trustedKey(b *testing.B, host model.Host) string {
	probed := must(proxmox.Probe(b.Context(), host.Host))(b)
	address := must(url.Parse(host.Endpoint))(b).Host
	conn := must(tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true}))(b)
	defer conn.Close()
	leaf := conn.ConnectionState().PeerCertificates[0]
	if !probed.Trusted || fmt.Sprintf("%X", sha256.Sum256(leaf.Raw)) != strings.ReplaceAll(probed.Fingerprint, ":", "") {
		b.Fatalf("the certificate of %s is not trusted", host.Name)
	}
	sum := sha256.Sum256(leaf.RawSubjectPublicKeyInfo)
	return "sha256//" + base64.StdEncoding.EncodeToString(sum[:])
}
