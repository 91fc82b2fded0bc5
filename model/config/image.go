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
	image.Written = table.name
	image.Title = table.name
	given := map[string]entry{}
	for _, e := range keys {
		given[e.name] = e
		r.imageKey(&image, e)
	}
	r.atMostOne(given, "checksum", "checksum_url")
	if user, ok := given["user"]; ok {
		image.User = r.text(user)
		// The name becomes cloud_init.user, so it is checked as that key.
		cloudInit := tree.With(model.Value{}, "user", user.Value)
		r.layer("image", entry{Value: tree.With(model.Value{}, "cloud_init", cloudInit)})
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
		image.Checksum = catalogue.Checksum{}
		image.ChecksumURL = r.text(e)
		if !isURLWithoutLogin(image.ChecksumURL) {
			r.fail(e, "not a URL without a login",
				"write the address of the publisher's list of sums, such as https://images.example/SHA256SUMS")
		}
	case "profile":
		profile, ok := catalogue.FindProfile(r.text(e))
		if !ok {
			r.fail(e, "unknown profile", "write one of "+profileNames())
		}
		image.Profile = profile.Name
		image.User = profile.User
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

func isURLWithoutLogin(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.User != nil {
		return false
	}
	return parsed.Scheme == "https" || parsed.Scheme == "http"
}

func profileNames() string {
	var names []string
	for _, profile := range catalogue.Profiles() {
		names = append(names, profile.Name)
	}
	return strings.Join(names, ", ")
}
