package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"entry/internal/cli/companion"
	"entry/internal/config"
	"entry/internal/confine"
	"entry/internal/confine/launch"
	"entry/internal/policy/secret"
	"entry/internal/procenv"
	"entry/internal/proxy/route"
	"entry/internal/reaper"
	"entry/internal/sys"
)

// proxy runs entry-proxy. The init owns the port, which so outlives a restart.
type proxy struct {
	host     *Host
	program  string
	grants   []route.Grant
	listener int
	origin   string

	feed           int // -1 while it is not running
	sending, stale bool
	ending         bool
}

// resolveRoutes gives each of the workload's proxy grants a route and a placeholder.
func (w *Workload) resolveRoutes() error {
	for _, g := range w.granted {
		if g.Delivery != config.ByProxy {
			continue
		}
		custom, hasCustom := w.host.Settings.Routes[g.Name]
		if _, builtin := route.Builtin(g.Name); !builtin && !hasCustom && !g.ByName {
			w.host.say(fmt.Sprintf("withheld %s, which has no proxy route (add one under routes:, or --grant %[1]s)", g.Name))
			continue
		}
		r, err := route.Resolve(g.Name, custom, w.getenv)
		if err != nil {
			return g.At.Errorf("%w", err)
		}
		w.proxied = append(w.proxied, route.Grant{Name: g.Name, Placeholder: route.Placeholder(), Route: r})
	}
	return nil
}

func (h *Host) openProxy() (err error) {
	p := &proxy{host: h, feed: -1}
	for _, w := range h.workloads {
		p.grants = append(p.grants, w.proxied...)
	}
	if len(p.grants) == 0 {
		return nil
	}
	if _, err := p.keys(); err != nil {
		return err
	}
	p.program, err = companion.Find(companion.Proxy)
	if err != nil {
		return err
	}
	if err := p.listen(); err != nil {
		return fmt.Errorf("cannot listen on loopback for the proxy: %w", err)
	}
	h.proxy = p
	return p.start(0)
}

func (p *proxy) listen() (err error) {
	p.listener, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := unix.Bind(p.listener, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return err
	}
	address, err := unix.Getsockname(p.listener)
	if err != nil {
		return err
	}
	p.origin = fmt.Sprint("http://127.0.0.1:", address.(*unix.SockaddrInet4).Port)
	return unix.Listen(p.listener, unix.SOMAXCONN)
}

// start starts the proxy, and again after it has ended. delay is the last wait before a start.
func (p *proxy) start(delay time.Duration) error {
	h := p.host
	env := slices.Clone(h.store.View(config.Process{}).Ordinary)
	for _, name := range [...]string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"} {
		if found, ok := h.store.Lookup(name); ok { // also one that is withheld for its password
			env = procenv.Set(env, procenv.Var{Name: name, Value: found.Value.Reveal()})
		}
	}
	request := confine.Request{User: confine.Current(), Isolate: !h.Settings.NoConfine, Dir: "/", Getenv: procenv.Getter(nil)}
	if request.Isolate && confine.ABI() >= confine.MinABI {
		request.Optional, _ = h.store.Sources()
	}
	confinement, err := confine.Prepare(request)
	if err != nil {
		return err
	}
	defer confinement.Close()
	null, err := sys.Null()
	if err != nil {
		return err
	}
	defer unix.Close(null)
	r, w, err := sys.Pipe(0)
	if err != nil {
		return err
	}
	defer unix.Close(r)

	began := time.Now()
	_, err = h.Reaper.Start(launch.Command{
		Path: p.program, Argv: []string{companion.Proxy}, Env: env, Group: true, Setup: confinement.Apply, Close: h.inherited(),
		Files: []launch.File{{To: unix.Stdin, From: null}, {To: unix.Stdout, From: null}, {To: route.ListenerFD, From: p.listener}, {To: route.FeedFD, From: r}},
	}, func(status reaper.Status) {
		h.Loop.Close(p.feed)
		p.feed, p.sending = -1, false
		if time.Since(began) > 10*time.Second {
			delay = 0
		}
		p.restart(delay, companion.Proxy+" "+status.String())
	})
	if err != nil {
		unix.Close(w)
		return err
	}
	_ = unix.SetNonblock(w, true)
	p.feed = w
	p.feedKeys()
	return nil
}

func (p *proxy) restart(delay time.Duration, why string) {
	if p.ending {
		return
	}
	p.host.Log.Warnf("%s; starting it again", why)
	delay = min(2*delay+10*time.Millisecond, 5*time.Second)
	p.host.Loop.After(delay, func() {
		if p.ending {
			return
		}
		if err := p.start(delay); err != nil {
			p.restart(delay, err.Error())
		}
	})
}

// keys returns the message that gives the proxy its routes and the present keys.
func (p *proxy) keys() (message []byte, unfit error) {
	return route.Encode(p.grants, func(name string) secret.Value {
		found, _ := p.host.store.Lookup(name)
		return found.Value
	}, p.host.Settings.ProxyLog)
}

// feedKeys sends the proxy the present keys. Of rotations that come while it is slow to read, it gets the last.
func (p *proxy) feedKeys() {
	if p == nil || p.feed < 0 {
		return
	}
	p.stale = p.sending
	if p.stale {
		return
	}
	message, unfit := p.keys()
	if unfit != nil {
		p.host.Log.Warnf("%v; the proxy refuses requests for it until it is replaced", unfit)
	}
	p.sending = true
	p.host.Loop.Send(p.feed, [][]byte{message}, func() {
		p.sending = false
		if p.stale {
			p.feedKeys()
		}
	})
}

// env points a process at the proxy, and keeps its own proxy settings from intercepting that.
func (p *proxy) env(env []procenv.Var, grants []route.Grant) []procenv.Var {
	if len(grants) == 0 {
		return env
	}
	for _, g := range grants {
		env = procenv.Set(env, g.Env(p.origin)...)
	}
	if !slices.ContainsFunc(env, func(v procenv.Var) bool { return strings.HasSuffix(strings.ToLower(v.Name), "_proxy") }) {
		return env
	}
	// Programs differ in which spelling they prefer, so each gets a whole list.
	upper, lower := procenv.Get(env, "NO_PROXY"), procenv.Get(env, "no_proxy")
	for name, list := range map[string]string{"NO_PROXY": cmp.Or(upper, lower), "no_proxy": cmp.Or(lower, upper)} {
		if list != "*" {
			list = strings.TrimPrefix(list+",127.0.0.1", ",")
		}
		env = procenv.Set(env, procenv.Var{Name: name, Value: list})
	}
	return env
}

// end tells the proxy to exit, for good.
func (p *proxy) end() {
	if p != nil {
		p.host.Loop.Close(p.feed)
		p.feed, p.ending = -1, true
	}
}
