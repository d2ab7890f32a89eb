package policy

import (
	"testing"

	"entry/internal/procenv"
)

// HeldOut returns one filling of the held-out variables, for the tests of package detect's accuracy.
func HeldOut(t testing.TB, seed uint64) (secrets, settings []procenv.Var) {
	for _, r := range readRows(t, "testdata/heldout.txt", seed) {
		if r.secret {
			secrets = append(secrets, r.Var)
		} else {
			settings = append(settings, r.Var)
		}
	}
	return secrets, settings
}
