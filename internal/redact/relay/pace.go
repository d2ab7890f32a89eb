package relay

import (
	"time"

	"golang.org/x/sys/unix"

	"entry/internal/reaper/loop"
)

// A server that logs line by line would wake the init for each line, which costs far more than the masking.
// So a source with many small reads rests, and its lines gather in the pipe. That would slow a program which
// waits for an answer to each line, so a source goes on resting only while its writer goes on writing.
const (
	// A rest is as long as the pipe has room for, within these bounds.
	shortestRest, longestRest = 2 * time.Millisecond, 16 * time.Millisecond
	// A burst is this many reads within the longest rest.
	burstReads = 8
	// After a rest that gained nothing, the next is put off by a number of reads, which doubles.
	firstPutOff, lastPutOff = 64, 16 << 10
)

// pace is what a source knows of the rate of its writer.
type pace struct {
	began  time.Time // the reads that are being counted
	reads  int       // negative while a rest is put off
	putOff int
	rest   time.Duration
	timer  *loop.Timer // not nil while the source rests
}

// countRead has the source rest if this read completes a burst.
func (src *source) countRead() {
	p := &src.pace
	if p.timer != nil {
		return
	}
	p.reads++
	if p.reads == 1 {
		p.began = time.Now()
	}
	if p.reads < burstReads {
		return
	}
	p.reads = 0
	if time.Since(p.began) < longestRest {
		p.rest = shortestRest
		src.widen()
		_ = src.sink.watch(src, unix.EPOLL_CTL_MOD, 0)
		src.rest()
	}
}

func (src *source) rest() {
	l, half := src.sink.relay.loop, src.pace.rest/2
	src.pace.timer = l.After(half, func() {
		halfway := src.pending()
		src.pace.timer = l.After(half, func() { src.wake(halfway) })
	})
}

func (src *source) wake(halfway int) {
	p, gathered := &src.pace, src.pending()
	switch room := min(src.capacity/2, busyBuffer); {
	case gathered > room:
		p.rest /= 2
	case gathered < room/2:
		p.rest = min(2*p.rest, longestRest)
	}
	if keptWriting := gathered > halfway; keptWriting && p.rest >= shortestRest && !src.sink.isStalled() {
		p.putOff /= 2
		src.pump()
		if !src.closed {
			src.rest()
		}
		return
	}
	p.putOff = min(max(2*p.putOff, firstPutOff), lastPutOff)
	p.reads, p.timer = -p.putOff, nil
	_ = src.sink.watch(src, unix.EPOLL_CTL_MOD, unix.EPOLLIN)
}
