// Package load runs the real binary under faults and load. The counts are quick
// ones, unless ENTRY_LOAD=full.
package load

import (
	"os"
	"testing"

	"entry/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func scale(quick, full int) int {
	if os.Getenv("ENTRY_LOAD") == "full" {
		return full
	}
	return quick
}
