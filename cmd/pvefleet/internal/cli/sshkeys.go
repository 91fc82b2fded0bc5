package cli

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/userdir"
	"pvefleet/proxmox/setup"
	"pvefleet/proxmox/setup/sshkeys"
)

func isNoLogin(problem model.Problem) bool { return problem.Kind == model.NoLogin }

// offerKeys gives a spec the user's SSH keys. With none to give it stays as it is, and the plan says what is missing.
func (a *app) offerKeys(ctx context.Context, layer model.Layer) (model.Layer, error) {
	keys, err := a.chooseKeys(ctx)
	if err != nil || keys == "" {
		return layer, err
	}
	if !a.yes && a.ask.Possible() {
		agreed, err := a.ask.Confirm(ctx, "Save this choice in the config, for later VMs and fleet files?")
		if agreed {
			err = a.saveKeys(keys)
		}
		if err != nil {
			return layer, err
		}
	}
	return withKeys(layer, keys)
}

// offerDefaultKeys gives the config's defaults the user's SSH keys, unless VMs on the host have a login already.
func (a *app) offerDefaultKeys(ctx context.Context, saved *model.Config, host model.Host) error {
	if !setup.NeedsSSHKeys(saved, host) || !a.yes && !a.ask.Possible() {
		return nil
	}
	keys, err := a.chooseKeys(ctx)
	switch {
	case err != nil:
		return err
	case keys == "":
		a.report.Err.Note("No SSH key was saved, so each VM will need a key or a password.")
		return nil
	}
	return a.saveKeys(keys)
}

func withKeys(layer model.Layer, keys string) (model.Layer, error) {
	layer, problems := layer.With(model.SSHKeysKey, keys, flagPosition("your SSH keys"))
	return layer, problems.Err()
}

func (a *app) saveKeys(keys string) error {
	path, err := config.Path(a.configFlag)
	if err != nil {
		return err
	}
	if err = setup.SaveSSHKeys(path, nil, strings.Split(keys, "\n")); err == nil {
		a.report.Err.Note("Saved as %s in the config's [defaults].", model.SSHKeysKey)
	}
	return err
}

// chooseKeys gives the keys that may log in, one on each line.
func (a *app) chooseKeys(ctx context.Context) (string, error) {
	home, _ := userdir.Home()
	found := sshkeys.Find(ctx, home, os.Getenv("SSH_AUTH_SOCK"))
	// Those in authorized_keys may be other people's, so they are taken only when picked.
	keys := sliceutil.Filter(found, sshkeys.Key.IsOwn)
	var err error
	switch {
	case a.yes || !a.ask.Possible():
	case len(found) > 0:
		keys, err = a.pickKeys(ctx, found, len(keys))
	default:
		keys, err = a.offerNewKey(ctx, home)
	}
	if err != nil {
		return "", err
	}
	var lines []string
	for _, key := range keys {
		a.report.Err.Note("Using the SSH key %s.", describeKey(key))
		lines = append(lines, key.Line)
	}
	return strings.Join(lines, "\n"), nil
}

func describeKey(key sshkeys.Key) string {
	from := string(key.Source)
	if key.Source == sshkeys.File {
		from = textutil.Printable(key.Path)
	}
	return strings.Join(strings.Fields(key.Type+" "+key.Comment), " ") + " (" + from + ")"
}

// pickKeys asks which keys to use. The first own of them are the user's own, and are the default.
func (a *app) pickKeys(ctx context.Context, keys []sshkeys.Key, own int) ([]sshkeys.Key, error) {
	a.report.Err.Line("New VMs need a way in. These SSH keys are at hand:")
	var proposed []string
	for i, key := range keys {
		a.report.Err.Line("  %d  %s", i+1, describeKey(key))
		if i < own {
			proposed = append(proposed, strconv.Itoa(i+1))
		}
	}
	question := "Which may log in?"
	if own > 0 {
		question += " [" + strings.Join(proposed, " ") + "]"
	}
	for {
		answer, err := a.ask.Text(ctx, question)
		switch {
		case err != nil || answer == "" || own > 0 && console.IsYes(answer):
			return keys[:own], err
		case len(keys) == 1 && console.IsYes(answer):
			return keys, nil
		case slices.Contains([]string{"n", "no", "none"}, strings.ToLower(answer)):
			return nil, nil
		}
		if picked, ok := pickByNumber(keys, answer); ok {
			return picked, nil
		}
		a.report.Err.Warn("type numbers from the list, or n for none")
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
	const question = "New VMs need a way in, and you have no SSH key. Make one in ~/.ssh, without a passphrase?"
	agreed, err := a.ask.Confirm(ctx, question)
	if err != nil || !agreed {
		return nil, err
	}
	key, err := sshkeys.Generate(home, sshkeys.DefaultComment())
	if hint := sshkeys.Hint(key); err == nil && hint != "" {
		a.report.Err.Note("%s", hint)
	}
	return []sshkeys.Key{key}, err
}
