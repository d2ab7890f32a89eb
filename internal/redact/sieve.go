package redact

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unsafe"
)

const (
	maxStride = 16
	keySize   = 16
	// reach is the most that a sieve reads from the start of a possible match.
	reach = maxStride + 8
	// Odd multipliers whose bits look random: the golden ratio, and one of SplitMix64's.
	mixA, mixB = 0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9
)

// sieve finds patterns while it looks at only a fraction of the text.
//
// It samples a gram, a few bytes, once in each stride. It knows the grams at
// the first stride offsets of every pattern, so one sample falls on a known
// gram wherever a pattern lies. Three ever dearer steps then weed out chance:
// a bit for each gram, the offsets at which the gram occurs, and a table of the
// patterns' first bytes. No step walks a list, so secrets that share a prefix
// cost no more than a binary search.
type sieve struct {
	stride int
	mix    uint64 // hashes the gram in the low bytes of a word, and shifts the rest out

	grams   []uint64 // one bit for each hash
	offsets []uint16 // for each hash, a bit for each offset
	groups  []group  // open addressing

	gramShift, offsetShift, groupShift uint8
	keyMask                            key
}

// key is the first bytes of a pattern.
type key struct{ a, b uint64 }

// group is the range of the patterns that start with a key.
type group struct {
	key    key
	lo, hi int32
}

// newSieve prepares to find those of the sorted patterns that have from least to most bytes.
func newSieve(all []pattern, least, most int) sieve {
	texts := func(yield func(int, string) bool) {
		for i, p := range all {
			if least <= len(p.text) && len(p.text) <= most && !yield(i, p.text) {
				return
			}
		}
	}
	count, shortest := 0, most
	for _, text := range texts {
		count, shortest = count+1, min(shortest, len(text))
	}
	if count == 0 {
		return sieve{}
	}
	gram := min(max(shortest/4+2, 4), 8)
	s := sieve{stride: min(shortest-gram+1, maxStride), mix: mixA << (64 - 8*gram)}
	keyLen := min(shortest, keySize)
	s.keyMask = key{^uint64(0) >> (64 - 8*min(keyLen, 8)), ^uint64(0) >> (64 - 8*max(keyLen-8, 0))}

	order := bits.Len(uint(count * s.stride))
	s.grams, s.gramShift = table[uint64](min(max(order-1, 10), 20))
	s.gramShift -= 6
	s.offsets, s.offsetShift = table[uint16](min(order, 23))
	keys, last := 0, ""
	for _, text := range texts {
		if text[:keyLen] != last {
			keys, last = keys+1, text[:keyLen]
		}
	}
	s.groups, s.groupShift = table[group](bits.Len(uint(keys)) + 1)

	var buffer [reach]byte
	for i, text := range texts {
		copy(buffer[:], text) // what is left of an earlier text is masked or shifted out
		head := string(buffer[:])
		for offset := range s.stride {
			hash := word(head, offset) * s.mix
			s.grams[hash>>s.gramShift/64] |= 1 << (hash >> s.gramShift % 64)
			s.offsets[hash>>s.offsetShift] |= 1 << offset
		}
		if k, g := s.group(head, 0); g.hi == 0 {
			lo, hi := i, i+1
			for lo > 0 && strings.HasPrefix(all[lo-1].text, text[:keyLen]) {
				lo--
			}
			for hi < len(all) && strings.HasPrefix(all[hi].text, text[:keyLen]) {
				hi++
			}
			*g = group{k, int32(lo), int32(hi)}
		}
	}
	return s
}

// table returns 2^order slots, and the shift that turns a hash into an index.
func table[T uint64 | uint16 | group](order int) ([]T, uint8) {
	return make([]T, 1<<order), uint8(64 - order)
}

// word reads 8 bytes. The caller has made sure that they are there.
func word(text string, at int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(text)), at))[:])
}

// group returns the key at start, and its slot, which is empty if no pattern has that key.
func (s *sieve) group(text string, start int) (key, *group) {
	k := key{word(text, start) & s.keyMask.a, word(text, start+8) & s.keyMask.b}
	for i := int((k.a*mixA + k.b*mixB) >> (s.groupShift & 63)); ; i = (i + 1) & (len(s.groups) - 1) {
		if g := &s.groups[i]; g.hi == 0 || g.key == k {
			return k, g
		}
	}
}

// next returns the first hit that starts at or after from, and before the last reach bytes.
func (s *sieve) next(m *Matcher, text string, from int) hit {
	if s.stride == 0 {
		return hit{}
	}
	edge := len(text) - reach
	end := edge + s.stride - 1
	for at := from + s.stride - 1; ; at += s.stride {
		at = s.skip(text, at, end)
		if at >= end {
			return hit{}
		}
		for offsets := s.offsets[word(text, at)*s.mix>>(s.offsetShift&63)]; offsets != 0; {
			offset := bits.Len16(offsets) - 1
			offsets &^= 1 << offset
			start := at - offset
			if start >= edge {
				return hit{}
			}
			if _, g := s.group(text, start); g.hi != 0 {
				if h := m.at(text, start, g.lo, g.hi); h.found() {
					return h
				}
			}
		}
	}
}

// skip returns the first sample from at on whose gram may be known, or one at or past end.
// Nearly all the time goes here; a function of its own keeps the loop in registers.
//
//go:noinline
func (s *sieve) skip(text string, at, end int) int {
	grams, stride, mix, shift := unsafe.Pointer(unsafe.SliceData(s.grams)), s.stride, s.mix, s.gramShift&63
	known := func(at int) bool {
		hash := word(text, at) * mix >> shift
		return *(*uint64)(unsafe.Add(grams, hash/64*8))&(1<<(hash%64)) != 0
	}
	for last := end - 3*stride; at < last; at += stride {
		if known(at) {
			return at
		}
		at += stride
		if known(at) {
			return at
		}
		at += stride
		if known(at) {
			return at
		}
		at += stride
		if known(at) {
			return at
		}
	}
	for at < end && !known(at) {
		at += stride
	}
	return at
}
