package proxy

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// The parts of a WebSocket frame's first two bytes (RFC 6455, section 5.2).
const (
	finBit, reservedBits, controlBit, opcodeBits = 0x80, 0x70, 0x08, 0x0f
	maskBit, lengthBits                          = 0x80, 0x7f

	opContinuation, opClose = 0, 8
	maxShort                = 125 // also the most that a control frame holds
	length16, length64      = 126, 127
)

var errUnreadableFrame = errors.New("a WebSocket frame cannot be checked for secrets")

// frameHead is what stands before a frame's payload.
type frameHead struct {
	first     byte // the flags and the opcode
	length    uint64
	scrambled bool // with key, as a client's frames are
	key       [4]byte
}

func readFrameHead(source io.Reader) (frameHead, error) {
	var start [2]byte
	if _, err := io.ReadFull(source, start[:]); err != nil {
		return frameHead{}, err
	}
	head := frameHead{first: start[0], length: uint64(start[1] & lengthBits), scrambled: start[1]&maskBit != 0}
	if head.length > maxShort {
		var long [8]byte
		digits := long[:]
		if head.length == length16 {
			digits = long[6:]
		}
		if _, err := io.ReadFull(source, digits); err != nil {
			return head, err
		}
		head.length = binary.BigEndian.Uint64(long[:])
	}
	if head.first&reservedBits != 0 || head.first&controlBit != 0 && head.length > maxShort {
		return head, errUnreadableFrame
	}
	if !head.scrambled {
		return head, nil
	}
	_, err := io.ReadFull(source, head.key[:])
	return head, err
}

func appendFrameHead(frame []byte, first byte, length int) []byte {
	switch {
	case length <= maxShort:
		return append(frame, first, byte(length))
	case length <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(frame, first, length16), uint16(length))
	}
	return binary.BigEndian.AppendUint64(append(frame, first, length64), uint64(length))
}
