package proxy

import "sync"

// A response holds its buffer for as long as it lasts. Streams of events are many and slow, and
// a download goes best in whole TLS records.
type (
	smallBuffer [2 << 10]byte
	largeBuffer [16 << 10]byte
)

var (
	smallBuffers = sync.Pool{New: func() any { return new(smallBuffer) }}
	largeBuffers = sync.Pool{New: func() any { return new(largeBuffer) }}
)

// Get gives ReverseProxy a buffer for the response's body.
func (x *exchange) Get() []byte {
	if x.isDownload {
		return largeBuffers.Get().(*largeBuffer)[:]
	}
	return smallBuffers.Get().(*smallBuffer)[:]
}

// Put takes that buffer back.
func (x *exchange) Put(buffer []byte) {
	if x.isDownload {
		largeBuffers.Put((*largeBuffer)(buffer))
	} else {
		smallBuffers.Put((*smallBuffer)(buffer))
	}
}
