package sim

import (
	"bufio"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"pvefleet/proxmox/sim/param"
)

func transferRoutes() []*route {
	file := param.Rules{
		"content":            param.OneOf("iso vztmpl import").Mandatory(),
		"filename":           param.Text.MaxLen(255).Mandatory(),
		"checksum":           param.Text.Needs("checksum-algorithm"),
		"checksum-algorithm": param.OneOf("md5 sha1 sha224 sha256 sha384 sha512").Needs("checksum"),
	}
	source := param.Rules{"url": param.Matching(`https?://.*`).Mandatory(), "verify-certificates": param.Boolean}
	return []*route{
		newRoute("POST "+atStorage+"/upload", withStore((*call).upload)).
			requires(onStorage, "Datastore.AllocateTemplate").
			withParams(file),
		newRoute("POST "+atStorage+"/download-url", withStore((*call).download)).withGuard(mayDownload).
			withParams(file.Plus(source).Plus(param.Rules{"compression": param.Text})),
		newRoute("GET "+atNode+"/query-url-metadata", (*call).queryURL).withGuard(mayUseNetwork).withParams(source),
	}
}

// readUpload accepts only what Proxmox's own reader does: three fields in a fixed order,
// then the file up to the last boundary.
func readUpload(r *http.Request, params url.Values) (*image, error) {
	_, mediaParams, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	boundary := "--" + mediaParams["boundary"]
	body := bufio.NewReader(r.Body)
	left := r.ContentLength
	line := func() string {
		text, _ := body.ReadSlice('\n')
		left -= int64(len(text))
		return strings.TrimRight(string(text), "\r\n")
	}
	for allowed := []string{"content", "checksum-algorithm", "checksum"}; line() == boundary; {
		header, isFirst := strings.CutPrefix(line(), "Content-Disposition: ")
		if !isFirst {
			return nil, plainTextError(http.StatusInternalServerError, "upload failed")
		}
		_, disposition, _ := mime.ParseMediaType(header)
		for line() != "" { // the part's other headers
		}
		name := disposition["name"]
		if filename, isFile := disposition["filename"]; isFile {
			if name != "filename" {
				text := fmt.Sprintf("wrong field name '%s' for file upload, expected 'filename'", name)
				return nil, plainTextError(http.StatusInternalServerError, text)
			}
			params.Set(name, filename)
			length := left - int64(len("\r\n"+boundary+"--\r\n"))
			file, err := readImage(io.LimitReader(body, length), params.Get("checksum-algorithm"))
			if err != nil {
				return nil, err
			}
			_, err = io.Copy(io.Discard, body)
			return file, err
		}
		position := slices.Index(allowed, name)
		if position < 0 {
			break
		}
		params.Set(name, line())
		allowed = allowed[position+1:]
	}
	return nil, statusOnlyError(http.StatusBadRequest, "Bad Request")
}

var unsafeInName = regexp.MustCompile(`[^\w.-]`)

// targetFile names the volume that an upload or a download will become.
func (c *call) targetFile(st *store) (*volume, error) {
	name := c.params["filename"]
	name = unsafeInName.ReplaceAllString(name[strings.LastIndexAny(name, `/\`)+1:], "_")
	v, err := st.parseVolume(c.params["content"] + "/" + name)
	if err != nil || v.content == "import" && v.format != "ova" && !c.host.version.atLeast(8, 4) {
		return nil, badParameter("filename", "invalid filename or wrong extension")
	}
	return v, nil
}

func (c *call) upload(st *store) (any, error) {
	content := c.params["content"]
	switch {
	case c.file == nil:
		return nil, refuse("missing temporary file name")
	case !st.files:
		return nil, refuse("can't upload to storage type '%s'", st.Type)
	case !st.holds(content):
		return nil, refuse("storage '%s' does not support '%s' content", st.ID, content)
	}
	v, err := c.targetFile(st)
	if err != nil {
		return nil, err
	}
	// The file is on the node that answered, so that is where the task runs.
	target := c.node
	c.node = c.host.nodes[0]
	return c.fork("imgcopy", "", func(t *task) error {
		temporary := "/var/tmp/pveupload-" + strings.ReplaceAll(newUUID(), "-", "")
		t.logf("starting file import from: %s", temporary)
		if err := t.work(200 * time.Millisecond); err != nil {
			return err
		}
		if err := t.verifyChecksum(t.file, "calculating checksum...", "OK, checksum verified"); err != nil {
			return err
		}
		if err := v.storeFile(t.file, temporary); err != nil {
			return err
		}
		t.logf("target node: %s", target.name)
		t.logf("target file: %s", v.path())
		t.logf("file size is: %d", t.file.length)
		t.logf("command: cp -- %s %s", temporary, v.path())
		t.logf("finished file import successfully")
		return nil
	})
}

// verifyChecksum does nothing for a call that gave none.
func (t *task) verifyChecksum(file *image, doing, done string) error {
	if t.params["checksum"] == "" {
		return nil
	}
	err := file.verify(t.params["checksum-algorithm"], t.params["checksum"])
	if err != nil {
		done = ""
	}
	t.logf("%s%s", doing, done)
	return err
}
