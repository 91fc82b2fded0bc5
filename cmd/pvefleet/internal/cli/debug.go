package cli

import (
	"fmt"
	"os"

	"pvefleet/model/config"
	"pvefleet/proxmox"
)

// debugToFile moves the log of --debug off the screen, to a new file in the state folder.
// finish closes the file and prints its path.
func (a *app) debugToFile() (finish func(), err error) {
	dir, err := config.StateDir()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot write the debug log: %w", err)
	}
	file, err := os.CreateTemp(dir, "debug-*.log") // mode 0600
	if err != nil {
		return nil, fmt.Errorf("cannot write the debug log: %w", err)
	}
	proxmox.SetDebugLog(file)
	return func() {
		proxmox.SetDebugLog(nil)
		_ = file.Close() // each line was written at once
		a.report.Err.Note("The debug log is in %s", file.Name())
	}, nil
}
