package cli

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/proxmox/setup/sshkeys"
)

const sshKeysKey = "cloud_init.ssh_keys"

func lacksWayIn(problem model.Problem) bool {
	return problem.Key == sshKeysKey && strings.HasPrefix(problem.Cause, "nobody could log in")
}

// offerKeys gives a spec the user's SSH keys. With none to give it stays as it is, and the plan says what is missing.
func (a *app) offerKeys(ctx context.Context, layer model.Layer) (model.Layer, error) {
	home, _ := os.UserHomeDir()
	found := sshkeys.Find(ctx, home, os.Getenv("SSH_AUTH_SOCK"))
	// Those in authorized_keys may be other people's, so they are taken only when picked.
	keys := slices.DeleteFunc(slices.Clone(found), func(key sshkeys.Key) bool { return key.Source == sshkeys.Authorized })
	var err error
	switch {
	case a.yes || !a.ask.Possible():
	case len(found) > 0:
		keys, err = a.pickKeys(ctx, found, len(keys))
	default:
		keys, err = a.offerNewKey(ctx, home)
	}
	if err != nil {
		return layer, err
	}
	var lines []string
	for _, key := range keys {
		a.report.Err.Note("Using the SSH key %s.", describeKey(key))
		lines = append(lines, key.Line)
	}
	layer, problems := layer.With(sshKeysKey, strings.Join(lines, "\n"), flagPosition("your SSH keys"))
	return layer, problems.Err()
}

func describeKey(key sshkeys.Key) string {
	from := string(key.Source)
	if key.Source == sshkeys.File {
		from = model.Printable(key.Path)
	}
	return strings.Join(strings.Fields(key.Type+" "+key.Comment), " ") + " (" + from + ")"
}

// pickKeys proposes the first own of the keys.
func (a *app) pickKeys(ctx context.Context, keys []sshkeys.Key, own int) ([]sshkeys.Key, error) {
	a.report.Err.Line("The VM needs a way in. These SSH keys are at hand:")
	var proposed []string
	for i, key := range keys {
		if a.report.Err.Line("  %d  %s", i+1, describeKey(key)); i < own {
			proposed = append(proposed, strconv.Itoa(i+1))
		}
	}
	question := "Which may log in?"
	if own > 0 {
		question += " [" + strings.Join(proposed, " ") + "]"
	}
	for {
		answer, err := a.ask.Text(ctx, question)
		if err != nil || answer == "" {
			return keys[:own], err
		}
		if picked, ok := pickByNumber(keys, answer); ok {
			return picked, nil
		}
		a.report.Err.Warn("type numbers from the list, such as: 1 2")
	}
}

func pickByNumber(keys []sshkeys.Key, answer string) (picked []sshkeys.Key, ok bool) {
	for word := range strings.FieldsSeq(strings.ReplaceAll(answer, ",", " ")) {
		number, err := strconv.Atoi(word)
		if err != nil || number < 1 || number > len(keys) {
			return nil, false
		}
		picked = append(picked, keys[number-1])
	}
	return picked, true
}

func (a *app) offerNewKey(ctx context.Context, home string) ([]sshkeys.Key, error) {
	agreed, err := a.ask.Confirm(ctx, "The VM needs a way in, and you have no SSH key. Make one in ~/.ssh, without a passphrase?")
	if err != nil || !agreed {
		return nil, err
	}
	key, err := sshkeys.Generate(home, "pvefleet")
	if hint := sshkeys.Hint(key); err == nil && hint != "" {
		a.report.Err.Note("%s", hint)
	}
	return []sshkeys.Key{key}, err
}
