package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/tree"
)

// setKeys name the lists whose order means nothing, so that two edits can each add and remove items.
var setKeys = []string{"groups", "ssh_keys"}

// MergeHost makes the changes that lead from before to after in current, which is the same host as it is saved now.
// Keys in which before and after agree keep their current value.
func MergeHost(before, after, current model.Host) (model.Host, error) {
	name := current.Name
	if after.Name != before.Name {
		name = after.Name
	}
	table := mergeTables(hostTable(before), hostTable(after), hostTable(current))
	// One edit's token must not end up with another's secret, nor its pin with another's CA file.
	for _, keys := range [][]string{loginKeys, trustKeys} {
		edited := pickKeys(hostTable(after), keys)
		if tree.Equal(edited, pickKeys(hostTable(before), keys)) {
			continue
		}
		for _, key := range keys {
			table = tree.Without(table, key)
		}
		table = tree.Merged(table, edited)
	}
	var r reader
	host := r.host(entry{Value: table, name: name, key: "hosts." + name})
	return host, r.problems.Err()
}

func pickKeys(table model.Value, keys []string) model.Value {
	table.Members = slices.DeleteFunc(slices.Clone(table.Members), func(member model.Member) bool {
		return !slices.Contains(keys, member.Key)
	})
	return table
}

// mergeTables makes the changes that lead from before to after in current. Where both changed a key, after wins.
func mergeTables(before, after, current model.Value) model.Value {
	current.Kind = model.KindTable
	keys := tree.Merged(after, before)
	for _, member := range keys.Members {
		key := member.Key
		was, wasSet := tree.Get(before, key)
		wanted, isWanted := tree.Get(after, key)
		now, _ := tree.Get(current, key)
		switch {
		case wasSet == isWanted && tree.Equal(was, wanted):
			continue
		case tree.Equal(was, now):
			// Nobody else has changed it.
		case slices.Contains(setKeys, key):
			wanted = mergeSets(was, wanted, now)
			isWanted = isWanted || len(wanted.Items) > 0
		case was.Kind == model.KindTable && wanted.Kind == model.KindTable && now.Kind == model.KindTable:
			wanted = mergeTables(was, wanted, now)
			isWanted = len(wanted.Members) > 0
		}
		if isWanted {
			current = tree.With(current, key, wanted)
		} else {
			current = tree.Without(current, key)
		}
	}
	return current
}

func mergeSets(before, after, current model.Value) model.Value {
	has := func(list, item model.Value) bool {
		return slices.ContainsFunc(list.Items, func(other model.Value) bool { return other.Text == item.Text })
	}
	merged := model.Value{Kind: model.KindList}
	for _, item := range current.Items {
		if removed := has(before, item) && !has(after, item); !removed {
			merged.Items = append(merged.Items, item)
		}
	}
	for _, item := range after.Items {
		if !has(before, item) && !has(merged, item) {
			merged.Items = append(merged.Items, item)
		}
	}
	return merged
}

// KeyChange is one key in which two versions of a host differ.
type KeyChange struct {
	Key      string // such as read_only, vars.site or defaults.disk.storage
	From, To string // "" for a key that is not set, and for a secret
	Secret   bool
}

// DiffHosts lists the keys that differ, sorted. The name counts as a key.
func DiffHosts(before, after model.Host) []KeyChange {
	was := flattenHost(before)
	now := flattenHost(after)
	all := maps.Clone(was)
	maps.Copy(all, now)

	var changes []KeyChange
	for _, key := range slices.Sorted(maps.Keys(all)) {
		switch {
		case was[key] == now[key]:
		case mayBeSecret(key), key == "cluster_ca": // the latter is too long to read
			changes = append(changes, KeyChange{Key: key, Secret: true})
		default:
			changes = append(changes, KeyChange{Key: key, From: was[key], To: now[key]})
		}
	}
	return changes
}

func mayBeSecret(key string) bool {
	if specKey, isDefault := strings.CutPrefix(key, "defaults."); isDefault {
		field, _ := model.Lookup(specKey)
		return field.Secret
	}
	return slices.Contains(secretKeys, key) || strings.HasPrefix(key, "headers.")
}

// flattenHost returns the text of every value of a host, by its dotted key.
func flattenHost(host model.Host) map[string]string {
	texts := map[string]string{
		"name":      host.Name,
		"groups":    strings.Join(host.Groups, ", "),
		"insecure":  "false",
		"read_only": "false",
	}
	var add func(key string, value model.Value)
	add = func(key string, value model.Value) {
		texts[key] = value.Text
		if value.Kind == model.KindList && len(value.Items) == 0 {
			texts[key] = "[]"
		}
		for i, item := range value.Items {
			add(fmt.Sprintf("%s[%d]", key, i), item)
		}
		for _, member := range value.Members {
			add(key+"."+member.Key, member.Value)
		}
	}
	for _, member := range tree.Without(hostTable(host), "groups").Members {
		add(member.Key, member.Value)
	}
	return texts
}
