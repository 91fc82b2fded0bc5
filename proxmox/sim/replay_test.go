package sim_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pvefleet/model/testenv"
	"pvefleet/proxmox/sim"
)

// unreproduced lists the exchanges that the simulator does not give, and why.
var unreproduced = map[string]string{
	"inventory/cluster-options":          "datacenter options are not simulated",
	"inventory/nextid-with-range":        "datacenter options are not simulated",
	"lifecycle/stop-right-after-restart": "a race in the node's clean-up after a shutdown; Fault.FailTask gives the same text",
}

type exchange struct {
	Name    string
	Request struct {
		Method, Path, Auth, Encoding string
		Params                       map[string]any
		PartOrder                    []string `json:"part_order"`
	}
	Response answer
	Task     *struct{ ExitStatus string }
}

// replay is one recording under way.
type replay struct {
	client
	node      string
	mirror    string            // stands for the recordings' web server
	secrets   map[string]string // of tokens, by id
	upids     map[string]string // recorded to simulated
	before    map[string]func() // what the recording left out, by the exchange that follows it
	faults    map[string]sim.Fault
	unchecked []func() // the outcomes of tasks that are still held
}

func TestReplayRecordings(t *testing.T) {
	recordings := testenv.SharedFile(t, "proxmox/recorded")
	files, _ := filepath.Glob(recordings + "/*.json")
	if len(files) == 0 {
		t.Fatalf("there are no recordings in %s", recordings)
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".json")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			var exchanges []exchange
			if err := json.Unmarshal(text, &exchanges); err != nil {
				t.Fatal(err)
			}
			r := newReplay(t, regexp.MustCompile(`/nodes/(pve\d)`).FindStringSubmatch(string(text))[1])
			r.stage(name)
			for _, e := range exchanges {
				if unreproduced[name+"/"+e.Name] == "" {
					r.play(e)
				}
			}
			for _, check := range r.unchecked {
				check()
			}
		})
	}
}

func (r *replay) play(e exchange) {
	if prepare := r.before[e.Name]; prepare != nil {
		prepare()
	}
	sender, fault := r.as(e.Request.Auth), r.faults[e.Name]
	r.host.Intercept(func(sim.Request) sim.Fault { return fault })
	got := r.request(sender, e)
	r.host.Intercept(nil)
	r.learnUPIDs(e.Response.data(), got.data())
	if problem := compare(e.Response, got); problem != "" {
		r.t.Errorf(
			"%s: %s\n got %d %s %.600v %v\nwant %d %s %.600v",
			e.Name,
			problem,
			got.Status,
			got.Reason,
			got,
			got.err,
			e.Response.Status,
			e.Response.Reason,
			e.Response,
		)
		return
	}
	if e.Task == nil {
		return
	}
	check := func() {
		status := r.taskStatus(got.data().(string))
		for status.field("status") == "running" {
			status = r.taskStatus(got.data().(string))
		}
		if exit := status.field("exitstatus"); steady(exit) != steady(e.Task.ExitStatus) {
			r.t.Errorf("%s: the task ended with %q, want %q", e.Name, exit, e.Task.ExitStatus)
		}
	}
	if fault.HoldTask != nil || fault.HangTask {
		r.unchecked = append(r.unchecked, check)
	} else {
		check()
	}
}

// as logs in the way a recording describes.
func (r *replay) as(auth string) client {
	c := r.client
	switch kind, rest, _ := strings.Cut(auth, " "); kind {
	case "token":
		return c.withToken(strings.TrimSuffix(rest, ", wrong secret"), r.secrets[rest])
	case "header":
		c.header = http.Header{
			"Authorization": {strings.Replace(strings.Trim(rest, `"`), "<right secret>", r.secrets[rootToken], 1)},
		}
	case "ticket":
		if c = c.login("root@pam", rootPassword); strings.Contains(rest, "hours old") {
			r.host.ExpireTickets()
		} else if !strings.HasSuffix(rest, "+ CSRF header") {
			csrf := ""
			if strings.Contains(rest, "wrong") {
				csrf = "6B377468:wrong"
			}
			c.header.Set("CSRFPreventionToken", csrf)
		}
	default:
		c.header = http.Header{}
	}
	return c
}

