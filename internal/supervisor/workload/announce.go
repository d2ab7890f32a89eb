package workload

import (
	"fmt"
	"path/filepath"
	"slices"

	"entry/internal/cli"
	"entry/internal/config"
	"entry/internal/policy"
	"entry/internal/provision"
	"entry/internal/provision/source"
)

// announce gives the start-up notice: what is withheld, left unmasked, or lying about.
func (h *Host) announce() {
	s := h.Settings
	if s.Quiet {
		return
	}
	view, how := h.store.View(config.Process{}), "--grant %s"
	granted, _, _ := h.store.Resolve(view, provision.Claim{Grants: slices.Concat(s.ShellGrant, s.Share)})
	for _, w := range h.workloads {
		granted = append(granted, w.granted...)
		if w.service != nil {
			how = "--grant %s, or its name to a service's grant:"
		}
	}
	h.say(provision.WithheldNotice(h.store.Ungranted(view, granted), how))

	for _, v := range view.Ordinary {
		if meant, ok := config.Misspelt(v.Name); ok { // no error, since it may be the workload's own
			h.say(fmt.Sprintf("%s is no setting, and is passed on as it is; did you mean %s?", v.Name, meant))
		}
	}

	if h.relay != nil {
		h.say(cli.Unmaskable(h.store.Secrets()))
	}

	if s.Mode == policy.Inherit {
		return
	}
	sources, _ := h.store.Sources()
	for _, stray := range source.Misplaced(".", s.Policy()) {
		if path, _ := filepath.Abs(stray.File); !slices.Contains(sources, path) && !slices.Contains(s.Hide, path) {
			h.say(fmt.Sprintf("misplaced secrets in %s: %s; entry does not load that file, but any child can read it and some load it "+
				"(move it out of the working directory and name it with --secrets-file)", stray.File, cli.List(stray.Names)))
		}
	}
}
