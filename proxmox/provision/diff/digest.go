package diff

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/crypto/argon2"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/marker"
)

// digestOf is what a marker keeps of an input: nothing for one that is not set.
// Anyone who may read the VM's config can test guesses against it, and people put passwords into commands and
// files. So free text first goes through a password hash.
func digestOf(mark *marker.Marker, input model.Input) string {
	switch {
	case input.Text == "":
		return ""
	case !input.FreeText:
		return marker.Digest(mark.Instance, input.Text)
	case mark.IsFormat1():
		return marker.Digest(mark.Instance, slowHash("", input.Key, input.Text))
	default:
		return marker.Digest(mark.Instance, slowHash(mark.Salt, input.Key, input.Text))
	}
}

// BakeKey is the same for all specs whose bases would hold the same, given the same image. Fleets share their bases,
// so its salt is no fleet's.
func BakeKey(spec *model.VM, recipe cloudinit.Recipe) string {
	// What is compiled in the base may depend on its CPU, and a new kernel's initramfs on its disk controller.
	machine := fmt.Sprintln(spec.CloudInit.Profile, spec.BIOS, spec.SCSIHardware,
		spec.CPU.Arch, spec.CPU.Type, slices.Sorted(slices.Values(spec.CPU.Flags)))
	return hex.EncodeToString([]byte(slowHash("pvefleet bake", "bake", machine+recipe.Text()))[:8])
}

func setDigest(mark *marker.Marker, input model.Input) {
	if mark.FirstBoot == nil {
		mark.FirstBoot = map[string]string{}
	}
	if input.Key == model.SSHKeysKey {
		delete(mark.FirstBoot, addedKeysKey)
	}
	key := markerKey(input)
	mark.FirstBoot[key] = digestOf(mark, input)
	if mark.FirstBoot[key] == "" {
		delete(mark.FirstBoot, key)
	}
}

// matchesDigest reports whether the guest would see no difference between the input and what the marker recorded.
func matchesDigest(mark *marker.Marker, input model.Input) bool {
	if input.Key == model.SSHKeysKey && mark.FirstBoot[addedKeysKey] != "" {
		return matchesWithAddedKeys(mark, input)
	}
	recorded := mark.FirstBoot[markerKey(input)]
	if digestOf(mark, input) == recorded {
		return true
	}
	if !input.FreeText || !mark.IsFormat1() || recorded == "" {
		return false
	}
	// Format 1 hashed the text byte for byte, so the likely earlier spellings of it are tried.
	canonical := cloudinit.Canonical(input.Key, input.Text)
	return slices.ContainsFunc(earlierSpellings(input.Text), func(text string) bool {
		earlier := input
		earlier.Text = text
		return cloudinit.Canonical(input.Key, text) == canonical && digestOf(mark, earlier) == recorded
	})
}

var commentLine = regexp.MustCompile(`\n[ \t]*#.*`)

func earlierSpellings(text string) (spellings []string) {
	for _, text := range []string{text, commentLine.ReplaceAllString(text, "")} {
		trimmed := strings.TrimRight(text, "\n")
		spellings = append(spellings, text, trimmed, trimmed+"\n")
	}
	return spellings
}

type slowHashKey struct {
	salt, key string
	text      [sha256.Size]byte
}

var (
	// slowHashes makes a fleet pay once for each text, however many VMs have it.
	slowHashes parallel.Cache[slowHashKey, []byte]
	// hashing bounds the memory that the hashes take at once.
	hashing = make(chan struct{}, min(runtime.GOMAXPROCS(0), 4))
)

// These are OWASP's recommended settings for Argon2id. Stored markers depend on them.
const (
	argonPasses    = 2
	argonKibibytes = 19 * 1024
)

// slowHash is Argon2id over the text's canonical form. Without a salt, it is the hash of format 1.
func slowHash(salt, key, text string) string {
	hash, _ := slowHashes.Get(slowHashKey{salt, key, sha256.Sum256([]byte(text))}, func() ([]byte, error) {
		if salt == "" {
			return pbkdf2.Key(sha256.New, text, []byte("pvefleet first boot"), 10_000, sha256.Size)
		}
		hashing <- struct{}{}
		defer func() { <-hashing }()
		canonical := cloudinit.Canonical(key, text)
		return argon2.IDKey([]byte(canonical), []byte(salt), argonPasses, argonKibibytes, 1, sha256.Size), nil
	})
	return string(hash)
}
