package sim

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"time"
)

func mayUseNetwork(c *call) error {
	if c.can("/", "Sys.Audit") && c.can("/", "Sys.Modify") || c.can("/nodes/"+c.path["node"], "Sys.AccessNetwork") {
		return nil
	}
	return forbidden("")
}

func mayDownload(c *call) error {
	if err := c.need("/storage/"+c.path["storage"], "Datastore.AllocateTemplate"); err != nil {
		return err
	}
	return mayUseNetwork(c)
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

func isLoopbackURL(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && isLoopback(parsed.Hostname())
}

// dialLoopback is the simulator's only way out, so not even a redirect leaves this machine.
func dialLoopback(ctx context.Context, network, address string) (net.Conn, error) {
	if host, _, _ := net.SplitHostPort(address); !isLoopback(host) {
		return nil, errors.New("a simulated host reaches loopback only")
	}
	return (&net.Dialer{}).DialContext(ctx, network, address)
}

// fetch asks for the call's URL, and lets others use the host until read returns.
func (c *call) fetch(method string, interrupt <-chan struct{}, read func(*http.Response) error) error {
	c.host.unlock()
	defer c.host.lock()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		select {
		case <-interrupt:
		case <-c.host.world.done:
		case <-ctx.Done():
		}
		cancel()
	}()
	request, err := http.NewRequestWithContext(ctx, method, c.params["url"], nil)
	if err != nil {
		return err
	}
	client := http.Client{Transport: &http.Transport{
		DialContext:        dialLoopback,
		DisableKeepAlives:  true,
		DisableCompression: true,
		TLSClientConfig:    &tls.Config{InsecureSkipVerify: c.params["verify-certificates"] == "0"},
	}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return read(response)
}

// inventedImage has the sizes that a cloud image of that distribution usually has.
func inventedImage(address string) *image {
	for _, usual := range []struct {
		word         string
		length, size int64
	}{
		{"alpine", 180 * mib, 202 * mib}, {"ubuntu", 596 * mib, 3584 * mib}, {"fedora", 532 * mib, 5 * gib},
		{"rocky", 618 * mib, 10 * gib}, {"alma", 486 * mib, 10 * gib}, {"centos", 920 * mib, 10 * gib},
	} {
		if strings.Contains(strings.ToLower(address), usual.word) {
			return qcow2Image(usual.length, usual.size)
		}
	}
	return qcow2Image(324*mib, 3*gib)
}

func (c *call) queryURL() (any, error) {
	address := c.params["url"]
	metadata := object{
		"filename": path.Base(address),
		"size":     inventedImage(address).length,
		"mimetype": "application/octet-stream",
	}
	if !isLoopbackURL(address) {
		return metadata, nil
	}
	return metadata, c.fetch(http.MethodHead, nil, func(response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return refuse("invalid server response: '%s'", response.Status)
		}
		metadata["size"] = response.ContentLength
		metadata.with("mimetype", response.Header.Get("Content-Type"))
		return nil
	})
}

func (c *call) download(st *store) (any, error) {
	content := c.params["content"]
	switch {
	case !st.files:
		return nil, refuse("can't upload to storage type '%s', not a file based storage!", st.Type)
	case !st.holds(content):
		return nil, refuse("storage '%s' is not configured for content-type '%s'", st.ID, content)
	}
	v, err := c.targetFile(st)
	if err != nil {
		return nil, err
	}
	return c.fork("download", path.Base(v.name), func(t *task) error { return t.downloadTo(v) })
}

func (t *task) downloadTo(v *volume) error {
	if t.params["compression"] != "" && v.content != "iso" {
		return refuse("decompression not supported for %s", v.content)
	}
	address := t.params["url"]
	t.logf("downloading %s to %s", address, v.path())
	if present := v.store.volumes[v.name]; present != nil {
		if t.params["checksum"] == "" {
			return refuse("refusing to override existing file '%s'", v.path())
		}
		err := t.verifyChecksum(present.data,
			"calculating checksum of existing file...", "OK, got correct file already, no need to download")
		if err != nil {
			return refuse("%v, aborting", err)
		}
		return nil
	}
	t.logf("--%s--  %s", time.Now().Format(time.DateTime), address)
	if err := t.work(300 * time.Millisecond); err != nil {
		return err
	}
	file, err := t.wget(address)
	if err != nil {
		return err
	}
	if err := v.store.checkRoom(file.length); err != nil {
		t.logf("Cannot write to '%s' (%v).", v.path(), err)
		return refuse("download failed: exit code 3")
	}
	temporary := fmt.Sprintf("%s.tmp_dwnl.%d", v.path(), t.pid)
	t.logf("%s (88.4 MB/s) - '%s' saved [%d/%[3]d]", time.Now().Format(time.DateTime), temporary, file.length)
	if err := t.verifyChecksum(file, "calculating checksum...", "OK, checksum verified"); err != nil {
		return err
	}
	if err := v.storeFile(file, temporary); err != nil {
		return refuse("failed to verify file: %v", err)
	}
	t.logf("download of '%s' to '%s' finished", address, v.path())
	return nil
}

// wget fetches from loopback, pretends for any other address, and logs like the real one.
func (t *task) wget(address string) (*image, error) {
	file := inventedImage(address)
	status := "200 OK"
	if isLoopbackURL(address) {
		err := t.fetch(http.MethodGet, t.interrupt, func(response *http.Response) (err error) {
			file = nil
			status = response.Status
			if response.StatusCode == http.StatusOK {
				file, err = readImage(response.Body, t.params["checksum-algorithm"])
			}
			return err
		})
		if err != nil {
			t.logf("failed: %v.", err)
			return nil, refuse("download failed: exit code 4")
		}
	}
	t.logf("HTTP request sent, awaiting response... %s", status)
	if file == nil {
		t.logf("%s ERROR %s.", time.Now().Format(time.DateTime), strings.Replace(status, " ", ": ", 1))
		return nil, refuse("download failed: exit code 8")
	}
	t.logf("Length: %d (%dM) [application/octet-stream]", file.length, file.length/mib)
	const row = 32 * mib
	for done := int64(0); done < file.length; done += row {
		if err := t.pause(300 * time.Millisecond); err != nil {
			return nil, err
		}
		percent := min(done+row, file.length) * 100 / file.length
		speed := 80 + 15*t.host.random.Float64()
		secondsLeft := (file.length - done) / (3 * row)
		t.logf("%6dK ........ ........ ........ ........ %2d%% %.1fM %ds", done/kib, percent, speed, secondsLeft)
	}
	return file, nil
}