func (r *replay) request(c client, e exchange) answer {
	method, path := e.Request.Method, strings.TrimPrefix(e.Request.Path, "/api2/json")
	for recorded, simulated := range r.upids {
		path = strings.NewReplacer(recorded, simulated, url.QueryEscape(recorded), url.QueryEscape(simulated)).Replace(path)
	}
	params := url.Values{}
	for key, value := range e.Request.Params {
		params.Set(key, r.translate(e, key, value))
	}
	switch encoding := e.Request.Encoding; {
	case encoding == "json":
		body, _ := json.Marshal(e.Request.Params)
		return c.send(method, path, "application/json", bytes.NewReader(body))
	case strings.Contains(encoding, "chunked"):
		return c.send(method, path, multipartType, io.MultiReader(strings.NewReader(multipartBody(e))))
	case encoding == "multipart":
		return c.send(method, path, multipartType, strings.NewReader(multipartBody(e)))
	case encoding == "" && (method == http.MethodGet || method == http.MethodDelete):
		return c.send(method, path+"?"+params.Encode(), formType, nil)
	}
	return c.send(method, path, formType, strings.NewReader(params.Encode()))
}

// translate replaces a value that only the recorded host would accept.
func (r *replay) translate(e exchange, key string, value any) string {
	text := fmt.Sprint(value)
	if number, isNumber := value.(float64); isNumber {
		text = fmt.Sprintf("%.0f", number)
	}
	switch {
	case key == "since":
		return "0"
	case key == "url":
		return strings.Replace(text, "http://127.0.0.1:18080", r.mirror, 1)
	case key == "checksum":
		return checksumFor(text, tinyImage)
	case text == "<8193 characters>":
		return strings.Repeat("x", 8193)
	case e.Name == "update-put" && key == "digest":
		return r.ok("GET /nodes/" + r.node + "/qemu/100/config").field("digest")
	case e.Name == "ticket-renew" && key == "password":
		return r.ok("POST /access/ticket", "username", "root@pam", "password", rootPassword).field("ticket")
	}
	return text
}

// checksumFor keeps a checksum that was wrong on purpose.
func checksumFor(recorded string, content []byte) string {
	if strings.HasPrefix(recorded, "0000") {
		return recorded
	}
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

func multipartBody(e exchange) string {
	var content []byte
	for _, value := range e.Request.Params {
		if file, isFile := value.(map[string]any); isFile {
			if content = make([]byte, int(file["bytes"].(float64))); len(content) == len(tinyImage) {
				content = tinyImage
			}
		}
	}
	body := ""
	for _, name := range e.Request.PartOrder {
		switch value := e.Request.Params[name].(type) {
		case map[string]any:
			body += filePart(name, value["filename"].(string), content)
		case string:
			if name == "checksum" {
				value = checksumFor(value, content)
			}
			body += textPart(name, value)
		}
	}
	if e.Name == "content-type-header-first" {
		body = regexp.MustCompile(`(Content-Disposition.*\n)(Content-Type.*\n)`).ReplaceAllString(body, "$2$1")
	}
	return body + lastPart
}

func (r *replay) learnUPIDs(recorded, simulated any) {
	switch want := recorded.(type) {
	case string:
		if got, _ := simulated.(string); strings.HasPrefix(want, "UPID:") {
			r.upids[want] = got
		}
	case []any:
		if got, _ := simulated.([]any); len(got) > 0 && len(want) > 0 {
			first := func(rows []any) any {
				row, _ := rows[0].(map[string]any)
				return row["upid"]
			}
			r.learnUPIDs(first(want), first(got))
		}
	}
}
