package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

// sendOnce is an http.Transport that never sends a request twice.
//
// Transport repeats a request that has no body when a kept-alive connection
// dies under it, though the upstream may have acted on it. It cannot be told
// not to, but it calls Proxy before each attempt, and gives up on an error.
type sendOnce struct{ transport *http.Transport }

type sentKey struct{}

func newTransport() sendOnce {
	return sendOnce{&http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) {
			if sent, ok := r.Context().Value(sentKey{}).(*atomic.Bool); ok && sent.Load() {
				return nil, errors.New("it closed the connection without an answer")
			}
			return http.ProxyFromEnvironment(r)
		},
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     50 * time.Second, // before a load balancer's usual minute
		// Pings keep a silent stream open through NAT, and find a dead connection.
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 1 << 20, SendPingTimeout: 30 * time.Second, PingTimeout: time.Minute},
	}}
}

func (s sendOnce) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body == nil {
		sent := new(atomic.Bool)
		ctx := context.WithValue(r.Context(), sentKey{}, sent)
		r = r.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}))
	}
	return s.transport.RoundTrip(r)
}
