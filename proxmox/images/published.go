package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"pvefleet/model/catalogue"
	"pvefleet/model/units"
)

const (
	sumsTimeout  = 20 * time.Second
	maxSumsSize  = 4 * units.MiB
	maxRedirects = 10
)

var (
	bsdLine = regexp.MustCompile(`^([A-Za-z0-9-]+) ?\((.+)\) ?= ?([0-9A-Fa-f]+)$`)
	gnuLine = regexp.MustCompile(`^([0-9A-Fa-f]+)(?:[ \t]+\*?(.+))?$`)
)

// PublishedSum fetches the sum that an image's publisher gives for it now. An image with a fixed
// sum, or without a ChecksumURL, gives its own Checksum and causes no request.
func PublishedSum(ctx context.Context, image catalogue.Image) (catalogue.Checksum, error) {
	if image.Checksum.Hex != "" || image.ChecksumURL == "" {
		return image.Checksum, nil
	}
	sums, err := fetchSums(ctx, image.ChecksumURL)
	var sum catalogue.Checksum
	if err == nil {
		// A file that is named after the image may call it by its dated name.
		sum, err = findSum(sums, image.FileName(), strings.HasPrefix(image.ChecksumURL, image.Location+"."))
	}
	if err != nil {
		const fix = "try again, or set image_checksum"
		return catalogue.Checksum{}, fmt.Errorf("reading the checksum of %s: %w; %s", image.Written, err, fix)
	}
	return sum, nil
}

func fetchSums(ctx context.Context, address string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	shown := catalogue.WithoutQuery(request.URL.Redacted()) // a query may hold a signature
	client := http.Client{Timeout: sumsTimeout, CheckRedirect: refuseInsecureRedirect}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		failed.URL = shown
	}
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		code := response.StatusCode
		return "", fmt.Errorf("%s answered %d %s", shown, code, http.StatusText(code))
	}
	sums, err := io.ReadAll(io.LimitReader(response.Body, int64(maxSumsSize)+1))
	if units.Size(len(sums)) > maxSumsSize {
		return "", fmt.Errorf("%s is over %d MiB, so it is no list of sums", shown, maxSumsSize/units.MiB)
	}
	return string(sums), err
}

// refuseInsecureRedirect keeps the sum, which is all that vouches for the image, from being changed on the way.
func refuseInsecureRedirect(next *http.Request, earlier []*http.Request) error {
	switch {
	case len(earlier) >= maxRedirects:
		return errors.New("too many redirects")
	case earlier[0].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("redirected from https to plain http")
	}
	return nil
}

// findSum picks a file's strongest sum from a list. If the list is this file's own, or holds a
// single bare sum, the name need not match.
func findSum(sums, name string, ownList bool) (catalogue.Checksum, error) {
	var best, only catalogue.Checksum
	var onlyName string
	several := false
	for line := range strings.Lines(strings.TrimPrefix(sums, "\uFEFF")) {
		listed, sum, ok := parseSumLine(strings.TrimSpace(line))
		if !ok {
			continue
		}
		several = several || only.Hex != "" && sum != only
		only, onlyName = sum, listed
		if path.Clean(listed) != name {
			continue
		}
		if sum.Algorithm == best.Algorithm && sum != best {
			return catalogue.Checksum{}, fmt.Errorf("the list has two different sums for %s", name)
		}
		if len(sum.Hex) > len(best.Hex) {
			best = sum
		}
	}
	switch {
	case best.Hex != "":
		return best, nil
	case only.Hex != "" && !several && (ownList || onlyName == "" || path.Base(onlyName) == name):
		return only, nil
	}
	return catalogue.Checksum{}, fmt.Errorf("the list has no sum for %s", name)
}

func parseSumLine(line string) (name string, sum catalogue.Checksum, ok bool) {
	var written string
	if match := bsdLine.FindStringSubmatch(line); match != nil {
		name, written = match[2], match[1]+":"+match[3]
	} else if match := gnuLine.FindStringSubmatch(line); match != nil {
		name, written = match[2], match[1]
	}
	sum, err := catalogue.ParseChecksum(written)
	return name, sum, err == nil
}
