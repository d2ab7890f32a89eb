package redact

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"entry/internal/policy/secret"
)

// named gives each value the name S0, S1 and so on.
func named(values ...string) (secrets []secret.Named) {
	for i, value := range values {
		secrets = append(secrets, secret.Named{Name: fmt.Sprint("S", i), Value: secret.New(value)})
	}
	return secrets
}

// reference tries every pattern at every place. If the stream is not over, it
// stops at the first place where a pattern could still be completed.
func reference(m *Matcher, text string, over bool) string {
	var out strings.Builder
	done, name := 0, ""
	for i := range len(text) {
		var best pattern
		for _, p := range m.patterns {
			if !over && len(p.text) > len(text)-i && strings.HasPrefix(p.text, text[i:]) {
				return out.String()
			}
			if strings.HasPrefix(text[i:], p.text) && len(p.text) > len(best.text) {
				best = p
			}
		}
		if best.text != "" && i+len(best.text) > done {
			if i >= done || m.names[best.name] != name {
				out.WriteString("[redacted " + m.names[best.name] + "]")
			}
			done, name = i+len(best.text), m.names[best.name]
		} else if i >= done {
			out.WriteByte(text[i])
		}
	}
	return out.String()
}

// mask feeds chunks through one reused buffer, as a relay does.
func mask(m *Matcher, chunks ...string) string {
	var s Stream
	var out, buffer []byte
	for _, chunk := range chunks {
		buffer = append(buffer[:0], chunk...)
		out = append(out, s.Mask(m, buffer)...)
		clear(buffer)
	}
	return string(append(out, s.Flush(m)...))
}

func randomText(r *rand.Rand, alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(text)
}

// tangle returns secrets that overlap and contain each other, and a text of their pieces.
func tangle(r *rand.Rand, pieces int) (*Matcher, string) {
	alphabet := []string{"ab", "abc", "ab\n\"/\x00\xff", "abcdefghijklmnopqrstuvwxyz0123456789"}[r.IntN(4)]
	pool := randomText(r, alphabet, 120)
	shortest := minLength + r.IntN(24)
	values := make([]string, 1+r.IntN(5))
	for i := range values {
		start := r.IntN(40)
		values[i] = pool[start : start+shortest+r.IntN(1+r.IntN(40))]
	}
	m := NewMatcher(named(values...))
	var text strings.Builder
	for range pieces {
		piece := pool
		if len(m.patterns) > 0 && r.IntN(4) > 0 {
			piece = m.patterns[r.IntN(len(m.patterns))].text
		}
		if r.IntN(2) == 0 {
			piece = piece[:r.IntN(len(piece))]
		}
		text.WriteString(piece + randomText(r, alphabet, r.IntN(3)*r.IntN(12)))
	}
	return m, text.String()
}

func TestEveryCutMatchesTheReference(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	labels := 0
	for range 1500 {
		m, text := tangle(r, 6)
		want := reference(m, text, true)
		labels += strings.Count(want, "[redacted")
		for cut := range len(text) + 1 {
			if got := mask(m, text[:cut], text[cut:]); got != want {
				t.Fatalf("%q cut at %d\n got %q\nwant %q", text, cut, got, want)
			}
		}
		for size := 1; size < 40; size += 1 + size/2 {
			var chunks []string
			for i := 0; i < len(text); i += size {
				chunks = append(chunks, text[i:min(i+size, len(text))])
			}
			if got := mask(m, chunks...); got != want {
				t.Fatalf("%q in chunks of %d\n got %q\nwant %q", text, size, got, want)
			}
		}
	}
	if labels < 1500 {
		t.Errorf("only %d matches: the texts test too little", labels)
	}
}

func TestEveryWayToSplitAShortText(t *testing.T) {
	m := NewMatcher(named("abaaba", "aabaabb", "abaabaab"))
	for _, text := range []string{"xabaabaabbabaaba", "abaabaabaabaabax", "aabaababaabaabba"} {
		want := reference(m, text, true)
		for cuts := range 1 << (len(text) - 1) {
			var chunks []string
			start := 0
			for i := range len(text) {
				if cuts>>i&1 == 1 || i == len(text)-1 {
					chunks, start = append(chunks, text[start:i+1]), i+1
				}
			}
			if got := mask(m, chunks...); got != want {
				t.Fatalf("%q: got %q, want %q", chunks, got, want)
			}
		}
	}
}

func TestHoldsBackNoMoreThanItMust(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 300 {
		m, text := tangle(r, 4)
		var s Stream
		var out []byte
		for fed := 0; fed < len(text); {
			next := min(len(text), fed+1+r.IntN(1+r.IntN(60)))
			out, fed = append(out, s.Mask(m, []byte(text[fed:next]))...), next
			if want := reference(m, text[:fed], false); string(out) != want {
				t.Fatalf("after %q\n got %q\nwant %q", text[:fed], out, want)
			}
		}
	}
}

func FuzzMask(f *testing.F) {
	f.Add("abcdef", "cdefgh", "xxabcdefghxx and then enough text to reach a sieve", uint8(5))
	f.Add(
		"one line of a secret\nand another line of it",
		"p@ss w/rd\"",
		"p%40ss+w%2Frd%22 one line of a secret\r\n",
		uint8(1),
	)
	f.Add("abababababababababab", "\x00\x01\x02\x03\x04\xff", strings.Repeat("ab", 40), uint8(33))
	f.Fuzz(func(t *testing.T, a, b, text string, size uint8) {
		m := NewMatcher(named(a, b))
		text += a + text + b
		var chunks []string
		for i, n := 0, int(size)+1; i < len(text); i += n {
			chunks = append(chunks, text[i:min(i+n, len(text))])
		}
		want := reference(m, text, true)
		if got := mask(m, chunks...); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
		var whole bytes.Buffer
		if err := Copy(&whole, strings.NewReader(text), m); err != nil || whole.String() != want {
			t.Fatalf("Copy gave %q, %v; want %q", &whole, err, want)
		}
	})
}
