package shellout

import (
	"slices"

	"entry/internal/plan"
	"entry/internal/procenv"
)

// Granted returns the secrets that a plan's command gets, by any delivery.
func (c *Caller) Granted(p plan.Plan) []procenv.Var {
	return slices.Concat(c.given, c.store.Vars(p.Grants))
}
