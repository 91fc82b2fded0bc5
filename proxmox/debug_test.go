package proxmox

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

// captureDebugLog must not be used by a parallel test: the log belongs to the whole process.
func captureDebugLog(t *testing.T) *strings.Builder {
	var log strings.Builder
	SetDebugLog(&log)
	t.Cleanup(func() { SetDebugLog(nil) })
	return &log
}

func TestDebugLogShowsRequestsAndReplies(t *testing.T) {
	log := captureDebugLog(t)
	_ = serve(t, data("null")).client().SetConfig(t.Context(), vm100, Params{"name": "web", "description": "a\nb"})
	_, _ = serve(t, status("500 no \x1b[2Jroom", strings.Repeat("x\n", 5000))).client().Create(t.Context(), vm100, nil)
	_, _ = serve(t, raw("")).client().MakeTemplate(t.Context(), vm100)

	const start = `\d\d:\d\d:\d\d\.\d+ pve1 #\d+ `
	want := regexp.MustCompile(`^` +
		start + `> PUT /nodes/pve1/qemu/100/config description="a\\nb" name="web"\n` +
		start + `< 200 OK in \S+s \{"data":null\}\n` +
		start + `> POST /nodes/pve1/qemu vmid="100"\n` +
		start + `< 500 no room in \S+s [x ]+\.\.\. \(10000 bytes\)\n` +
		start + `> POST /nodes/pve1/qemu/100/template\n` +
		start + `< no reply after \S+s: the connection broke before the answer was whole\n$`)
	if !want.MatchString(log.String()) || log.Len() > 2*maxLoggedText {
		t.Errorf("the log is:\n%s", log)
	}
}

// Every planted secret holds the word LEAK.
func TestDebugLogHoldsNoSecret(t *testing.T) {
	const imageURL = "https://user:LEAK@images.example/a.qcow2?signature=LEAK&b=LEAK"
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		reply := func(json string) { data(json)(w, r) }
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "/ticket"):
			needsCode := Flag(!strings.Contains(string(body), "tfa-challenge"))
			reply(`{"ticket":"PVE:root@pam:LEAK+/=","CSRFPreventionToken":"csrf:LEAK","NeedTFA":` + needsCode + `}`)
		case strings.Contains(path, "/token/"):
			reply(`{"full-tokenid":"a@pve!b","value":"LEAK"}`)
		case strings.HasSuffix(path, "/file-read"):
			reply(`{"content":"LEAK"}`)
		case strings.HasSuffix(path, "/log"):
			reply(
				`[{"n":1,"t":"downloading ` + imageURL + ` to a"},{"n":2,"t":"Location: https:\/\/b.example\/?k=LEAK"},{"n":3,"t":"TASK OK"}]`,
			)
		case strings.HasSuffix(path, "/config") && r.Method == http.MethodGet:
			reply(`{"cipassword":"$6$\"LEAK","cores":2}`)
		case strings.HasSuffix(path, "/upload"):
			reply("null")
		default: // an error page that echoes the request
			http.Error(w, fmt.Sprint(r.Header, string(body)), http.StatusInternalServerError)
		}
	})
	s.host.Headers = map[string]string{"X-Proxy-Key": "header-LEAK"}
	withToken := New(s.host, secretOf("token-LEAK"))
	s.host.TokenID = ""
	s.host.Username = "root"
	withPassword := New(s.host, secretOf(`pass"LEAK`))
	withPassword.GiveCode("LEAK")

	log := captureDebugLog(t)
	ctx := t.Context()
	for _, client := range []*Client{withToken, withPassword} {
		_ = client.Call(ctx, http.MethodPost, Path("access", "users", "a@pve", "token", "b"), nil, nil)
		_ = client.SetConfig(ctx, vm100, Params{"cipassword": `guest"LEAK`})
		_, _ = client.Config(ctx, vm100)
		_, _ = client.AgentReadFile(ctx, vm100, "/etc/motd")
		_, _ = client.Upload(
			ctx,
			Upload{Node: "pve1", Storage: "local", Name: "seed.raw", Content: strings.NewReader("LEAK"), Size: 4},
		)
		_, _ = client.Download(ctx, Download{Node: "pve1", Storage: "local", Name: "a.qcow2", URL: imageURL})
		_, _ = client.Follow(ctx, "UPID:pve1:1:1:1:download:a:root@pam:", nil)
	}
	if strings.Contains(log.String(), "LEAK") {
		t.Errorf("a secret is in the log:\n%s", log)
	}
	for _, shown := range []string{
		"tfa-challenge=***", "cipassword=***", `"cipassword":"***","cores":2`, `filename="seed.raw" (4 bytes)`,
		`url="https://***@images.example/a.qcow2?***"`, "?*** to a", "X-Proxy-Key:[***]", "PVEAuthCookie=***",
	} {
		if !strings.Contains(log.String(), shown) {
			t.Errorf("%s is not in the log:\n%s", shown, log)
		}
	}
}
