package redact

import (
	"encoding/binary"
	"math/bits"
)

const (
	// headSize is how many first bytes of a pattern the tables know.
	headSize = 16
	// Odd multipliers whose bits look random: the golden ratio, and one of SplitMix64's.
	mixA, mixB = 0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9
	// largestTable bounds each table to 2^23 bits, or a megabyte. A full one only costs time.
	largestTable = 23
)

// sieve finds the heads of patterns while it looks at only a fraction of the text.
//
// It samples a gram, a few bytes, once in each stride. It knows the grams at
// the first stride offsets of every head, so one sample falls on a known
// gram wherever a head lies. Three ever dearer steps then weed out chance:
// a bit for each gram, the offsets at which the gram occurs, and a bit for each head.
type sieve struct {
	stride   int
	mix      uint64    // hashes the gram in the low bytes of a word, and shifts the rest out
	headMask [2]uint64 // keeps as many bytes as the shortest pattern has

	grams, heads bitSet
	offsets      []uint16 // for each hash of a gram, a bit for each offset
	offsetShift  uint8
}

// bitSet is a set of hashes that may claim to have one that it lacks.
type bitSet struct {
	words []uint64
	shift uint8 // turns a hash into the index of a bit
}

func newBitSet(size int) bitSet {
	order := min(max(bits.Len(uint(size)), 6), largestTable)
	return bitSet{make([]uint64, 1<<order/64), uint8(64 - order)}
}

func (b bitSet) add(hash uint64) {
	bit := hash >> b.shift
	b.words[bit/64] |= 1 << (bit % 64)
}

func (b bitSet) has(hash uint64) bool {
	bit := hash >> (b.shift & 63)
	return b.words[bit/64]&(1<<(bit%64)) != 0
}

// newSieve prepares to find the patterns that are wanted.
func newSieve(patterns []pattern, wanted func(*pattern) bool) sieve {
	total, shortest := 0, headSize
	for i := range patterns {
		if p := &patterns[i]; wanted(p) {
			total, shortest = total+1, min(shortest, int(p.enough))
		}
	}
	if total == 0 {
		return sieve{}
	}
	gram := max(shortest/4+2, 4)
	s := sieve{stride: shortest - gram + 1, mix: mixA << (64 - 8*gram)}
	s.headMask = [2]uint64{lowBytes(min(shortest, 8)), lowBytes(max(shortest-8, 0))}
	s.grams, s.heads = newBitSet(max(32*total*s.stride, 1<<15)), newBitSet(64*total)
	order := min(bits.Len(uint(total*s.stride)), largestTable-4)
	s.offsets, s.offsetShift = make([]uint16, 1<<order), uint8(64-order)

	for i := range patterns {
		if !wanted(&patterns[i]) {
			continue
		}
		var head [headSize + 8]byte
		for offset := range shortest {
			head[offset] = byte(patterns[i].at(offset))
		}
		for offset := range s.stride {
			hash := word(head[:], offset) * s.mix
			s.grams.add(hash)
			s.offsets[hash>>s.offsetShift] |= 1 << offset
		}
		s.heads.add(s.hashHead(head[:], 0))
	}
	return s
}

func lowBytes(n int) uint64 { return ^uint64(0) >> (64 - 8*n) }

func word(text []byte, at int) uint64 { return binary.LittleEndian.Uint64(text[at : at+8]) }

func (s *sieve) hashHead(text []byte, start int) uint64 {
	return word(text, start)&s.headMask[0]*mixA + word(text, start+8)&s.headMask[1]*mixB
}

// appendStarts appends each place before edge where a head may start. The text must go on for two heads after edge.
func (s *sieve) appendStarts(starts []int, text []byte, edge int) []int {
	if s.stride == 0 {
		return starts
	}
	end := edge + s.stride - 1
	for at := s.skip(text, s.stride-1, end); at < end; at = s.skip(text, at+s.stride, end) {
		hash := word(text, at) * s.mix
		for offsets := s.offsets[hash>>s.offsetShift]; offsets != 0; offsets &= offsets - 1 {
			start := at - bits.TrailingZeros16(offsets)
			if s.heads.has(s.hashHead(text, start)) {
				starts = append(starts, start)
			}
		}
	}
	return starts
}

// skip returns the first sample from at on whose gram may be known, or one at or past end.
// A function of its own keeps this loop, where most time goes, in registers.
//
//go:noinline
func (s *sieve) skip(text []byte, at, end int) int {
	grams, stride, mix := s.grams, s.stride, s.mix
	for at < end && !grams.has(word(text, at)*mix) {
		at += stride
	}
	return at
}
