package images

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"pvefleet/model/catalogue"
	"pvefleet/model/testenv"
	"pvefleet/model/units"
)

// testDisk has data between and before holes, and ends in one.
var testDisk = func() []byte {
	disk := make([]byte, units.MiB)
	random := rand.NewChaCha8([32]byte{})
	_, _ = random.Read(disk[1000:1100])
	_, _ = random.Read(disk[600_000:600_100])
	return disk
}()

func compressed[W io.WriteCloser](content []byte, open func(io.Writer) W) []byte {
	var packed bytes.Buffer
	writer := open(&packed)
	_, _ = writer.Write(content)
	_ = writer.Close()
	return packed.Bytes()
}

func asXZ(content []byte) []byte {
	return compressed(content, func(w io.Writer) *xz.Writer {
		writer, _ := xz.WriterConfig{DictCap: 1 << 16}.NewWriter(w)
		return writer
	})
}

func asZstd(content []byte) []byte {
	return compressed(content, func(w io.Writer) *zstd.Encoder {
		writer, _ := zstd.NewWriter(w, zstd.WithWindowSize(1<<16))
		return writer
	})
}

func asGzip(content []byte) []byte { return compressed(content, gzip.NewWriter) }

func asZip(content []byte, names ...string) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range names {
		member, _ := archive.Create(name)
		_, _ = member.Write(content)
	}
	_ = archive.Close()
	return packed.Bytes()
}

func asTar(content []byte, names ...string) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, name := range names {
		_ = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})
		_, _ = archive.Write(content)
	}
	_ = archive.Close()
	return packed.Bytes()
}

func archiveFile(t testing.TB, name string, content []byte) catalogue.Image {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return localImage(path)
}

func served(t *testing.T, name string, handler http.HandlerFunc) catalogue.Image {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	address := server.URL + "/" + name + "?signature=hunter2"
	return catalogue.Image{Written: address, Kind: catalogue.URL, Location: address}
}

func sumOf(content []byte) catalogue.Checksum {
	return catalogue.Checksum{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sha256.Sum256(content))}
}

// stageIn returns what was staged, and checks that nothing stays behind.
func stageIn(t *testing.T, room units.Size, image catalogue.Image, sum catalogue.Checksum) ([]byte, error) {
	t.Helper()
	space := &scratch{dir: t.TempDir(), room: room}
	done := 0.0
	staged, err := space.stage(t.Context(), image, sum, func(fraction float64) { done = fraction })
	var content []byte
	if err == nil {
		content, _ = io.ReadAll(io.NewSectionReader(staged, 0, int64(staged.Size)))
		_ = staged.Close()
		if done != 1 {
			t.Errorf("progress ended at %v", done)
		}
	}
	left, _ := os.ReadDir(space.dir)
	for _, file := range space.files {
		if !errors.Is(file.Close(), os.ErrClosed) || len(left) > 0 {
			t.Errorf("%s is still open, or %v is left", file.Name(), left)
		}
	}
	return content, err
}

func checkArchive(t *testing.T, name string, archive []byte) {
	t.Helper()
	remote := served(t, name, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(archive))
	})
	local := archiveFile(t, name, archive)
	for _, image := range []catalogue.Image{remote, local} {
		if got, err := stageIn(t, units.GiB, image, sumOf(archive)); err != nil || !bytes.Equal(got, testDisk) {
			t.Errorf("%s gave %d bytes, %v", image.Kind, len(got), err)
		}
	}
	if _, err := stageIn(t, units.GiB, local, sumOf(testDisk)); !strings.Contains(fmt.Sprint(err), "has the checksum") {
		t.Errorf("with another sum: %v", err)
	}
	_, err := stageIn(t, units.MiB-1, local, catalogue.Checksum{})
	if !strings.Contains(fmt.Sprint(err), "unpacks to more than") {
		t.Errorf("without room: %v", err)
	}
	// Only a tar may lose bytes, its padding, without harm.
	for _, length := range []int{1, 5, 12, 24, len(archive) / 2, len(archive) - 12, len(archive) - 4, len(archive) - 1} {
		got, err := stageIn(t, units.GiB, archiveFile(t, name, archive[:length]), catalogue.Checksum{})
		if err == nil && (!strings.HasSuffix(name, ".ova") || !bytes.Equal(got, testDisk)) {
			t.Errorf("the first %d of %d bytes passed", length, len(archive))
		}
	}
}

