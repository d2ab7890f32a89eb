// Package proxy puts real API keys on requests that carry their placeholders,
// and masks the keys in what comes back.
//
// It is not a forward proxy: a request never chooses its host. It has no
// retries, no cache, and no time limit on a response.
package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"

	"entry/internal/proxy/route"
)

// Serve answers requests on listener, with the grants that arrive on feed,
// until feed ends or ctx is done. The access log goes to accessLog.
func Serve(ctx context.Context, listener net.Listener, feed io.Reader, accessLog io.Writer) error {
	h := newHandler(accessLog)
	// No time limits: the clients are this container's own processes.
	server := &http.Server{
		Handler:                      h,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(io.Discard, "", 0),
	}
	defer server.Close()
	ended := make(chan error, 2)
	go func() {
		ended <- h.follow(route.NewDecoder(feed), func() {
			// Until now, connections waited in the socket's queue.
			go func() { ended <- server.Serve(listener) }()
		})
	}()
	select {
	case <-ctx.Done():
		return nil
	case err := <-ended:
		return err
	}
}

// follow applies each message of the feed, and calls ready after the first.
func (h *handler) follow(feed route.Decoder, ready func()) error {
	for {
		state, err := feed.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		previous := h.table.Load()
		next, err := newTable(state, previous)
		if err != nil {
			return err
		}
		h.table.Store(next)
		if previous == nil {
			ready()
		}
	}
}
