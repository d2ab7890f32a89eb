package proxy

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"entry/internal/policy/secret"
	"entry/internal/redact"
)

const testKey, opText, opPing = "not-a-real-key", 1, 9

func testMatcher() *redact.Matcher {
	return redact.NewMatcher([]secret.Named{{Name: "A_NAME_LONGER_THAN_THE_KEY", Value: secret.New(testKey)}})
}

func reframe(frames io.Reader) ([]byte, error) {
	return io.ReadAll(&webSocket{source: bufio.NewReaderSize(frames, 128<<10), matcher: testMatcher()})
}

// longFrame always uses the 64-bit length, unlike the code under test.
func longFrame(first byte, payload string) []byte {
	return append(binary.BigEndian.AppendUint64([]byte{first, length64}, uint64(len(payload))), payload...)
}

// messages parses frames as a strict client would. Each starts with its opcode.
func messages(t *testing.T, frames []byte) (all []string) {
	t.Helper()
	var open []byte
	for len(frames) > 0 {
		first, n, rest := frames[0], int(frames[1]), frames[2:]
		switch n {
		case length16:
			n, rest = int(binary.BigEndian.Uint16(rest)), rest[2:]
		case length64:
			n, rest = int(binary.BigEndian.Uint64(rest)), rest[8:]
		}
		opcode, payload := first&opcodeBits, rest[:n]
		frames = rest[n:]
		if first&controlBit != 0 {
			all = append(all, string(rune(opcode))+string(payload))
			continue
		}
		if (opcode == opContinuation) != (open != nil) {
			t.Fatalf("opcode %d is out of place", opcode)
		}
		if open == nil {
			open = []byte{opcode}
		}
		open = append(open, payload...)
		if first&finBit != 0 {
			all, open = append(all, string(open)), nil
		}
	}
	return all
}

func FuzzWebSocket(f *testing.F) {
	f.Add("<not-a-", "real-key> not-a", "ping")
	f.Add("", "", "")
	f.Add(strings.Repeat(testKey, 5000), strings.Repeat(".", 200), testKey)
	f.Fuzz(func(t *testing.T, a, b, ping string) {
		_, _ = reframe(strings.NewReader(a)) // anything may come, and nothing may panic

		m := testMatcher()
		ping = ping[:min(len(ping), 20)]
		frames := slices.Concat(
			longFrame(opText, a),
			longFrame(finBit|opPing, ping),
			longFrame(finBit, b),
			longFrame(finBit|opText, a),
		)
		want := []string{"\x09" + m.Replace(ping), "\x01" + m.Replace(a+b), "\x01" + m.Replace(a)}
		for _, source := range []io.Reader{bytes.NewReader(frames), iotest.OneByteReader(bytes.NewReader(frames))} {
			out, err := reframe(source)
			if got := messages(t, out); err != nil || !slices.Equal(got, want) {
				t.Fatalf("got %.200q, %v; want %.200q", got, err, want)
			}
		}
	})
}

func TestACloseReasonThatOutgrowsItsFrameIsDropped(t *testing.T) {
	out, err := reframe(bytes.NewReader(longFrame(finBit|opClose, "\x03\xe8"+strings.Repeat(testKey, 8))))
	if got := messages(t, out); err != nil || !slices.Equal(got, []string{"\x08\x03\xe8"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestACompressedFrameIsRefused(t *testing.T) {
	if out, err := reframe(bytes.NewReader(longFrame(finBit|0x40|opText, "packed"))); err == nil || len(out) > 0 {
		t.Errorf("got %q, %v", out, err)
	}
}
