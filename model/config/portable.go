package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/tree"
	"pvefleet/model/userdir"
)

// pathKey matches the settings whose text can be a path on this machine.
var pathKey = regexp.MustCompile(`^(playbooks|secrets\..+\.file|(extra_disks\.)?image|(cdrom|extra_cdroms)\.file|` +
	`cloud_init\.(ssh_keys|\w+_data_file|write_files\.source))$`)

// forFile makes settings fit to be saved in a folder: guest passwords are hashed, and relative paths
// still lead to the same files. at is where the value will stand in its file.
func forFile(value model.Value, dir string, at ...string) (model.Value, error) {
	var problems model.Problems
	value = tree.MapScalars(value, slices.Clip(at), func(path []string, scalar model.Value) model.Value {
		parts, _ := specKey(path)
		key := strings.Join(parts, ".")
		switch {
		case key == model.PasswordKey:
			hash, err := model.HashPassword(scalar.Text)
			if err != nil {
				problems = append(problems, model.Problem{At: scalar.At, Key: key, Cause: err.Error(), Fix: "choose another"})
			}
			return tree.Text(hash)
		case pathKey.MatchString(key) && isRelativePath(key, scalar):
			scalar.Text = rebasePath(strings.TrimSpace(scalar.Text), scalar.At.Dir, dir)
		}
		return scalar
	})
	return value, problems.Err()
}

func isRelativePath(key string, scalar model.Value) bool {
	written := strings.TrimSpace(scalar.Text)
	isImage := strings.HasSuffix(key, "image")
	isISO := key == "cdrom.file" || key == "extra_cdroms.file"
	switch {
	case written == "" || userdir.StartsAtHome(written) || filepath.IsAbs(written):
		return false
	case (isImage || isISO) && strings.HasPrefix(written, "{vars."): // It may become a URL or a volume id.
		return false
	case isISO:
		return catalogue.LooksLikeFile(written) && !strings.Contains(written, "://")
	case isImage:
		image, err := catalogue.Resolve(written, scalar.At.Dir, nil)
		return err == nil && image.Kind == catalogue.File
	case key == model.SSHKeysKey:
		_, err := model.ParseKeys(written)
		return err != nil
	}
	return true
}

// rebasePath keeps a path relative if the file lies under the new folder, so that the two can move together.
func rebasePath(path, from, to string) string {
	from, err := filepath.Abs(from)
	if err != nil || from == to {
		return path
	}
	path = filepath.Join(from, path)
	if relative, err := filepath.Rel(to, path); err == nil && filepath.IsLocal(relative) {
		return "./" + relative
	}
	return path
}

// holdsSecret reports whether a file's content must be kept from other users.
func holdsSecret(root model.Value) (found bool) {
	tree.MapScalars(root, nil, func(path []string, scalar model.Value) model.Value {
		if scalar.Text != "" && isSecretPath(path) {
			found = true
		}
		return scalar
	})
	return found
}

func isSecretPath(path []string) bool {
	if key, inSpec := specKey(path); inSpec {
		return slices.Equal(key, []string{"cloud_init", "password"})
	}
	ofHost := len(path) >= 3 && path[0] == "hosts"
	return ofHost && slices.Contains([]string{"token_secret", "password", "headers"}, path[2])
}
