package config

import (
	"net/url"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/tree"
	"pvefleet/model/units"
)

var imageKeys = []string{"url", "checksum", "checksum_url", "profile", "user", "cpu_level", "min_size"}

// image reads an [images.NAME] table. What it leaves out is guessed from the file's name, as for any URL.
func (r *reader) image(table entry) catalogue.Image {
	r.checkName(table, table.name, "an image")
	keys := r.members(table)
	var image catalogue.Image
	var err error
	if location, ok := tree.Get(table.Value, "url"); ok && strings.TrimSpace(location.Text) != "" {
		image, err = catalogue.Resolve(location.Text, location.At.Dir, nil)
		r.check(entry{location, "url", table.key + ".url"}, err)
	} else if table.Kind == model.KindTable {
		r.fail(table, "the image has no url", `add url = "https://images.example/disk.qcow2"`)
	}
	image.Written, image.Title = table.name, table.name
	given := map[string]entry{}
	for _, e := range keys {
		given[e.name] = e
		r.imageKey(&image, e)
	}
	r.atMostOne(given, "checksum", "checksum_url")
	if user, ok := given["user"]; ok {
		image.User = r.text(user)
		r.layer("image", entry{Value: tree.With(model.Value{}, "cloud_init", tree.With(model.Value{}, "user", user.Value))})
	}
	return image
}

func (r *reader) imageKey(image *catalogue.Image, e entry) {
	var err error
	switch e.name {
	case "url", "user":
	case "checksum":
		image.ChecksumURL = ""
		image.Checksum, err = catalogue.ParseChecksum(r.text(e))
	case "checksum_url":
		image.Checksum, image.ChecksumURL = catalogue.Checksum{}, r.text(e)
		if list, err := url.Parse(image.ChecksumURL); err != nil || list.Host == "" || list.User != nil || list.Scheme != "https" && list.Scheme != "http" {
			r.fail(e, "not a URL without a login", "write the address of the publisher's list of sums, such as https://images.example/SHA256SUMS")
		}
	case "profile":
		profile, ok := catalogue.FindProfile(r.text(e))
		if !ok {
			r.fail(e, "unknown profile", "write one of "+profileNames())
		}
		image.Profile, image.User = profile.Name, profile.User
	case "cpu_level":
		e.Text = strings.TrimPrefix(strings.TrimSpace(e.Text), "v")
		image.CPULevel = r.integer(e, 1, 4)
	case "min_size":
		image.MinSize, err = units.ParseSize(r.text(e), units.GiB)
	default:
		r.unknown(e, imageKeys)
	}
	r.check(e, err)
}

func profileNames() string {
	var names []string
	for _, profile := range catalogue.Profiles() {
		names = append(names, profile.Name)
	}
	return strings.Join(names, ", ")
}
