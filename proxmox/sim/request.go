package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	apiRoot      = "/api2/json"
	maxBodySize  = 512 * kib
	keptRequests = 50_000
)

// Request is one call as a host received it.
type Request struct {
	Method string
	Path   string     // unescaped and without /api2/json: /nodes/pve1/qemu
	Params url.Values // query and body; for an upload its fields, and the file's name as "filename"
}

// Requests returns the calls received so far, oldest first; of a very long run, the latest.
func (h *Host) Requests() []Request {
	h.lock()
	defer h.unlock()
	return slices.Clone(h.requests)
}

// record notes a request and returns what to do to it.
func (h *Host) record(request Request) Fault {
	h.lock()
	if len(h.requests) == 2*keptRequests {
		h.requests = slices.Clone(h.requests[keptRequests:])
	}
	h.requests = append(h.requests, request)
	intercept := h.intercept
	h.unlock()
	if intercept == nil {
		return Fault{}
	}
	return intercept(request)
}

// readRequest takes in the whole of a request. It returns what it could read even with an error.
func readRequest(r *http.Request) (request Request, file *image, err error) {
	path, isAPI := strings.CutPrefix(r.URL.Path, apiRoot)
	request = Request{Method: r.Method, Path: strings.TrimSuffix(path, "/"), Params: r.URL.Query()}
	mediaType := r.Header.Get("Content-Type")
	switch {
	case len(r.TransferEncoding) > 0:
		err = plainTextError(http.StatusNotImplemented, "chunked transfer encoding not supported")
	case !isAPI:
		err = plainTextError(http.StatusInternalServerError, fmt.Sprintf("no such file '%s'", path))
	case r.ContentLength == 0:
	case r.Method != http.MethodPost && r.Method != http.MethodPut:
		err = plainTextError(http.StatusNotImplemented, fmt.Sprintf("Unexpected content for method '%s'", r.Method))
	case strings.HasPrefix(mediaType, "multipart/form-data"):
		file, err = readUpload(r, request.Params)
	case r.ContentLength > maxBodySize:
		err = plainTextError(http.StatusNotImplemented, "for data too large")
	default:
		err = readBody(r.Body, mediaType, request.Params)
	}
	_, _ = io.Copy(io.Discard, r.Body)
	return request, file, err
}

func readBody(body io.Reader, mediaType string, params url.Values) error {
	text, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(mediaType, "application/json") {
		form, err := url.ParseQuery(string(text))
		for key, values := range form {
			params[key] = append(params[key], values...)
		}
		return err
	}
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&fields); err != nil {
		return refuse("malformed JSON string: %v", err)
	}
	for key, value := range fields {
		switch value := value.(type) {
		case nil:
		case bool:
			params.Add(key, strconv.Itoa(boolToInt(value)))
		default:
			params.Add(key, fmt.Sprint(value))
		}
	}
	return nil
}
