package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// pool speaks HTTP/1.1 to one upstream, on the goroutine of the request.
// http.Transport hands each request to two others, which costs over a quarter
// of the proxy's time, and two stacks for each open stream.
type pool struct {
	address string
	tls     *tls.Config // nil for plain HTTP

	mu   sync.Mutex
	idle []*conn // the last is the freshest
}

type conn struct {
	net.Conn
	socket *net.TCPConn
	limit  io.LimitedReader // bounds a response's headers
	reader *bufio.Reader
	writer *bufio.Writer
	since  time.Time // when it became idle
}

func newPool(u *url.URL) *pool {
	p, port := &pool{}, "80"
	if u.Scheme == "https" {
		p.tls, port = &tls.Config{ServerName: u.Hostname(), NextProtos: []string{"http/1.1"}}, "443"
	}
	p.address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	return p
}

func (p *pool) roundTrip(r *http.Request) (*http.Response, error) {
	c, err := p.get(r.Context())
	if err != nil {
		return nil, err
	}
	body := &pooledBody{pool: p, conn: c, detach: context.AfterFunc(r.Context(), c.close)}
	if r.Body == nil {
		body.reusable = c.send(r)
	} else {
		// The upstream may answer before it has read the body.
		body.reusable, body.sent = true, make(chan bool, 1)
		go func() { body.sent <- c.send(r) }()
	}
	res, err := c.receive(r)
	if err != nil {
		body.release(false)
		return nil, err
	}
	body.reusable = body.reusable && !res.Close && res.StatusCode != http.StatusSwitchingProtocols
	if res.Body == http.NoBody {
		body.release(true)
	} else {
		body.source, res.Body = res.Body, body
	}
	return res, nil
}

func (p *pool) get(ctx context.Context) (*conn, error) {
	for c := p.pop(); c != nil; c = p.pop() {
		if time.Since(c.since) < idleTimeout && c.quiet() {
			return c, nil
		}
		c.close()
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: socket, socket: socket.(*net.TCPConn)}
	if p.tls != nil {
		secure := tls.Client(socket, p.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			c.close()
			return nil, err
		}
		c.Conn = secure
	}
	c.limit.R = c.Conn
	c.reader, c.writer = bufio.NewReader(&c.limit), bufio.NewWriter(c.Conn)
	return c, nil
}

func (p *pool) pop() (c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle[last], p.idle = p.idle[last], nil, p.idle[:last]
	}
	return c
}

func (p *pool) put(c *conn) {
	c.since = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == maxIdle {
		c.close()
		return
	}
	p.idle = append(p.idle, c)
}

// close skips TLS's goodbye, which could block.
func (c *conn) close() { _ = c.socket.Close() }

// quiet reports whether the upstream has neither closed an idle connection nor sent anything on it.
func (c *conn) quiet() (quiet bool) {
	if raw, err := c.socket.SyscallConn(); err == nil && c.reader.Buffered() == 0 {
		_ = raw.Control(func(fd uintptr) {
			var one [1]byte
			_, err := unix.Read(int(fd), one[:])
			quiet = errors.Is(err, unix.EAGAIN)
		})
	}
	return quiet
}

// send reports whether all of the request went out. If not, the upstream is
// told that no more will come, and receive gets its answer or the error.
func (c *conn) send(r *http.Request) bool {
	if r.Write(c.writer) == nil && c.writer.Flush() == nil {
		return true
	}
	_ = c.socket.CloseWrite()
	return false
}

func (c *conn) receive(r *http.Request) (*http.Response, error) {
	c.limit.N = maxHeaderBytes
	for {
		res, err := http.ReadResponse(c.reader, r)
		switch {
		case err != nil:
			return nil, err
		case res.StatusCode < http.StatusContinue:
			return nil, errors.New("its status code is below 100")
		case res.StatusCode >= http.StatusOK || res.StatusCode == http.StatusSwitchingProtocols:
			c.limit.N = math.MaxInt64
			return res, nil
		}
		// ReverseProxy passes informational responses on through this hook.
		if err := httptrace.ContextClientTrace(r.Context()).Got1xxResponse(res.StatusCode, textproto.MIMEHeader(res.Header)); err != nil {
			return nil, err
		}
	}
}
