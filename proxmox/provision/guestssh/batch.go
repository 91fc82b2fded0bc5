package guestssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"pvefleet/proxmox/inventory"
)

const (
	// maxLine is where a line without an end is broken, so that a guest cannot fill the memory.
	maxLine = 64 << 10
	// maxKept is how much of each output a Result keeps.
	maxKept = 1 << 20
)

// Batch runs one command for each of many VMs.
type Batch struct {
	AtOnce  int
	Command func(inventory.VM) (*exec.Cmd, error)
	// Print receives the output, line by line and as the guest sent it. It is called from many goroutines.
	// Where it is nil, the results keep the output instead.
	Print func(Line)
}

// Line is a line of a command's output, without its end.
type Line struct {
	VM     int // the index in the list that was run
	Stderr bool
	Text   string
}

// Result is how the command of one VM ended.
type Result struct {
	VM             inventory.VM
	Err            error // nil only if the command ran and exited with 0
	ExitCode       int   // -1 if it did not run to its end
	Stdout, Stderr string
	Truncated      bool // the output was longer than what is kept
}

// Run returns the results in the order of the VMs. One VM's failure stops no other. Once the context ends, the
// commands that are running are ended, and no more are started.
func (b Batch) Run(ctx context.Context, vms []inventory.VM) []Result {
	results := make([]Result, len(vms))
	var group errgroup.Group
	group.SetLimit(b.AtOnce)
	for i, vm := range vms {
		group.Go(func() error {
			results[i] = b.runOne(ctx, i, vm)
			return nil
		})
	}
	_ = group.Wait() // The errors are in the results.
	return results
}

func (b Batch) runOne(ctx context.Context, index int, vm inventory.VM) Result {
	result := Result{VM: vm, ExitCode: -1}
	command, err := b.Command(vm)
	if err != nil {
		result.Err = err
		return result
	}
	stdout := &output{print: b.Print, line: Line{VM: index}}
	stderr := &output{print: b.Print, line: Line{VM: index, Stderr: true}}
	command.Stdout, command.Stderr = stdout, stderr
	result.Err = Run(ctx, command)
	result.Stdout = stdout.finish()
	result.Stderr = stderr.finish()
	result.Truncated = stdout.truncated || stderr.truncated
	if result.Err == nil {
		result.ExitCode = 0
	}
	if exit, exited := errors.AsType[*exec.ExitError](result.Err); exited && exit.ExitCode() > 0 {
		result.ExitCode = exit.ExitCode()
		result.Err = fmt.Errorf("%s exited with status %d", command.Args[0], result.ExitCode)
	}
	return result
}

// Run runs a command until it ends or the context does. SIGTERM lets ssh restore the terminal, unlike a kill.
func Run(ctx context.Context, command *exec.Cmd) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() {
		_ = command.Process.Signal(syscall.SIGTERM) // It fails only for a process that has ended.
	})
	defer stop()
	err := command.Wait()
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// output receives one stream of a command. It prints whole lines, or else keeps the start of the stream.
type output struct {
	print     func(Line)
	line      Line
	pending   []byte
	truncated bool
}

func (o *output) Write(data []byte) (int, error) {
	if o.print == nil {
		room := maxKept - len(o.pending)
		o.truncated = o.truncated || len(data) > room
		o.pending = append(o.pending, data[:min(len(data), room)]...)
		return len(data), nil
	}
	for part := range bytes.Lines(data) {
		o.pending = append(o.pending, part...)
		if bytes.HasSuffix(part, []byte("\n")) || len(o.pending) >= maxLine {
			o.printPending()
		}
	}
	return len(data), nil
}

func (o *output) printPending() {
	o.line.Text = strings.TrimRight(string(o.pending), "\r\n")
	o.pending = o.pending[:0]
	o.print(o.line)
}

// finish prints a last line that has no end, and returns what was kept.
func (o *output) finish() string {
	if o.print != nil && len(o.pending) > 0 {
		o.printPending()
	}
	return string(o.pending)
}
