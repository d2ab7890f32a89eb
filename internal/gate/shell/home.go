package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"entry/internal/confine"
	"entry/internal/gate/home"
	"entry/internal/policy/credpath"
	"entry/internal/procenv"
)

// arrangeHome makes the home folder work although files in it are hidden. With mounts, cleaned copies stand in
// for the files that tools need. Without them Landlock freezes the folder, and the shell gets a home of its own.
// Nothing that is hidden depends on this, so where it fails, the command still runs and can mend the cause.
func (p *Policy) arrangeHome() error {
	if !p.plan.Guard.IsEnforced || p.plan.User.Switch { // another user has another home
		return nil
	}
	hidden := slices.Concat(p.plan.Hidden.Matches, p.plan.Sources, p.plan.Optional)
	protected := slices.Concat(p.plan.Protected.Matches, p.plan.TryProtect)
	dir := filepath.Clean(p.plan.Getenv("HOME"))
	var secrets home.Secrets
	var hasState bool
	for _, one := range p.homes {
		isInHome := func(path string) bool { return credpath.Within(path, one.Home) }
		if one.Home == "/" || !slices.ContainsFunc(slices.Concat(hidden, protected), isInHome) && !one.HasState() {
			continue
		}
		isMade := one.MakeState()
		if one.HasState() {
			p.plan.TryProtect = append(p.plan.TryProtect, home.StateFolder(one.Home))
		}
		if isMade && !p.isNested {
			one.Remember()
		}
		if one.Home == dir {
			secrets, hasState = one, isMade
		}
	}
	if secrets.Home == "" || p.isNested { // a shell inside the shell has its home already
		return nil
	}
	var err error
	// Only a Landlock rule can keep a protected file from being made.
	if hasState && confine.CanMount() && !slices.ContainsFunc(p.plan.Protected.Matches, isMissing) {
		err = p.useMounts(secrets, dir)
	} else {
		err = p.useOwnHome(secrets, dir, hidden, protected)
	}
	if err != nil {
		return fmt.Errorf("the shell's home folder is not complete: %w", err)
	}
	return nil
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return err != nil
}

func (p *Policy) useMounts(secrets home.Secrets, dir string) (err error) {
	p.plan.WantsMounts = true
	p.plan.Replace, err = secrets.StandIns(p.plan.Guard.Cleaned)
	// git saves by renaming a file, which cannot be done over a mount.
	const gitConfig = "GIT_CONFIG_GLOBAL"
	if standIn := p.plan.Replace[dir+"/.gitconfig"]; standIn != "" && p.plan.Getenv(gitConfig) == "" {
		p.plan.Env = procenv.Set(p.plan.Env, procenv.Var{Name: gitConfig, Value: standIn})
	}
	return err
}

func (p *Policy) useOwnHome(secrets home.Secrets, dir string, hidden, protected []string) error {
	own, err := secrets.MakeOwn(home.Layout{
		Hidden: hidden, Protected: protected, Readable: p.plan.Allowed.Matches, Cleaned: p.plan.Guard.Cleaned,
	})
	if own == nil {
		return err
	}
	// XDG_CONFIG_HOME, CARGO_HOME, PATH and their like must lead where HOME does.
	p.plan.Env = slices.Clone(p.plan.Env)
	for i, v := range p.plan.Env {
		if strings.Contains(v.Value, dir) && v.Name != "PWD" {
			paths := strings.Split(v.Value, ":")
			for j, path := range paths {
				paths[j] = own.Translate(path)
			}
			p.plan.Env[i].Value = strings.Join(paths, ":")
		}
	}
	// Claude Code replays the user's start-up file by its full path.
	for _, file := range p.plan.Guard.Cleaned {
		for i, word := range p.plan.Argv {
			p.plan.Argv[i] = strings.ReplaceAll(word, `source "`+file+`"`, `source "`+own.Translate(file)+`"`)
		}
	}
	// Nothing can be made in a frozen folder. But a project is not moved where its harness would not look.
	isFrozen := p.Dir == dir || secrets.AreBelow(p.Dir)
	mayMove := isFrozen || strings.HasPrefix(p.Dir, dir+"/.")
	standIn := own.Translate(p.Dir)
	if standIn != p.Dir && mayMove && !home.IsProject(p.Dir) && os.Chdir(standIn) == nil {
		p.plan.Env = procenv.Set(p.plan.Env, procenv.Var{Name: "PWD", Value: standIn})
	} else if isFrozen && p.Dir != "/" {
		// A harness keeps its working folder, so a refusal would also stop the command that leaves it.
		p.plan.MayFreezeDir = true
	}
	return err
}
