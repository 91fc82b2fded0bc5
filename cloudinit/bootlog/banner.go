package bootlog

import (
	"bytes"
	"io"
)

// The banner of a guest's login prompt repeats the outcome of its first boot, for a reader that missed the end.

const (
	// emptyLine is Ctrl-U and Enter, which runs nothing in a shell that someone left open.
	emptyLine = "\x15\r"
	// restartLogin is Ctrl-D. At a login prompt it brings a new one, with the banner.
	restartLogin = "\x04"
)

// AskForBanner makes the guest show its prompt. Call AnswerPrompt after each Feed from then on.
// Neither reports a failed write, since a console that has broken fails its next read too.
func (r *Reader) AskForBanner(console io.Writer) {
	r.wantsBanner = true
	_, _ = io.WriteString(console, emptyLine)
}

// AnswerPrompt restarts the login once for each AskForBanner, and only at a prompt for a user's name: the same key
// would end someone's shell.
func (r *Reader) AnswerPrompt(console io.Writer) {
	if r.wantsBanner && bytes.HasSuffix(r.partial, []byte(" login: ")) {
		r.wantsBanner = false
		_, _ = io.WriteString(console, restartLogin)
	}
}
