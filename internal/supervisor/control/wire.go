// Package control is how other commands talk to a running init: one request and
// one reply for each connection to a Unix socket.
//
// A peer's uid and pid earn it nothing, since neither tells `entry exec` from its
// caller. The right to a secret is a ticket: a random token for each run.
package control

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"unsafe"

	"entry/internal/policy"

	"golang.org/x/sys/unix"
)

// TicketVar is the variable that holds a process's ticket.
const TicketVar = policy.Ticket

// NewTicket returns a new ticket.
func NewTicket() (string, error) {
	var random [20]byte
	if n, err := unix.Getrandom(random[:], 0); n != len(random) {
		return "", errors.Join(errors.New("cannot get random bytes for a ticket"), err)
	}
	return hex.EncodeToString(random[:]), nil
}

// Verb is what a request asks for.
type Verb string

// The verbs, and the lists in their replies.
const (
	Get      Verb = "get"    // the value
	List     Verb = "list"   // the names
	All      Verb = "all"    // the names; the values; the values as stored
	Status   Verb = "status" // one list for each service
	GetRules Verb = "rules"  // see Rules
)

// Request is a question to the init.
type Request struct {
	Verb         Verb
	Ticket, Name string
}

// Reply is lists of strings.
type Reply [][]string

// On the wire a message is a version byte and its lists, each list and string
// after its length. A request is one list. A reply's first list holds any error.
const (
	version    = 1
	maxRequest = 4 << 10
	maxReply   = 256 << 20
	large      = 4 << 10 // a longer string is sent from where it is, not copied
)

var (
	errShort   = errors.New("the message is cut short")
	errVersion = errors.New("the other side is another version of entry")
)

// encode returns chunks of its own and the large strings, in turn.
func encode(lists [][]string) (chunks [][]byte) {
	chunk := binary.AppendUvarint([]byte{version}, uint64(len(lists)))
	for _, list := range lists {
		chunk = binary.AppendUvarint(chunk, uint64(len(list)))
		for _, s := range list {
			chunk = binary.AppendUvarint(chunk, uint64(len(s)))
			if len(s) <= large {
				chunk = append(chunk, s...)
			} else {
				chunks, chunk = append(chunks, chunk, unsafe.Slice(unsafe.StringData(s), len(s))), nil
			}
		}
	}
	return append(chunks, chunk)
}

// copied returns the memory that encode took for these chunks.
func copied(chunks [][]byte) (size int) {
	for i := 0; i < len(chunks); i += 2 {
		size += cap(chunks[i])
	}
	return size
}

func decode(data []byte) (lists [][]string, err error) {
	if len(data) == 0 {
		return nil, errShort
	}
	if data[0] != version {
		return nil, errVersion
	}
	data = data[1:]
	// Each counted thing takes a byte at least, so a count cannot exceed what is left.
	count := func() int {
		n, size := binary.Uvarint(data)
		if err != nil || size <= 0 || n > uint64(len(data)-size) {
			err = errShort
			return 0
		}
		data = data[size:]
		return int(n)
	}
	for left := count(); left > 0 && err == nil; left-- {
		var list []string
		for left := count(); left > 0 && err == nil; left-- {
			n := count()
			list, data = append(list, string(data[:n])), data[n:]
		}
		lists = append(lists, list)
	}
	return lists, err
}
