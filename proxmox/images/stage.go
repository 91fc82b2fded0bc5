package images

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"pvefleet/model/catalogue"
)

// maxSilence is how long a publisher may send nothing.
const maxSilence = 2 * time.Minute

// Staged is an image that is ready for upload, in a temporary file. The file has no name, so closing it frees its
// space, and so does the end of the process.
type Staged struct {
	*os.File
	Local
}

// ReadAt fills in a hole itself. Most of a raw disk is holes, and the kernel would cache a page of zeros for each.
func (s Staged) ReadAt(buffer []byte, offset int64) (int, error) {
	end := offset + int64(len(buffer))
	nextData, err := s.Seek(offset, unix.SEEK_DATA)
	isHole := errors.Is(err, unix.ENXIO) || err == nil && nextData >= end
	if !isHole || offset < 0 || end > int64(s.Size) {
		return s.File.ReadAt(buffer, offset)
	}
	clear(buffer)
	return len(buffer), nil
}

// Stage reads an image from its URL or path, unpacks it, and verifies what was read against sum, if that is set.
// progress gets the fraction that has been read.
func Stage(ctx context.Context, image catalogue.Image, sum catalogue.Checksum, progress func(float64)) (Staged, error) {
	space, err := newScratch()
	if err != nil {
		return Staged{}, err
	}
	return space.stage(ctx, image, sum, progress)
}

func (s *scratch) stage(
	ctx context.Context, image catalogue.Image, sum catalogue.Checksum, progress func(float64),
) (staged Staged, err error) {
	defer func() {
		s.closeAllBut(staged.File)
		if err != nil {
			err = fmt.Errorf("%s %w", image.DisplayName(), err)
		}
	}()
	source, err := openSource(ctx, image, sum)
	if err != nil {
		return Staged{}, fmt.Errorf("cannot be read: %w", err)
	}
	defer source.close()
	source.progress = progress
	s.isPacked = image.IsPacked()
	var content io.Reader = source
	digest := hashes[cmp.Or(sum.Algorithm, "sha256")]()
	if sum.Hex != "" {
		content = io.TeeReader(source, digest)
	}
	file, err := s.unpack(content, 0)
	switch {
	case source.err != nil:
		return Staged{}, fmt.Errorf("could not be read to its end: %w", source.err)
	case err != nil:
		return Staged{}, err
	}
	if got := hex.EncodeToString(digest.Sum(nil)); sum.Hex != "" && got != sum.Hex {
		return Staged{}, fmt.Errorf("has the checksum %s:%s, not %s; get it again, or correct the checksum",
			sum.Algorithm, got, sum.Hex)
	}
	local, err := inspectFile(file, image.ISO)
	if err != nil {
		return Staged{}, fmt.Errorf("holds a file that %w", err)
	}
	return Staged{file, local}, nil
}

// source is a download or a local file that is being read.
type source struct {
	ctx        context.Context
	content    io.Reader
	close      func()
	size, done int64 // the size is negative where the publisher does not say
	progress   func(float64)
	silence    *time.Timer // nil for a file
	err        error       // kept, since an unpacker would report it as damage to the archive
}

func openSource(ctx context.Context, image catalogue.Image, sum catalogue.Checksum) (*source, error) {
	if image.Kind == catalogue.URL {
		return openURL(ctx, image.Location, sum)
	}
	info, err := os.Stat(image.Location)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(image.Location)
	if err != nil {
		return nil, err
	}
	return &source{ctx: ctx, content: file, size: info.Size(), close: func() { _ = file.Close() }}, nil
}

func openURL(ctx context.Context, address string, sum catalogue.Checksum) (*source, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	s := &source{ctx: ctx}
	s.silence = time.AfterFunc(maxSilence, func() { cancel(fmt.Errorf("nothing came for %s", maxSilence)) })
	s.close = func() {
		s.silence.Stop()
		cancel(nil) // this also closes the connection
	}
	response, err := get(ctx, address, sum) //nolint:bodyclose // Ending the context closes it.
	if err != nil {
		s.close()
		return nil, err
	}
	s.content, s.size = response.Body, response.ContentLength
	return s, nil
}

func get(ctx context.Context, address string, sum catalogue.Checksum) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept-Encoding", "identity") // The sum is that of the packed bytes.
	var client http.Client
	if sum.Hex == "" { // With a sum, a mirror on plain HTTP cannot change the image.
		client.CheckRedirect = refuseInsecureRedirect
	}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err // without the URL, which may hold a signature
	}
	if err == nil && response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return response, err
}

func (s *source) Read(buffer []byte) (int, error) {
	if s.ctx.Err() != nil {
		s.err = context.Cause(s.ctx)
		return 0, s.err
	}
	count, err := s.content.Read(buffer)
	s.done += int64(count)
	if s.silence != nil {
		s.silence.Reset(maxSilence)
	}
	if s.size > 0 {
		s.progress(float64(s.done) / float64(s.size))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return count, err
}