func TestStageUnpacksEachKindOfArchive(t *testing.T) {
	half := len(testDisk) / 2
	for name, archive := range map[string][]byte{
		"a.raw.xz":    asXZ(testDisk),
		"a.raw.gz":    asGzip(testDisk),
		"a.raw.zst":   asZstd(testDisk),
		"a.zip":       asZip(testDisk, "README", "__MACOSX/._a.img", "../folder/a.img"),
		"a.ova":       asTar(asGzip(testDisk), "a.ovf", "a.raw.gz", "a.mf"),
		"a.tar.gz":    asGzip(asTar(testDisk, "disk.raw")),
		"streams.xz":  append(asXZ(testDisk[:half/2]), asXZ(testDisk[half/2:])...),
		"misnamed.gz": asZstd(testDisk),
	} {
		t.Run(name, func(t *testing.T) { checkArchive(t, name, archive) })
	}
	t.Run("a.raw.bz2", func(t *testing.T) {
		testenv.RequireProgram(t, "bzip2")
		command := exec.Command("bzip2", "-1")
		command.Stdin = bytes.NewReader(testDisk)
		archive, err := command.Output()
		if err != nil {
			t.Fatal(err)
		}
		checkArchive(t, "a.raw.bz2", archive)
	})
}

func TestAStagedImageReadsAlikeInDataAndInHoles(t *testing.T) {
	staged, err := Stage(t.Context(), archiveFile(t, "a.gz", asGzip(testDisk)), catalogue.Checksum{}, func(float64) {})
	if err != nil {
		t.Fatal(err)
	}
	defer staged.Close()
	const length = 40_000
	for offset := 0; offset < len(testDisk); offset += length / 4 {
		buffer := bytes.Repeat([]byte{1}, length)
		want := testDisk[offset:min(offset+length, len(testDisk))]
		count, err := staged.ReadAt(buffer, int64(offset))
		if !bytes.Equal(buffer[:count], want) || errors.Is(err, io.EOF) != (len(want) < length) {
			t.Fatalf("at %d: %d bytes, %v", offset, count, err)
		}
	}
}

func TestStageRefuses(t *testing.T) {
	iso := archiveFile(t, "a.iso.gz", asGzip(testDisk))
	iso.ISO = true
	for want, image := range map[string]catalogue.Image{
		`several images ("a.vmdk" and "b.vmdk")`: archiveFile(t, "a.ova", asTar(testDisk, "a.vmdk", "b.vmdk")),
		"several images":                         archiveFile(t, "a.zip", asZip(testDisk, "a.raw", "b.raw")),
		"holds no":                               archiveFile(t, "a.zip", asZip(testDisk, "README")),
		"times over":                             archiveFile(t, "a.gz", asGzip(asGzip(asGzip(asGzip(testDisk))))),
		"not the archive that its name says":     archiveFile(t, "a.xz", []byte("Not found")),
		"VHDX":                                   archiveFile(t, "a.gz", asGzip([]byte("vhdxfile"))),
		"is not an ISO":                          iso,
		// The header of this frame asks for a window of 1 GiB.
		"MiB of memory": archiveFile(t, "a.zst", []byte(zstdMagic+"\x00\xa0\x09\x00\x00x")),
		"404":           served(t, "a.xz", http.NotFound),
		"could not be read to its end": served(t, "a.xz", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100000")
			_, _ = w.Write(asXZ(testDisk))
		}),
	} {
		_, err := stageIn(t, units.GiB, image, catalogue.Checksum{})
		if message := fmt.Sprint(err); !strings.Contains(message, want) || strings.Contains(message, "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestStageEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	image := served(t, "a.xz", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "100000")
		_, _ = io.WriteString(w, xzMagic)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	if _, err := Stage(ctx, image, catalogue.Checksum{}, func(float64) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
