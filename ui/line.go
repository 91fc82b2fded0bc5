package ui

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// line is the connection to the user's terminal.
type line struct {
	input io.Reader
	lost  context.Context // ends on SIGHUP or the end of the input
	close func()
}

// watchLine also keeps SIGHUP and SIGPIPE from killing the process, until the line is closed.
func watchLine(input io.Reader) line {
	pipes := make(chan os.Signal, 1)
	signal.Notify(pipes, syscall.SIGPIPE)
	hungUp, stop := signal.NotifyContext(context.Background(), syscall.SIGHUP)
	lost, lose := context.WithCancel(hungUp)
	unwatch := func() {}
	// A file must stay one: Bubble Tea sets its mode, and ssh and the editor inherit it.
	if file, isFile := input.(*os.File); isFile {
		unwatch = watchHangUp(file, lose)
	} else {
		input = endingReader{input, lose}
	}
	return line{input, lost, func() {
		unwatch()
		lose()
		stop()
		signal.Stop(pipes)
	}}
}

// watchHangUp notices that the other end of a terminal or a pipe has gone, without reading from it.
func watchHangUp(file *os.File, lose func()) (stop func()) {
	woken, wake, err := os.Pipe()
	if err != nil {
		return func() {} // SIGHUP remains
	}
	watched := []unix.PollFd{{Fd: int32(file.Fd())}, {Fd: int32(woken.Fd()), Events: unix.POLLIN}}
	go func() {
		defer woken.Close()
		for {
			if _, err := unix.Poll(watched, -1); !errors.Is(err, unix.EINTR) {
				break
			}
		}
		if watched[0].Revents&unix.POLLHUP != 0 {
			lose()
		}
	}()
	return func() { _ = wake.Close() }
}

type endingReader struct {
	io.Reader
	ended func()
}

func (r endingReader) Read(buffer []byte) (int, error) {
	count, err := r.Reader.Read(buffer)
	if err != nil {
		r.ended()
	}
	return count, err
}
