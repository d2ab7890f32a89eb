package redact

import (
	"testing"

	"entry/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
