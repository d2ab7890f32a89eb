package proxy

import (
	"errors"
	"io"
	"time"
)

// pooledBody gives its connection back once it has been read to the end.
type pooledBody struct {
	source   io.Reader
	pool     *pool
	conn     *conn       // nil once released
	detach   func() bool // from the request's cancellation
	sent     chan bool   // what send returned, if it ran on its own
	reusable bool
}

func (b *pooledBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if err != nil {
		b.release(errors.Is(err, io.EOF))
	}
	return n, err
}

// Close does not close source, which would read a stream to its end.
func (b *pooledBody) Close() error {
	b.release(false)
	return nil
}

func (b *pooledBody) release(complete bool) {
	c := b.conn
	if c == nil {
		return
	}
	b.conn = nil
	reuse := b.detach() && complete && b.reusable
	if reuse && b.sent != nil {
		// The answer can overtake the sender's last step.
		const patience = 50 * time.Millisecond
		select {
		case reuse = <-b.sent:
		case <-time.After(patience):
			reuse = false
		}
	}
	if reuse {
		b.pool.put(c)
	} else {
		c.close()
	}
}
