package plan

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"entry/internal/config"
	"entry/internal/policy"
	"entry/internal/policy/secret"
	"entry/internal/proxy/route"
	"entry/internal/proxy/supply"
)

// routes gives each of a process's proxy grants its route.
func (r *Resolver) routes(p *Process, grants []Grant) (routes []route.Grant, notes []string, err error) {
	for _, g := range grants {
		if g.Delivery != config.ByProxy {
			continue
		}
		variable := cmp.Or(g.As, g.Name)
		custom, hasCustom := r.rules.Routes[variable]
		resolved, err := route.Resolve(variable, custom, r.getenvOf(p))
		switch {
		case errors.Is(err, route.ErrNone) && !hasCustom && !g.ByName:
			notes = append(notes,
				fmt.Sprintf("withheld %s, which has no proxy route (add one under routes:, or --grant %[1]s)", g.Name))
		case err != nil:
			return nil, nil, g.At.Errorf("%w", err)
		default:
			// With this variable set, Gemini CLI asks for a gateway's login. It reaches Google's host through HTTPS_PROXY.
			if p.isGeminiCLI() && len(resolved.Hosts) > 0 && r.getenvOf(p)(geminiURL) == "" {
				resolved.URLEnv = strings.TrimPrefix(resolved.URLEnv, geminiURL+",")
			}
			routes = append(routes, route.Grant{Name: g.Name, As: g.As, Holder: p.name, Route: resolved})
		}
	}
	return routes, notes, nil
}

const geminiURL = "GOOGLE_GEMINI_BASE_URL"

func (p *Process) isGeminiCLI() bool {
	isGemini := func(g config.Grant) bool { return strings.HasPrefix(strings.ToLower(g.Name), "gemini") }
	return len(p.argv) > 0 && filepath.Base(p.argv[0]) == "gemini" || slices.ContainsFunc(p.workers, isGemini)
}

// addRoutes sets a plan's routes.
func (r *Resolver) addRoutes(plan *Plan, p *Process) error {
	routes, notes, err := r.routes(p, plan.Grants)
	plan.Routes, plan.Notes = routes, append(plan.Notes, notes...)
	return err
}

// addShellRoutes sets the routes of the shell grants.
func (r *Resolver) addShellRoutes(c *Container) error {
	routes, notes, err := r.routes(r.Shells(), c.Shells)
	c.ShellRoutes, c.Command.Plan.Notes = routes, append(c.Command.Plan.Notes, notes...)
	return err
}

// ProxyWork returns what entry-proxy is to do for a container. It has no grants if no proxy is needed.
func (r *Resolver) ProxyWork(c *Container) supply.Proxy {
	s := r.in.Settings
	work := supply.Proxy{AccessLog: s.ProxyLog, Quiet: s.Quiet, LogJSON: s.LogJSON}
	for _, m := range c.Members() {
		routes := m.Plan.Routes
		if m == c.Command {
			routes = slices.Concat(routes, c.ShellRoutes)
		}
		for i, g := range routes {
			if i == 0 || g.Holder != routes[i-1].Holder {
				work.Neighbours = append(work.Neighbours, supply.Client{Holder: g.Holder, Env: m.Plan.Env})
			}
		}
		work.Grants = append(work.Grants, routes...)
		if !slices.ContainsFunc(routes, func(g route.Grant) bool { return len(g.Route.ModelsAt) > 0 }) {
			continue
		}
		// What the process can tell a model comes mostly from its project and its home folder.
		dir, _ := filepath.Abs(m.Plan.Dir)
		home := m.Plan.Getenv("HOME")
		if home == "" {
			home = passwdHome()
		}
		for _, folder := range []string{dir, RepositoryOf(dir), filepath.Clean(home)} {
			if filepath.IsAbs(folder) && folder != "/" && !slices.Contains(work.Search, folder) {
				work.Search = append(work.Search, folder)
			}
		}
	}
	return work
}

// LeadsToModel reports whether one of some routes is a model's, on which the proxy masks each request.
// A key that opens more than models, such as GITHUB_TOKEN, does not count: the model may be another's.
func LeadsToModel(routes []route.Grant) bool {
	return slices.ContainsFunc(routes, func(g route.Grant) bool { return g.Route.IsForModels() })
}

// SecretsInAnyMode returns the variables that mode filtered takes for secrets. A mode
// such as inherit lets a process have them, which is no reason for a model to hear them.
func (r *Resolver) SecretsInAnyMode() (secrets []secret.Named) {
	filtered := r.rules.Policy
	filtered.Mode = policy.Filtered
	for _, name := range newView(filtered, r.in.Env, r.in.Copies).secrets {
		secrets = append(secrets, secret.Named{Name: name, Value: secret.New(r.getenv(name))})
	}
	return secrets
}

// RepositoryOf returns the top of the git repository that dir is in, or "".
func RepositoryOf(dir string) string {
	for ; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, ".git")) {
			return dir
		}
	}
	return ""
}

// Proxy returns the plan of entry-proxy, which is sent its keys and needs no file of secrets.
func (r *Resolver) Proxy() Plan {
	plan := Plan{Name: "the proxy", Dir: "/", User: CurrentUser(), Isolate: !r.rules.NoConfine}
	if plan.Isolate {
		plan.Optional = r.rules.Sources
	}
	return plan
}
