package model_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"pvefleet/model"
)

func TestAPipeGivesItsTextEveryTime(t *testing.T) {
	reader, writer, err := os.Pipe()
	same(t, "making a pipe", err, nil)
	// It stays open, so that no later pipe of this process has its path.
	t.Cleanup(func() { openPipes = append(openPipes, reader) })
	_, err = writer.WriteString("#!/bin/sh\n")
	same(t, "writing", err, nil)
	same(t, "closing", writer.Close(), nil)
	for range 2 {
		vm := web(fmt.Sprintf(`cloud_init.user_data_file = "/dev/fd/%d"`, reader.Fd())).vm(t)
		same(t, "user data", vm.CloudInit.UserData, "#!/bin/sh\n")
	}
}

var openPipes []*os.File

func TestOnlyAScriptLosesItsWindowsLineEnds(t *testing.T) {
	for saved, want := range map[string]string{
		"#!/bin/sh\r\necho\r\n":   "#!/bin/sh\necho\n",
		"\uFEFF#!/bin/sh\necho\n": "#!/bin/sh\necho\n",
		"#!/bin/sh\necho 'a\r\n'": "#!/bin/sh\necho 'a\r\n'",
		"\uFEFFa,b\r\n":           "\uFEFFa,b\r\n",
		"#!\r\n\x00\r\n":          "#!\r\n\x00\r\n",
	} {
		s := web(`cloud_init.write_files = [{ path = "/a", source = "a" }]`)
		s.files = map[string]string{"a": saved}
		same(t, "content", s.vm(t).CloudInit.WriteFiles[0].Content, want)
	}
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	keys, err := model.ParseKeys("\uFEFF" + aliceKey + "\r\n\uFEFF" + bobKey + "\r# old\r" + aliceKey)
	same(t, "error", err, nil)
	same(t, "joined files", keys, []string{aliceKey, bobKey})
	for text, want := range map[string]string{
		"\xff\xfes\x00s\x00h\x00":                 "UTF-16",
		"---- BEGIN SSH2 PUBLIC KEY ----\nAAAA\n": "ssh-keygen -i",
	} {
		if _, err := model.ParseKeys(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v; want an error with %q", text, err, want)
		}
	}
}

func FuzzKeys(f *testing.F) {
	for _, seed := range []string{aliceKey + "\r\n# old\n  " + bobKey, `command="a b" ` + aliceKey, privateKey} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		keys, err := model.ParseKeys(text)
		if err != nil {
			return
		}
		again, err := model.ParseKeys(strings.Join(keys, "\n"))
		same(t, "error", err, nil)
		same(t, "keys read again", again, keys)
	})
}
