package proxy

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"

	"entry/internal/redact"
)

// The parts of a frame's first two bytes (RFC 6455, section 5.2).
const (
	finBit, reservedBits, controlBit, opcodeBits = 0x80, 0x70, 0x08, 0x0f
	maskBit, lengthBits                          = 0x80, 0x7f

	opContinuation, opClose = 0, 8
	maxShort                = 125 // also the most that a control frame holds
	length16, length64      = 126, 127
)

func (x *exchange) maskWebSocket(res *http.Response) error {
	conn, ok := res.Body.(io.ReadWriteCloser)
	asked := res.Request.Header.Get("Upgrade")
	isAsAsked := asked != "" && strings.EqualFold(asked, res.Header.Get("Upgrade"))
	if !ok || !isAsAsked || res.Header.Get("Sec-Websocket-Extensions") != "" {
		return errors.New("it switched to a protocol or an extension that was not asked for")
	}
	// ReverseProxy writes this response to the connection itself, with the upstream's reason phrase.
	x.status, res.Status, res.Trailer = res.StatusCode, "", nil
	x.maskHeader(res.Header)
	res.Body = &webSocket{WriteCloser: conn, source: bufio.NewReaderSize(conn, bufferSize), matcher: x.keys.matcher}
	return nil
}

// webSocket masks the messages that come from the upstream. Masking changes
// lengths, so it makes new frames; a large frame leaves as several fragments.
type webSocket struct {
	io.WriteCloser
	source  *bufio.Reader
	matcher *redact.Matcher
	stream  redact.Stream
	out     bytes.Buffer

	opcode byte   // for the next data frame that goes out
	left   uint64 // of the payload of the frame that is coming in
	final  bool   // that frame ends its message
}

func (w *webSocket) Read(p []byte) (int, error) {
	for w.out.Len() == 0 {
		step := w.payload
		if w.left == 0 {
			step = w.header
		}
		if err := step(); err != nil {
			return 0, err
		}
	}
	return w.out.Read(p)
}

func (w *webSocket) header() error {
	var head [2]byte
	if _, err := io.ReadFull(w.source, head[:]); err != nil {
		return err
	}
	length := uint64(head[1] & lengthBits)
	if length > maxShort {
		var long [8]byte
		digits := long[:]
		if length == length16 {
			digits = long[6:]
		}
		if _, err := io.ReadFull(w.source, digits); err != nil {
			return err
		}
		length = binary.BigEndian.Uint64(long[:])
	}
	control := head[0]&controlBit != 0
	switch {
	case head[0]&reservedBits != 0 || head[1]&maskBit != 0 || control && length > maxShort:
		return errors.New("the upstream sent a WebSocket frame that cannot be checked for the key")
	case control:
		return w.control(head[0], int(length))
	case head[0]&opcodeBits != opContinuation:
		w.opcode = head[0] & opcodeBits
	}
	w.left, w.final = length, head[0]&finBit != 0
	if length == 0 {
		return w.payload()
	}
	return nil
}

// payload passes on as much of a data frame as has arrived.
func (w *webSocket) payload() error {
	if _, err := w.source.Peek(int(min(w.left, 1))); err != nil {
		return err
	}
	piece, _ := w.source.Peek(int(min(w.left, uint64(w.source.Buffered()))))
	_, _ = w.source.Discard(len(piece))
	w.left -= uint64(len(piece))
	masked, first := w.stream.Mask(w.matcher, piece), w.opcode
	if w.left == 0 && w.final {
		masked = append(bytes.Clone(masked), w.stream.Flush(w.matcher)...)
		first |= finBit
	} else if len(masked) == 0 {
		return nil
	}
	w.frame(first, masked)
	w.opcode = opContinuation
	return nil
}

func (w *webSocket) control(first byte, length int) error {
	payload := make([]byte, length)
	if _, err := io.ReadFull(w.source, payload); err != nil {
		return err
	}
	masked := w.matcher.Replace(string(payload))
	if len(masked) > maxShort {
		masked = masked[:maxShort]
		if first&opcodeBits == opClose {
			masked = masked[:2] // the code alone: a reason cut short may not be UTF-8
		}
	}
	w.frame(first, []byte(masked))
	return nil
}

func (w *webSocket) frame(first byte, payload []byte) {
	head := append(w.out.AvailableBuffer(), first)
	switch n := len(payload); {
	case n <= maxShort:
		head = append(head, byte(n))
	case n <= math.MaxUint16:
		head = binary.BigEndian.AppendUint16(append(head, length16), uint16(n))
	default:
		head = binary.BigEndian.AppendUint64(append(head, length64), uint64(n))
	}
	w.out.Write(head)
	w.out.Write(payload)
}
