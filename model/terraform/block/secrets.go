package block

import (
	"slices"
	"strings"
)

var secretWords = []string{"passw", "passphrase", "secret", "token", "privatekey", "authkey", "apikey", "credential"}

// NamesSecret reports whether the name of a variable, an attribute or a file suggests that it holds a secret.
func NamesSecret(name string) bool {
	name = strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(name))
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(name, word) })
}

// Secrets are texts that must not be copied, although nobody declared them sensitive.
type Secrets map[string]bool

// Add leaves out a text that is too short to be recognised in another.
func (s Secrets) Add(text string) {
	if text = strings.TrimSpace(text); len(text) >= 4 {
		s[text] = true
	}
}

// In reports whether free text, such as a description or a script, holds a secret. A single word does not count,
// since a password such as "ubuntu" may well be part of a name.
func (s Secrets) In(text string) bool {
	if strings.Contains(text, "PRIVATE KEY-") {
		return true
	}
	const longSecret = 12
	isFreeText := strings.ContainsAny(text, " \n=")
	if !isFreeText && len(text) < longSecret { // most values end here, which matters with thousands of secrets
		return false
	}
	for secret := range s {
		if (len(secret) >= longSecret || isFreeText) && strings.Contains(text, secret) {
			return true
		}
	}
	return false
}
