package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

const (
	connectTimeout = 30 * time.Second
	idleTimeout    = 50 * time.Second // before a load balancer's usual minute
	maxIdle        = 256              // connections to one upstream
	maxHeaderBytes = 1 << 20
)

// transport sends each request once. http.Transport does HTTP/2, WebSockets and
// HTTPS_PROXY; an upstream that turns out to need none of them gets a pool.
type transport struct {
	general *http.Transport
	pools   sync.Map // origin to *pool
}

type origin struct{ scheme, host string }

// sentKey holds, in a request's context, whether the request has been written.
type sentKey struct{}

func newTransport() *transport {
	return &transport{general: &http.Transport{
		// Transport repeats a request that has no body when a kept-alive connection
		// dies under it, though the upstream may have acted on it. It cannot be told
		// not to, but it calls Proxy before each attempt, and gives up on an error.
		Proxy: func(r *http.Request) (*url.URL, error) {
			if sent, ok := r.Context().Value(sentKey{}).(*atomic.Bool); ok && sent.Load() {
				return nil, errors.New("it closed the connection without an answer")
			}
			return http.ProxyFromEnvironment(r)
		},
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    maxIdle,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		HTTP2: &http.HTTP2Config{
			MaxReceiveBufferPerStream: 1 << 20,
			// Pings keep a silent stream open through NAT, and find a dead connection.
			SendPingTimeout: 30 * time.Second,
			PingTimeout:     time.Minute,
		},
	}}
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	upstream, upgrade := origin{r.URL.Scheme, r.URL.Host}, r.Header["Upgrade"] != nil
	if p, ok := t.pools.Load(upstream); ok && !upgrade {
		return p.(*pool).roundTrip(r)
	}
	if r.Body == nil {
		sent := new(atomic.Bool)
		ctx := context.WithValue(r.Context(), sentKey{}, sent)
		r = r.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}))
	}
	res, err := t.general.RoundTrip(r)
	if err == nil && res.ProtoMajor == 1 && !upgrade {
		if via, err := http.ProxyFromEnvironment(r); via == nil && err == nil {
			t.pools.LoadOrStore(upstream, newPool(r.URL))
		}
	}
	return res, err
}
