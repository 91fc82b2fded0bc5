// Package cloudinit makes what a guest reads at its first boot. Check finds mistakes in a resolved VM's cloud-init
// keys, Render turns the VM into the files of a NoCloud seed, and Seed packs those into a disk image. Preview is
// Render with secrets masked, and Canonical tells whether two documents differ for the guest. The package knows
// nothing of Proxmox.
package cloudinit

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
)

// The names that NoCloud looks for.
const (
	userDataFile   = "user-data"
	metaDataFile   = "meta-data"
	networkFile    = "network-config"
	vendorDataFile = "vendor-data"
)

const (
	cloudConfigHeader = "#cloud-config"
	templateHeader    = "## template:"
	masked            = "********"
	maxSize           = 16 * units.MiB
)

// Guest is everything that goes into one VM's seed. The VM's MACs are set and its ranges are
// already static addresses.
type Guest struct {
	VM         *model.VM
	InstanceID string
	Peers      Peers
	Secrets    map[string]string
	Update     *Update // nil for a first seed
}

// File is one file in the root of a seed.
type File struct {
	Name    string
	Content []byte
}

// Render gives the seed's files. In mode native there are none.
func Render(guest Guest) ([]File, error) {
	hash, err := model.HashPassword(guest.VM.CloudInit.Password)
	if err != nil {
		return nil, err
	}
	return render(guest, hash)
}

// passwordLine finds passwords in the user's own YAML.
var passwordLine = textutil.LazyRegexp(
	`(?m)^([ \t-]*(?:password|passwd|(?:hashed|plain[_-]text)[_-]passwd):[ \t]+)[^\r\n]+`)

// Preview is Render for people to read: secrets and passwords are masked. It needs no Secrets.
func Preview(guest Guest) ([]File, error) {
	guest.Secrets = make(map[string]string, len(guest.VM.Secrets))
	for name := range guest.VM.Secrets {
		guest.Secrets[name] = masked
	}
	hash := ""
	if guest.VM.CloudInit.Password != "" {
		hash = masked
	}
	files, err := render(guest, hash)
	for i, file := range files {
		files[i].Content = passwordLine().ReplaceAll(file.Content, []byte(`${1}"`+masked+`"`))
	}
	return files, err
}

func render(guest Guest, passwordHash string) ([]File, error) {
	settings := &guest.VM.CloudInit
	if settings.Mode == model.ModeNative || settings.Mode == model.ModeNone {
		return nil, nil
	}
	extraFiles, err := fleetFiles(guest)
	if err != nil {
		return nil, err
	}

	userData := settings.UserData
	vendorData := settings.VendorData
	switch {
	case settings.Mode != model.ModeCustom:
		config, problems := builtinConfig(guest.VM, passwordHash, extraFiles)
		if len(problems) > 0 {
			return nil, problems
		}
		if userData, err = builtinUserData(config); err != nil {
			return nil, err
		}
		vendorData = bootHookHeader + updateHook(guest, passwordHash) + reportHook(guest, config)
	case isIgnition(userData):
		vendorData = cmp.Or(vendorData, afterburnVendorData)
	case vendorData == "":
		vendorData = customHook(guest, extraFiles)
		userData = cmp.Or(userData, cloudConfigHeader+"\n{}\n")
	case userData == "":
		userData = customHook(guest, extraFiles)
	}
	meta, metaErr := ownOrGenerated(settings.MetaData, guest, metaData)
	network, networkErr := ownOrGenerated(settings.NetworkData, guest, networkConfig)
	if err := errors.Join(metaErr, networkErr); err != nil {
		return nil, err
	}

	var files []File
	var size units.Size
	for _, document := range [][2]string{
		{userDataFile, userData}, {metaDataFile, meta}, {networkFile, network}, {vendorDataFile, vendorData},
	} {
		// cloud-init ignores a document whose header comes after a byte order mark.
		if content := strings.TrimPrefix(document[1], textutil.ByteOrderMark); content != "" {
			files = append(files, File{document[0], []byte(content)})
			size += units.Size(len(content))
		}
	}
	if size > maxSize {
		return nil, model.Problems{tooLarge(guest.VM, size)}
	}
	return files, nil
}

// customHook does what pvefleet needs in a guest whose user-data is the user's own.
func customHook(guest Guest, files []model.GuestFile) string {
	return bootHookHeader + updateHook(guest, "") + reportHook(guest, nil) +
		bootHook(files, networkScript(guest.VM)) + mountHook(guest.VM)
}

// ownOrGenerated is the user's own document or, without one, a generated one.
func ownOrGenerated(own string, guest Guest, generate func(Guest) (string, error)) (string, error) {
	if own != "" {
		return own, nil
	}
	document, err := generate(guest)
	if err != nil {
		return "", fmt.Errorf("%s: %w", guest.VM.Name, err)
	}
	return document, nil
}
