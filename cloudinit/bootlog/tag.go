package bootlog

import (
	"crypto/sha256"
	"fmt"
)

// ReportPath is where a guest keeps the lines that the seed's script printed at the end of the first boot.
const ReportPath = "/var/lib/cloud/instance/pvefleet-report"

// ResultPath is the file that cloud-init writes last, at every boot.
const ResultPath = "/run/cloud-init/result.json"

// SetupStep stands in place of a number before a command that is pvefleet's own.
const SetupStep = "setup"

// Tag begins each line of the seed's script. It differs for every instance, so that neither a command's output
// nor what a cloned disk holds of an earlier boot can pass for such a line.
func Tag(instanceID string) string {
	sum := sha256.Sum256([]byte(instanceID))
	return fmt.Sprintf("pvefleet %x:", sum[:4])
}
