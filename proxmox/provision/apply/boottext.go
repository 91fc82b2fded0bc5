package apply

const (
	// A run keeps this much console text in all, and half as much again of the lines that are worth showing.
	consoleBytesPerRun = 64 << 20
	maxConsoleBytes    = 1 << 20
	minConsoleBytes    = 16 << 10
	// eventBytes is about what an event takes besides its text.
	eventBytes   = 120
	maxLineRunes = 500
)

// consoleRoom is how many more bytes of a guest's text the run will keep. The kernel's lines have a share of their
// own, so that they cannot crowd out the user's commands.
type consoleRoom struct{ raw, shown int }

func newConsoleRoom(items int) consoleRoom {
	share := min(max(consoleBytesPerRun/max(items, 1), minConsoleBytes), maxConsoleBytes)
	return consoleRoom{raw: share, shown: share / 2}
}

func (r *consoleRoom) left(kind EventKind) *int {
	if kind == ConsoleLine {
		return &r.raw
	}
	return &r.shown
}

func (r *consoleRoom) take(kind EventKind, text string) bool {
	left := r.left(kind)
	*left = max(*left-len(text)-eventBytes, 0)
	return *left > 0
}

// emit passes on a guest's text, masked and cut short, for as long as there is room.
func (w *bootWatch) emit(kind EventKind, text string) {
	if *w.room.left(kind) == 0 || w.hidesOutput && (kind == ConsoleLine || kind == BootOutput) {
		return
	}
	text = w.job.maskLine(text)
	if !w.room.take(kind, text) {
		text = "(the guest printed too much, and the rest is left out)"
		if kind != ConsoleLine {
			kind = BootOutput
		}
	}
	w.job.emit(Event{Kind: kind, Text: text})
}

// maskLine masks first and cuts second, so that no half of a secret is left.
func (j *job) maskLine(text string) string {
	runes := []rune(j.mask(text))
	if len(runes) > maxLineRunes {
		return string(runes[:maxLineRunes]) + "..."
	}
	return string(runes)
}
