package control

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
)

func same(a, b [][]string) bool { return slices.EqualFunc(a, b, slices.Equal) }

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "\x01\x01\x03\x03get\x00\x01A", "\x01\x01\xff\xff\xff\x7fx", "\x01\x80\x00", "GET / HTTP/1.1\r\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		lists, err := decode(data)
		size := len(lists)
		for _, list := range lists {
			size += len(list) + len(strings.Join(list, ""))
		}
		if size > len(data) {
			t.Fatalf("%d bytes made %d lists, strings and bytes", len(data), size)
		}
		if err != nil {
			return
		}
		if again, err := decode(bytes.Join(encode(lists), nil)); err != nil || !same(again, lists) {
			t.Fatalf("%q became %q, %v", lists, again, err)
		}
	})
}

// The server waits for more of a message that is cut short, so no prefix may pass for a whole one.
func FuzzRoundTrip(f *testing.F) {
	f.Add("get,ticket,NAME", uint16(0), uint16(5))
	f.Add(";,\x00\xff;", uint16(large+1), uint16(large))
	f.Fuzz(func(t *testing.T, text string, padding, cut uint16) {
		lists := [][]string{nil, {strings.Repeat("x", int(padding))}}
		for list := range strings.SplitSeq(text, ";") {
			lists = append(lists, strings.Split(list, ","))
		}
		data := bytes.Join(encode(lists), nil)
		if got, err := decode(data); err != nil || !same(got, lists) {
			t.Fatalf("%.100q became %.100q, %v", lists, got, err)
		}
		if _, err := decode(data[:int(cut)%len(data)]); !errors.Is(err, errShort) {
			t.Fatalf("a prefix gave %v", err)
		}
	})
}
