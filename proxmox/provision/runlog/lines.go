package runlog

import (
	"bytes"
	"io"
	"os"
	"strings"
	"time"

	"pvefleet/model/textutil"
)

// Line is one line of a log. It is safe to draw.
type Line struct {
	Time, VM string // empty on the lines of the plan and of the end
	Text     string
}

func parseLine(text string) Line {
	clock, rest, _ := strings.Cut(text, " ")
	vm, event, hasVM := strings.Cut(rest, "  ")
	if _, err := time.Parse(time.TimeOnly, clock); err != nil || !hasVM {
		return Line{Text: textutil.Printable(text)}
	}
	return Line{Time: clock, VM: textutil.Printable(vm), Text: textutil.Printable(event)}
}

// Part is what a log has gained since it was last read.
type Part struct {
	Lines  []Line
	Offset int64 // where to go on
	Last   bool  // the run has ended, so nothing follows
}

// ReadAfter reads the whole lines from an offset on.
func (l Log) ReadAfter(offset int64) (Part, error) {
	part := Part{Offset: offset, Last: !l.IsRunning()} // This is asked before reading, so that no last line is missed.
	file, err := os.Open(l.Path)
	if err != nil {
		return part, err
	}
	defer file.Close()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return part, err
	}
	content, err := io.ReadAll(file)
	if !part.Last {
		content = content[:bytes.LastIndexByte(content, '\n')+1]
	}
	part.Offset += int64(len(content))
	for text := range strings.Lines(string(content)) {
		part.Lines = append(part.Lines, parseLine(strings.TrimSuffix(text, "\n")))
	}
	return part, err
}
