package cloudinit

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
)

// ReadSecrets reads the VM's secrets from the environment and from files. No problem holds a value.
func ReadSecrets(vm *model.VM) (map[string]string, model.Problems) {
	secrets := make(map[string]string, len(vm.Secrets))
	var problems model.Problems
	for _, name := range slices.Sorted(maps.Keys(vm.Secrets)) {
		source := vm.Secrets[name]
		value := os.Getenv(source.Env)
		from := "the environment variable " + source.Env
		fix := "export it"
		var err error
		if source.File != "" {
			value, err = readSecretFile(source.File)
			from = textutil.Printable(source.File)
			fix = "put the secret in it"
		}
		switch {
		case err != nil:
			problems = append(problems, problem(vm, "secrets."+name, err.Error(), "name a file that holds the secret"))
		case value == "":
			problems = append(problems, problem(vm, "secrets."+name, from+" holds nothing", fix))
		case strings.ContainsRune(value, 0):
			problems = append(problems,
				problem(vm, "secrets."+name, from+" holds a NUL, which a shell variable cannot", "save it as UTF-8, or in base64"))
		default:
			secrets[name] = value
		}
	}
	return secrets, problems
}

// readSecretFile drops what an editor adds: a byte order mark and the final line end.
func readSecretFile(path string) (string, error) {
	content, err := model.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", textutil.Printable(path), err)
	}
	return strings.TrimRight(strings.TrimPrefix(string(content), textutil.ByteOrderMark), "\r\n"), nil
}
