package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

const (
	connectTimeout = 30 * time.Second
	idleTimeout    = 50 * time.Second // before a load balancer's usual minute
	maxIdle        = 256              // connections to one upstream
	maxHeaderBytes = 1 << 20
)

// transport sends each request once.
type transport struct{ client *http.Transport }

// sentKey holds, in a request's context, whether the request has been written.
type sentKey struct{}

func newTransport() *transport {
	return &transport{client: &http.Transport{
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
	if r.Body == nil {
		sent := new(atomic.Bool)
		ctx := context.WithValue(r.Context(), sentKey{}, sent)
		trace := &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}
		return t.client.RoundTrip(r.WithContext(httptrace.WithClientTrace(ctx, trace)))
	}
	ctx, cancel := context.WithCancel(r.Context())
	res, err := t.client.RoundTrip(r.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	res.Body = cancellingBody{res.Body, cancel}
	return res, nil
}

// cancellingBody ends the upload when the response is closed. HTTP/2's Close would
// wait for it, and so keep an early answer from a client that has paused.
type cancellingBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b cancellingBody) Close() error {
	b.cancel()
	return b.ReadCloser.Close()
}
