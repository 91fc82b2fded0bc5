package proxmox

import (
	"context"
	"errors"
	"io"
	"net/http"
	"path"

	"pvefleet/model/catalogue"
)

// Upload is a file to send to a storage as import content, or as an ISO. It overwrites one of the same name.
type Upload struct {
	Node, Storage, Name string
	Content             io.Reader // an io.ReaderAt is read from its start, and can be sent again after a 401
	Size                int64
	Checksum            catalogue.Checksum // optional
	Progress            func(sent int64)   // optional; called from another goroutine
}

// Upload sends a file. It has no time limit while bytes flow. The file is in place once the task has ended.
func (c *Client) Upload(ctx context.Context, upload Upload) (UPID, error) {
	return c.startTask(ctx, request{
		method: http.MethodPost,
		path:   Path("nodes", upload.Node, "storage", upload.Storage, "upload"),
		params: fileParams(upload.Name, upload.Checksum),
		upload: &upload,
	})
}

// repeatable reports whether the content can be read again. It is true for a request without an upload.
func (u *Upload) repeatable() bool {
	if u == nil {
		return true
	}
	_, ok := u.Content.(io.ReaderAt)
	return ok
}

func (u *Upload) reader(onRead func()) io.Reader {
	content := io.LimitReader(u.Content, u.Size)
	if file, ok := u.Content.(io.ReaderAt); ok {
		content = io.NewSectionReader(file, 0, u.Size)
	}
	return &uploadReader{upload: u, content: content, onRead: onRead}
}

type uploadReader struct {
	upload  *Upload
	content io.Reader
	onRead  func()
	sent    int64
}

func (r *uploadReader) Read(buffer []byte) (int, error) {
	count, err := r.content.Read(buffer)
	r.sent += int64(count)
	r.onRead()
	if count > 0 && r.upload.Progress != nil {
		r.upload.Progress(r.sent)
	}
	if errors.Is(err, io.EOF) && r.sent < r.upload.Size {
		err = io.ErrUnexpectedEOF
	}
	if err != nil && !errors.Is(err, io.EOF) {
		// Proxmox discards an upload that is cut short, so nothing was changed.
		return count, Decline("", "cannot read %s past byte %d of %d: %v", r.upload.Name, r.sent, r.upload.Size, err)
	}
	return count, err
}

// Download is a file for a node to fetch into a storage as import content, or as an ISO.
type Download struct {
	Node, Storage, Name, URL string
	Checksum                 catalogue.Checksum // optional
}

// Download has a node fetch a file. It never overwrites: if the file exists, the task
// succeeds only if the checksum matches.
func (c *Client) Download(ctx context.Context, download Download) (UPID, error) {
	params := fileParams(download.Name, download.Checksum)
	params["filename"] = download.Name
	params["url"] = download.URL
	return c.post(ctx, Path("nodes", download.Node, "storage", download.Storage, "download-url"), params)
}

// ContentOf is the kind of content that an uploaded or downloaded file is stored as.
func ContentOf(fileName string) string {
	if path.Ext(fileName) == ".iso" {
		return "iso"
	}
	return "import"
}

// FileVolume is the id that an uploaded or downloaded file has.
func FileVolume(storage, fileName string) string {
	return storage + ":" + ContentOf(fileName) + "/" + fileName
}

func fileParams(fileName string, checksum catalogue.Checksum) Params {
	params := Params{"content": ContentOf(fileName)}
	if checksum.Hex != "" {
		params["checksum-algorithm"] = checksum.Algorithm
		params["checksum"] = checksum.Hex
	}
	return params
}
