package cloudinit

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"pvefleet/model"
)

const maxSecretSize = 8 * model.MiB

// ReadSecrets reads the VM's secrets from the environment and from files. No problem holds a value.
func ReadSecrets(vm *model.VM) (map[string]string, model.Problems) {
	secrets := make(map[string]string, len(vm.Secrets))
	var problems model.Problems
	for _, name := range slices.Sorted(maps.Keys(vm.Secrets)) {
		source := vm.Secrets[name]
		value, from, fix := os.Getenv(source.Env), "the environment variable "+source.Env, "export it"
		var err error
		if source.File != "" {
			value, err = readSecretFile(source.File)
			from, fix = source.File, "put the secret in it"
		}
		switch {
		case err != nil:
			problems = append(problems, problem(vm, "secrets."+name, err.Error(), "name a file that holds the secret"))
		case value == "":
			problems = append(problems, problem(vm, "secrets."+name, from+" holds nothing", fix))
		case strings.ContainsRune(value, 0):
			problems = append(problems, problem(vm, "secrets."+name, from+" holds a NUL, which a shell variable cannot", "save it as UTF-8, or in base64"))
		default:
			secrets[name] = value
		}
	}
	return secrets, problems
}

// readSecretFile drops what an editor adds: a byte order mark and the final line end.
func readSecretFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(io.LimitReader(file, int64(maxSecretSize)+1))
	if model.Size(len(content)) > maxSecretSize {
		err = fmt.Errorf("%s is over the limit of %d MiB", path, maxSecretSize/model.MiB)
	}
	return strings.TrimRight(strings.TrimPrefix(string(content), byteOrderMark), "\r\n"), errors.Join(err, file.Close())
}
