package proxmox

import (
	"fmt"
	"io"
	"log"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"pvefleet/model/textutil"
)

// maxLoggedText is how many bytes of a body or of one parameter the debug log shows.
const maxLoggedText = 2000

var debugLog atomic.Pointer[log.Logger]

// SetDebugLog makes every client write a line to w for each request and each reply, without secrets.
// nil turns that off. It holds for the whole process, so that no client or background task is missed.
func SetDebugLog(w io.Writer) {
	if w == nil {
		debugLog.Store(nil)
		return
	}
	debugLog.Store(log.New(w, "", log.Ltime|log.Lmicroseconds))
}

const (
	secretNamePattern = `[\w-]*(?i:password|secret|ticket|challenge|CSRFPreventionToken)[\w-]*`
	// jsonCharacter is one character of a JSON string, which may be escaped.
	jsonCharacter = `(?:[^"\\]|\\.)`
)

var (
	secretName  = regexp.MustCompile(`^` + secretNamePattern + `$`)
	secretField = regexp.MustCompile(`("` + secretNamePattern + `"\s*:\s*")` + jsonCharacter + `*`)
	// secretReplyPath matches the calls that answer with a ticket, a new token, or text from inside a guest.
	secretReplyPath = regexp.MustCompile(
		`^/access/(ticket|users/[^/]+/token/)|/agent/(file-read|exec-status)$|/cloudinit/dump$`)

	// An image's URL may hold a login or a signature, and the download's task log repeats it.
	urlLogin = regexp.MustCompile(`(?i)(https?:\\?/\\?/)[^\s/"]*@`)
	urlQuery = regexp.MustCompile(`(?i)(https?:\\?/\\?/[^\s"?]*\?)(?:[^\s"\\]|\\.)*`)
)

func (x *exchange) logRequest() {
	logger := debugLog.Load()
	if logger == nil {
		return
	}
	r := x.request
	words := []string{r.method, r.path}
	for _, name := range slices.Sorted(maps.Keys(r.params)) {
		words = append(words, name+"="+x.loggedParam(name, r.params[name]))
	}
	if r.upload != nil {
		words = append(words, fmt.Sprintf("filename=%q (%d bytes)", r.upload.Name, r.upload.Size))
	}
	x.logLine(logger, ">", strings.Join(words, " "))
}

func (x *exchange) loggedParam(name, value string) string {
	if secretName.MatchString(name) {
		return mask
	}
	if address, _, hasQuery := strings.Cut(value, "?"); name == "url" && hasQuery {
		value = address + "?" + mask
	}
	return fmt.Sprintf("%q", x.loggedText(value))
}

func (x *exchange) logReply(took time.Duration, err error) {
	logger := debugLog.Load()
	if logger == nil {
		return
	}
	took = took.Round(100 * time.Microsecond)
	if x.reply == nil {
		x.logLine(logger, "<", fmt.Sprintf("no reply after %s: %s", took, x.loggedText(networkError(err).Message)))
		return
	}
	body := fmt.Sprintf("(%d bytes, not shown)", len(x.body))
	if !secretReplyPath.MatchString(x.request.path) {
		body = x.loggedText(string(x.body))
	}
	x.logLine(logger, "<", fmt.Sprintf("%s in %s %s", x.loggedText(x.reply.Status), took, body))
}

// loggedText masks secrets first and cuts second, so that no half of a secret is left.
func (x *exchange) loggedText(text string) string {
	text = x.maskSecrets(text)
	text = secretField.ReplaceAllString(text, "${1}"+mask)
	text = urlLogin.ReplaceAllString(text, "${1}"+mask+"@")
	text = urlQuery.ReplaceAllString(text, "${1}"+mask)
	if len(text) > maxLoggedText {
		return fmt.Sprintf("%s... (%d bytes)", strings.ToValidUTF8(text[:maxLoggedText], ""), len(text))
	}
	return text
}

func (x *exchange) logLine(logger *log.Logger, direction, text string) {
	logger.Print(textutil.Printable(fmt.Sprintf("%s #%s %s %s", x.client.host.Name, x.id, direction, text)))
}
