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

// terminal is the connection to the user's terminal.
type terminal struct {
	input io.Reader
	lost  context.Context // ends on SIGHUP or the end of the input
	close func()
}

// watchTerminal also keeps SIGHUP and SIGPIPE from killing the process, until the terminal is closed.
func watchTerminal(input io.Reader) terminal {
	pipes := make(chan os.Signal, 1)
	signal.Notify(pipes, syscall.SIGPIPE)
	hungUp, stop := signal.NotifyContext(context.Background(), syscall.SIGHUP)
	lost, markLost := context.WithCancel(hungUp)
	unwatch := func() {}
	// A file must not be wrapped, because Bubble Tea sets its mode, and ssh and the editor inherit it.
	if file, isFile := input.(*os.File); isFile {
		unwatch = watchHangUp(file, markLost)
	} else {
		input = endDetector{input, markLost}
	}
	return terminal{input, lost, func() {
		unwatch()
		markLost()
		stop()
		signal.Stop(pipes)
	}}
}

// watchHangUp notices that the other end of a terminal or a pipe has gone, without reading from it.
func watchHangUp(file *os.File, markLost func()) (stop func()) {
	wakeReader, wakeWriter, err := os.Pipe()
	if err != nil {
		return func() {} // SIGHUP still reports a hang-up.
	}
	watched := []unix.PollFd{{Fd: int32(file.Fd())}, {Fd: int32(wakeReader.Fd()), Events: unix.POLLIN}}
	go func() {
		defer wakeReader.Close()
		for {
			if _, err := unix.Poll(watched, -1); !errors.Is(err, unix.EINTR) {
				break
			}
		}
		if watched[0].Revents&unix.POLLHUP != 0 {
			markLost()
		}
	}()
	return func() { _ = wakeWriter.Close() }
}

type endDetector struct {
	io.Reader
	ended func()
}

func (r endDetector) Read(buffer []byte) (int, error) {
	count, err := r.Reader.Read(buffer)
	if err != nil {
		r.ended()
	}
	return count, err
}
