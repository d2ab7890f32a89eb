package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"entry/internal/cli/companion"
	"entry/internal/confine"
	"entry/internal/confine/launch"
	"entry/internal/plan"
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
	byMember map[*plan.Member][]route.Grant
	listener int
	origin   string

	keyPipe        int // -1 while it is not running
	sending, stale bool
	ending         bool
}

func (h *Host) openProxy(c *plan.Container) (err error) {
	p := &proxy{host: h, keyPipe: -1, byMember: map[*plan.Member][]route.Grant{}}
	for _, m := range c.Members() {
		for _, g := range m.Plan.Routes {
			g.Placeholder = route.Placeholder()
			p.grants = append(p.grants, g)
			p.byMember[m] = append(p.byMember[m], g)
		}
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
	own := h.store.Resolver().Proxy()
	confinement, err := confine.Prepare(confine.RequestFor(own))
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
	c := launch.Command{
		Path: p.program, Argv: []string{companion.Proxy}, Env: procenv.Set(own.Env, h.store.Vars(own.Grants)...),
		Group: true, Setup: confinement.Apply, Close: h.inherited(),
	}
	c.Pass(null, unix.Stdin, unix.Stdout)
	c.Pass(p.listener, route.ListenerFD)
	c.Pass(r, route.FeedFD)
	_, err = h.Reaper.Start(c, func(status reaper.Status) {
		h.Loop.Close(p.keyPipe)
		p.keyPipe, p.sending = -1, false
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
	p.keyPipe = w
	p.sendKeys()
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

// sendKeys sends the proxy the present keys. Of rotations that come while it is slow to read, it gets the last.
func (p *proxy) sendKeys() {
	if p == nil || p.keyPipe < 0 {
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
	p.host.Loop.Send(p.keyPipe, [][]byte{message}, func() {
		p.sending = false
		if p.stale {
			p.sendKeys()
		}
	})
}

// env points a process at the proxy, and keeps its own proxy settings from intercepting that.
func (p *proxy) env(env []procenv.Var, m *plan.Member) []procenv.Var {
	if len(m.Plan.Routes) == 0 {
		return env
	}
	for _, g := range p.byMember[m] {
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
		p.host.Loop.Close(p.keyPipe)
		p.keyPipe, p.ending = -1, true
	}
}
