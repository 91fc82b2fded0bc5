package diff

import (
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/marker"
)

// A marker has one digest of all the SSH keys that a guest was given, so a key that is added later cannot join it.
// Such keys have a digest each, under this name.
const addedKeysKey = "added SSH keys"

const presentKeys = "its keys"

// loginChange describes a change of the SSH keys or the password. Keys are named by their comments.
func loginChange(mark *marker.Marker, input model.Input) Change {
	change := Change{Key: input.Key, Effect: model.NeedsReboot}
	if input.Key == model.SSHKeysKey {
		change.From, change.To = presentKeys, "no key"
		if input.Text != "" {
			change.To = "only " + keyTitles(strings.Split(input.Text, "\n"))
		}
		return change
	}
	if HasInput(mark, input) {
		change.From = "its password"
	}
	if input.Text != "" {
		change.To = "a new password"
	}
	return change
}

// KeysAdded is the change that gives a guest these keys beside those that it has.
func KeysAdded(keys []string) Change {
	to := presentKeys + ", and " + keyTitles(keys)
	return Change{Key: model.SSHKeysKey, From: presentKeys, To: to, Effect: model.NeedsReboot}
}

func keyTitles(keys []string) string { return textutil.List(sliceutil.Map(keys, model.KeyTitle)) }

// KeysDigest stands for a set of SSH keys in a marker.
func KeysDigest(mark *marker.Marker, keys ...string) string {
	return marker.Digest(mark.Instance, strings.Join(slices.Sorted(slices.Values(keys)), "\n"))
}

func recordAddedKeys(mark *marker.Marker, keys []string) {
	digests := strings.Fields(mark.FirstBoot[addedKeysKey])
	for _, key := range keys {
		digests = sliceutil.AppendUnique(digests, KeysDigest(mark, key))
	}
	if mark.FirstBoot == nil {
		mark.FirstBoot = map[string]string{}
	}
	mark.FirstBoot[addedKeysKey] = strings.Join(digests, " ")
}

// maxRepeatedKeys is how many of the added keys may have been among the first ones too. Each choice has to be tried.
const maxRepeatedKeys = 2

// matchesWithAddedKeys reports whether the input holds just the keys that the guest was given and those added since.
func matchesWithAddedKeys(mark *marker.Marker, input model.Input) bool {
	digests := strings.Fields(mark.FirstBoot[addedKeysKey])
	var first, added []string
	for key := range strings.SplitSeq(input.Text, "\n") {
		if slices.Contains(digests, KeysDigest(mark, key)) {
			added = append(added, key)
		} else {
			first = append(first, key)
		}
	}
	var matches func(keys, candidates []string) bool
	matches = func(keys, candidates []string) bool {
		input.Text = strings.Join(slices.Sorted(slices.Values(keys)), "\n")
		if digestOf(mark, input) == mark.FirstBoot[markerKey(input)] {
			return true
		}
		for i, key := range candidates {
			if len(keys) < len(first)+maxRepeatedKeys && matches(append(slices.Clip(keys), key), candidates[i+1:]) {
				return true
			}
		}
		return false
	}
	return len(added) == len(digests) && matches(first, added)
}
