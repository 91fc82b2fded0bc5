package terraform

import (
	"cmp"
	"os"
	"path"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/terraform/block"
)

// imageSource is where a volume's content comes from: the URL or the local file of the resource that makes it, else the
// volume itself.
func (vm *vmResource) imageSource(volume block.Value) block.Value {
	file, ok := vm.all.file(volume, vm.instance)
	if !ok {
		return volume
	}
	origin := file.Body.Get("url")
	if origin.Empty() {
		origin = file.Body.Get("source_file.path")
	}
	if !origin.Usable() && !volume.Usable() {
		return origin
	}
	image, err := catalogue.Resolve(origin.Text, vm.instance.Dir, nil)
	if err != nil || !origin.Usable() || origin.Empty() || image.Kind == catalogue.File && !isFile(image.Location) {
		return volume
	}
	if !file.Body.Get("decompression_algorithm").Empty() && !image.IsPacked() { // we unpack by the name's ending
		return volume
	}
	if image.DisplayName() != origin.Text && volume.Usable() { // a URL's query may hold a signature
		return volume
	}
	vm.all.used[file.Address] = true
	for _, known := range catalogue.Images() {
		if known.Location == origin.Text {
			origin.Text = known.Written
		}
	}
	return origin
}

// checksumOf returns the checksum that a volume's download is held to, as ALGORITHM:HEX.
func (vm *vmResource) checksumOf(volume block.Value) (block.Value, bool) {
	file, _ := vm.all.file(volume, vm.instance)
	sum := file.Body.Get("checksum")
	algorithm := file.Body.Get("checksum_algorithm").Text
	if sum.Empty() {
		sum, algorithm = file.Body.Get("source_file.checksum"), "sha256"
	}
	ok := sum.Usable() && !sum.Empty() && algorithm != ""
	sum.Text = algorithm + ":" + sum.Text
	return sum, ok
}

// ubuntuFiles are the names under which Ubuntu also publishes the catalogue's releases.
var ubuntuFiles = map[string]string{
	"jammy-server-cloudimg-amd64.img":    "ubuntu-22.04",
	"noble-server-cloudimg-amd64.img":    "ubuntu-24.04",
	"resolute-server-cloudimg-amd64.img": "ubuntu-26.04",
}

// imageNamed finds an image of which only the file's name is known, or that is not in import content.
func (im *importer) imageNamed(file model.Value, label string) model.Value {
	if image, err := catalogue.Resolve(file.Text, "", nil); err == nil && image.Kind != catalogue.File {
		return file
	}
	name := path.Base(file.Text)
	for _, image := range catalogue.Images() {
		if path.Base(image.Location) == name || image.Written == ubuntuFiles[name] {
			return textAt(image.Written, file.At)
		}
	}
	if path.Ext(name) == ".img" {
		name = strings.TrimSuffix(name, ".img") + ".qcow2"
	}
	storage, _, _ := strings.Cut(file.Text, ":")
	if !isVolume(file.Text) {
		storage = ""
	}
	volume := cmp.Or(storage, "local") + ":import/" + name
	im.skip(file.At, label, "its image is taken to be "+volume+", since a disk can be made only from import content",
		"put it there, or set `image` to a catalogue name or a URL")
	return textAt(volume, file.At)
}

func isVolume(text string) bool {
	storage, _, found := strings.Cut(text, ":")
	return found && !strings.Contains(text, "://") && !strings.Contains(storage, "/")
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// readIn reads a file that a configuration in dir names.
func readIn(dir, path string) ([]byte, error) {
	path, err := catalogue.AbsolutePath(path, dir)
	if err != nil {
		return nil, err
	}
	return model.ReadFile(path)
}
