package shell

import (
	"path/filepath"
	"slices"
	"time"

	"entry/internal/companion"
	"entry/internal/config"
	"entry/internal/credpath"
	"entry/internal/gate/usage"
	"entry/internal/notice"
	"entry/internal/policy"
	"entry/internal/procenv"
	"entry/internal/toolchain/privilege"
)

// Run gates the arguments of bash, then becomes the shell. It returns only an error.
func Run(env []policy.Var, flags *config.Layer, args []string) error {
	own := findOwn()
	program, errNoShell := own.realShell(procenv.Get(env, "PATH"))
	env = slices.Clone(env)
	for i, v := range env {
		switch {
		case v.Name == "PATH":
			env[i].Value = own.withoutLinks(v.Value)
		case v.Name == "SHELL" && v.Value != program && errNoShell == nil && own.is(v.Value):
			env[i].Value = program
		}
	}
	p, err := Learn(env, flags)
	if err != nil {
		return err
	}
	if err := p.Judge(usage.Act{Kind: usage.Command, Args: append([]string{"bash"}, args...), Dir: p.Dir}); err != nil {
		return err
	}
	if p.rules.Toolchain != "" {
		// A .env may have set the address, and must not turn the container off by that.
		err := privilege.Check("")
		if address := procenv.Get(env, "CONTAINERD_ADDRESS"); err == nil || address != "" && privilege.Check(address) == nil {
			return companion.Exec(companion.OCI, p.toolchainArgs(args)...)
		}
		log := notice.Log{Quiet: p.rules.Quiet}
		log.Notef("running confined, not in the toolchain %s: %v", p.rules.Toolchain, err)
		log.Flush(time.Second)
	}
	if errNoShell != nil {
		return errNoShell
	}
	return p.rules.ExecAs(program, append([]string{filepath.Base(program)}, args...))
}

// toolchainArgs returns the arguments of entry-oci that run the image's shell under these rules.
func (p *Policy) toolchainArgs(args []string) []string {
	argv := []string{"toolchain", "run", "--mode=" + string(p.rules.Policy.Mode)}
	add := func(flag string, values []string) {
		for _, value := range values {
			argv = append(argv, flag+"="+value)
		}
	}
	add("--strip", slices.Concat(p.rules.Policy.Strip, p.rules.Policy.Known))
	add("--keep", p.own.Keep)
	add("--hide", slices.Concat(p.rules.Hide, p.rules.Sources))
	add("--allow-read", p.own.AllowRead)
	for _, pattern := range withSideFiles(p.rules.Protect) {
		files, _ := filepath.Glob(pattern) // config has checked it
		for _, file := range files {
			if credpath.Within(file, p.Dir) { // the container sees nothing else
				argv = append(argv, "--mount="+file+":ro")
			}
		}
	}
	if p.rules.Quiet {
		argv = append(argv, "--quiet")
	}
	const bashOrSh = `command -v bash >/dev/null && exec bash "$@"; exec sh "$@"`
	return slices.Concat(argv, []string{p.rules.Toolchain, "--", "sh", "-c", bashOrSh, "sh"}, args)
}
