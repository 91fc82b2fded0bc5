package proxmox

import (
	"encoding/json"
	"net/url"
	"strings"
)

// secondFactors is what the ticket of a half-finished login says that its user can answer with.
type secondFactors struct {
	TOTP     bool  `json:"totp"`
	Recovery []int `json:"recovery"` // the numbers of the keys that are left
}

// readSecondFactors takes a ticket that it cannot read to be for TOTP, the usual factor.
func readSecondFactors(ticket string) secondFactors {
	_, challenge, _ := strings.Cut(ticket, "!tfa!")
	challenge, _, _ = strings.Cut(challenge, ":")
	challenge, _ = url.PathUnescape(challenge)
	var factors secondFactors
	if json.Unmarshal([]byte(challenge), &factors) != nil {
		return secondFactors{TOTP: true}
	}
	return factors
}

// needSecondFactor is the error of a login that waits for one. Its kind is NeedCode if a code can help.
func needSecondFactor(caller, ticket string) *Error {
	const useToken = "make an API token in the web interface, and add the host with that"
	securityKey := caller + " logs in with a security key, which pvefleet cannot use"
	switch factors := readSecondFactors(ticket); {
	case factors.TOTP:
		return &Error{
			Kind:    NeedCode,
			Message: caller + " needs a TOTP code to log in",
			Fix:     "enter the current code from the authenticator app, or a recovery key; a token needs neither",
		}
	case len(factors.Recovery) > 0:
		return &Error{Kind: NeedCode, Message: securityKey, Fix: "enter a recovery key, or " + useToken, recoveryOnly: true}
	default:
		return &Error{Kind: Declined, Message: securityKey, Fix: "add recovery keys under Two Factor, or " + useToken}
	}
}

// NeedsRecoveryKey reports whether a NeedCode error is of a user who has no TOTP.
func NeedsRecoveryKey(err error) bool { return asError(err).recoveryOnly }
