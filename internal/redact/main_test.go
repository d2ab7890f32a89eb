package redact

import (
	"testing"

	"entry/internal/testrig"
)

func TestMain(m *testing.M) { testrig.Main(m) }
