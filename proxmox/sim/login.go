package sim

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"pvefleet/proxmox/sim/access"
	"pvefleet/proxmox/sim/param"
)

const (
	ticketLifetime = 2 * time.Hour
	totpStep       = 30 * time.Second
	tfaChallenge   = "PVE:!tfa!%7B%22totp%22%3Atrue%7D:"
)

func loginRoutes() []*route {
	return []*route{
		newRoute("POST /access/ticket", (*call).login).withoutLogin().withParams(param.Rules{
			"username":      param.Text.MaxLen(64).Mandatory(),
			"password":      param.Text.Mandatory(),
			"realm":         param.Text.MaxLen(32),
			"otp":           param.Text,
			"tfa-challenge": param.Text,
			"new-format":    param.Boolean,
		}),
		newRoute("GET /access/domains", func(*call) (any, error) {
			return []object{
				{"realm": "pam", "type": "pam", "comment": "Linux PAM standard authentication"},
				{"realm": "pve", "type": "pve", "comment": "Proxmox VE authentication server"},
			}, nil
		}).withoutLogin(),
	}
}

// ExpireTickets makes every ticket issued so far too old to use or renew.
func (h *Host) ExpireTickets() {
	h.lock()
	defer h.unlock()
	h.ticketKey = rand.Text()
}

// sign makes prefix, time, separator, signature: the form of tickets and CSRF tokens.
func (h *Host) sign(prefix, separator, user string, at int64) string {
	stamped := fmt.Sprintf("%s%08X%s", prefix, at, separator)
	mac := hmac.New(sha256.New, []byte(h.ticketKey))
	mac.Write([]byte(stamped + user))
	return stamped + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (h *Host) verify(signed, prefix, separator, user string) bool {
	stamp, _, _ := strings.Cut(strings.TrimPrefix(signed, prefix), ":")
	at, err := strconv.ParseInt(stamp, 16, 64)
	return err == nil && time.Since(time.Unix(at, 0)) < ticketLifetime && signed == h.sign(prefix, separator, user, at)
}

func ticketPrefix(user string) string { return "PVE:" + user + ":" }

func expired(at int64) bool { return at > 0 && at < time.Now().Unix() }

// activeUser returns nil for a user who is unknown, disabled or expired.
func (h *Host) activeUser(id string) *access.User {
	if user := h.directory.Users[id]; user != nil && !user.Disabled && !expired(user.Expire) {
		return user
	}
	return nil
}

func (c *call) authenticate(method string, header http.Header) error {
	h := c.host
	failed := statusOnlyError(http.StatusUnauthorized, "Authentication failed!")
	if cookie, err := (&http.Request{Header: header}).Cookie("PVEAuthCookie"); err == nil {
		ticket, _ := url.PathUnescape(cookie.Value)
		c.caller, _, _ = strings.Cut(strings.TrimPrefix(ticket, "PVE:"), ":")
		if !h.verify(ticket, ticketPrefix(c.caller), "::", c.caller) || h.activeUser(c.caller) == nil {
			return failed
		}
		if method != http.MethodGet && !h.verify(header.Get("CSRFPreventionToken"), "", ":", c.caller) {
			return statusOnlyError(http.StatusUnauthorized, "Permission denied - invalid csrf token")
		}
		return nil
	}
	credential, isToken := strings.CutPrefix(header.Get("Authorization"), "PVEAPIToken=")
	if !isToken {
		return statusOnlyError(http.StatusUnauthorized, "No ticket")
	}
	id, secret, _ := strings.Cut(credential, "=")
	owner, _, _ := strings.Cut(id, "!")
	token := h.directory.Token(id)
	if token == nil || token.Secret != secret || expired(token.Expire) || h.activeUser(owner) == nil {
		return failed
	}
	c.caller = id
	return nil
}

func (c *call) login() (any, error) {
	h := c.host
	name := c.params["username"]
	password := c.params["password"]
	if realm := c.params["realm"]; realm != "" && !strings.Contains(name, "@") {
		name += "@" + realm
	}
	user := h.activeUser(name)
	now := time.Now().Unix()
	failed := &apiError{status: http.StatusUnauthorized, text: "authentication failure"}
	answer := object{"username": name, "CSRFPreventionToken": h.sign("", ":", name, now)}
	challenge := c.params["tfa-challenge"]
	switch {
	case user == nil:
		return nil, failed
	case challenge != "":
		code, isTOTP := strings.CutPrefix(password, "totp:")
		if !h.verify(challenge, tfaChallenge, "::", name) || !isTOTP || !acceptsCode(user.TOTPSecret, code) {
			return nil, failed
		}
	case h.verify(password, ticketPrefix(name), "::", name):
	case user.Password == "" || password != user.Password:
		return nil, failed
	case user.TOTPSecret != "":
		answer["ticket"] = h.sign(tfaChallenge, "::", name, now)
		answer["NeedTFA"] = 1
		return answer, nil
	}
	answer["ticket"] = h.sign(ticketPrefix(name), "::", name, now)
	answer["cap"] = h.capabilities(name)
	if len(h.nodes) > 1 {
		answer["clustername"] = h.Name
	}
	return answer, nil
}

// capabilities tells the web interface which of its parts to show.
func (h *Host) capabilities(user string) object {
	areas := object{}
	for area, prefixes := range map[string]string{
		"vms":     "VM. Permissions.",
		"access":  "User. Group. Permissions.",
		"storage": "Datastore. Permissions.",
		"nodes":   "Sys. Permissions.",
		"sdn":     "SDN. Permissions.",
		"mapping": "Mapping. Permissions.",
		"dc":      "Sys.Audit Sys.Modify SDN.",
	} {
		held := object{}
		for privilege := range h.directory.Privileges(user, strings.TrimSuffix("/"+area, "dc")) {
			for prefix := range strings.FieldsSeq(prefixes) {
				if strings.HasPrefix(privilege, prefix) {
					held[privilege] = 1
				}
			}
		}
		areas[area] = held
	}
	return areas
}

func acceptsCode(secret, code string) bool {
	now := time.Now()
	return code == TOTPCode(secret, now) ||
		code == TOTPCode(secret, now.Add(-totpStep)) ||
		code == TOTPCode(secret, now.Add(totpStep))
}

// TOTPCode is what an authenticator app shows at a given time for a base32 secret (RFC 6238).
func TOTPCode(secret string, at time.Time) string {
	key, _ := base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString(secret)
	mac := hmac.New(sha1.New, key)
	mac.Write(binary.BigEndian.AppendUint64(nil, uint64(at.Unix()/int64(totpStep.Seconds()))))
	sum := mac.Sum(nil)
	return fmt.Sprintf("%06d", binary.BigEndian.Uint32(sum[sum[len(sum)-1]&0xf:])&0x7fffffff%1_000_000)
}
