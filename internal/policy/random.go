package policy

import "strings"

// randomBytes counts the bytes of s that are in runs which no person would have typed as words.
func randomBytes(s string) (count int) {
	for i := 0; i < len(s); i++ {
		if isUUID(s[i:min(len(s), i+uuidLength)]) {
			count, i = count+uuidLength, i+uuidLength
			continue
		}
		run := s[i : i+span(s[i:], alnum, "")]
		if isRandomRun(run) {
			count += len(run)
		}
		i += len(run)
	}
	return count
}

const uuidLength = 36

func isUUID(s string) bool {
	return len(s) == uuidLength && s[8] == '-' && s[13] == '-' && s[18] == '-' && s[23] == '-' && only(s, digit, "abcdefABCDEF-")
}

// startsPiece is 1 where the kind of byte changes, except from a capital to the rest of its word.
var startsPiece = [alnum + 1][alnum + 1]uint8{
	0:     {lower: 1, upper: 1, digit: 1},
	lower: {upper: 1, digit: 1},
	upper: {digit: 1},
	digit: {lower: 1, upper: 1},
}

const vowelBits = 1<<('a'%32) | 1<<('e'%32) | 1<<('i'%32) | 1<<('o'%32) | 1<<('u'%32)

// isRandomRun cuts letters and digits into pieces where the kind of byte
// changes. Words make long pieces with vowels in them; random text does not.
func isRandomRun(run string) bool {
	if len(run) < 7 {
		return false
	}
	pieces, numbers, vowels, previous := 0, 0, 0, class(0)
	for i := range len(run) {
		c := classOf(run[i])
		// No branches: on random text the processor would guess each one wrong.
		starts := int(startsPiece[previous&alnum][c&alnum])
		pieces += starts
		numbers += starts & int(c/digit)
		vowels += vowelBits >> (run[i] % 32) & 1 &^ int(c/digit)
		previous = c
	}
	switch {
	case pieces == 1 && numbers == 1:
		return len(run) >= 24
	case pieces >= 4 && len(run) <= 3*pieces:
		return true
	case numbers > 0 && len(run) >= 12 && isHex(run):
		return true
	}
	return len(run) >= 16 && (numbers >= 3 || numbers == 2 && pieces >= 4 && 3*vowels < len(run) || 4*vowels < len(run))
}

// sample is how much of a value shows whether it is random.
const sample = 96

// isOpaque accepts a value that is mostly random text, with no blank in it.
func isOpaque(v string) bool {
	v = v[:min(len(v), sample)]
	random := randomBytes(v)
	return random >= 7 && 3*random >= len(v) && !strings.Contains(v, " ")
}

// isGenerated is the highest bar, for values whose name says nothing: a long
// run in both cases. Hex and UUIDs fall short, being ids as often as not.
func isGenerated(v string) bool {
	padded := len(v) >= 24 && len(v)%4 == 0 && v[len(v)-1] == '=' && only(v[:len(v)-2], alnum, "+/")
	if !padded && (len(v) < 22 || v[0] == '/' || !only(v, alnum|joiner, "+/=") || len(v) < 32 && !only(v, alnum, "")) {
		return false
	}
	v = v[:min(len(v), sample)]
	uppers, lowers := 0, 0
	for i := range len(v) {
		switch classOf(v[i]) {
		case upper:
			uppers++
		case lower:
			lowers++
		}
	}
	return 5*min(uppers, lowers) >= len(v) && (padded || 4*randomBytes(v) >= 3*len(v))
}

// isPasswordLike accepts what people or generators choose as a password, and few settings look like.
func isPasswordLike(v string) bool {
	if randomBytes(v[:min(len(v), sample)]) >= 7 {
		return true
	}
	if len(v) < 8 || strings.Contains(v, " ") {
		return false
	}
	number := spanBack(v, digit, "")
	word := spanBack(v[:len(v)-number], letter, "")
	return strings.ContainsAny(v, "!@#$%&*^") || number >= 2 && word >= 5 || strings.Count(v, "-") >= 3 && only(v, lower, "-")
}
