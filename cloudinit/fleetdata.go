package cloudinit

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
)

const (
	envPath     = "/etc/pvefleet.env"
	secretsPath = "/etc/pvefleet.secrets"
)

// fleetFiles are the files that tell a guest its place in the fleet, and its secrets.
func fleetFiles(guest Guest) ([]model.GuestFile, error) {
	env, err := envFile(guest)
	if err != nil {
		return nil, err
	}
	files := []model.GuestFile{{Path: envPath, Content: env, Permissions: "0644"}}
	if len(guest.Secrets) == 0 {
		return files, nil
	}
	var secrets assignments
	for _, name := range slices.Sorted(maps.Keys(guest.Secrets)) {
		if !isShellName(name) {
			return nil, model.Problems{badSecretName(guest.VM, name)}
		}
		secrets.set(name, guest.Secrets[name])
	}
	return append(files, model.GuestFile{Path: secretsPath, Content: secrets.String(), Permissions: "0600"}), nil
}

func envFile(guest Guest) (string, error) {
	vm := guest.VM
	var env assignments
	for _, fact := range identityFields(vm) {
		env.set("PVEFLEET_"+envName(fact[0]), fact[1])
	}
	for _, key := range slices.Sorted(maps.Keys(vm.Vars)) {
		env.set("PVEFLEET_VAR_"+envName(key), vm.Vars[key])
	}

	peers, err := guest.Peers.textFor(vm)
	env.set("PVEFLEET_PEERS", peers.names)
	return env.String() + peers.assignments, err
}

// identityFields lists, by name, the values that both the env file and the meta-data hold.
func identityFields(vm *model.VM) [][2]string {
	return [][2]string{
		{"name", vm.Name}, {"fleet", vm.Fleet}, {"host", vm.Host}, {"node", vm.Node},
		{"n", strconv.Itoa(max(vm.Identity.N, 1))}, {"each", vm.Identity.Each},
	}
}

func metaData(guest Guest) (string, error) {
	if guest.InstanceID == "" {
		return "", errors.New("the seed has no instance id")
	}
	vm := guest.VM
	facts, vars := newMapping(), newMapping()
	for _, fact := range identityFields(vm) {
		facts.add(fact[0], text(fact[1]))
	}
	for _, key := range slices.Sorted(maps.Keys(vm.Vars)) {
		vars.add(key, text(vm.Vars[key]))
	}
	head, err := encode(newMapping().
		add("instance-id", text(guest.cloudInitInstance())).
		add("local-hostname", text(cmp.Or(vm.Hostname, vm.Name))).
		add("pvefleet", facts.add("vars", vars.Node).Node).Node)
	peers, peersErr := guest.Peers.textFor(vm)
	return head + "  peers: " + peers.object + "\n", errors.Join(err, peersErr)
}

// bootHook continues reportHook. It writes files and runs commands in a guest whose user-data is not ours. As
// cloud-config they would be replaced by the user's own write_files; a boot hook is not merged, and runs first.
// It runs on every boot, so it leaves a mark.
func bootHook(files []model.GuestFile, commands string) string {
	var script strings.Builder
	script.WriteString("set -e\numask 077\n" +
		"mark=/var/lib/cloud/instance/pvefleet-files-written\n" +
		"[ ! -e $mark ] || exit 0\n")
	for _, file := range files {
		// printf is built into the shell, so no secret shows among a process's arguments.
		write := "printf %s " + textutil.ShellWord(file.Content)
		if !isASCIILines(file.Content) || looksLikeMIME(file.Content) {
			// cloud-init rewrites a script's line ends, and decodes it.
			write = "printf %s " + base64.StdEncoding.EncodeToString([]byte(file.Content)) + " | base64 -d"
		}
		fmt.Fprintf(&script, "rm -f %[2]s\n%[1]s >%[2]s\nchmod %[3]s %[2]s\n", write, file.Path, file.Permissions)
	}
	script.WriteString(commands + ": >$mark\n")
	return script.String()
}

// assignments is a file that a shell can source.
type assignments struct{ strings.Builder }

func (a *assignments) set(name, value string) {
	a.WriteString(name + "=" + textutil.ShellWord(value) + "\n")
}

func isShellName(name string) bool {
	return name != "" && (isLetter(rune(name[0])) || name[0] == '_') && consistsOf(name, "_")
}

// envName is a name as part of a variable's: db-1 gives DB_1.
func envName(name string) string {
	return strings.ToUpper(strings.Map(func(r rune) rune {
		if isAlphanumeric(r) {
			return r
		}
		return '_'
	}, name))
}

// sameEnvName finds two names that would become one variable.
func sameEnvName(names []string) (first, second string) {
	seen := make(map[string]string, len(names))
	for _, name := range names {
		variable := envName(name)
		if other, taken := seen[variable]; taken && other != name {
			return other, name
		}
		seen[variable] = name
	}
	return "", ""
}
