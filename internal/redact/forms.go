package redact

import (
	"encoding/base64"
	"math"
	"strings"
	"unicode/utf8"

	"entry/internal/policy"
)

const (
	// minLine is the length from which a line of a multi-line value is masked on its own.
	minLine = 16
	// A long value is found piece by piece, which bounds what a stream holds back.
	// The pieces overlap, so that one label stands for them all.
	pieceSize, pieceOverlap = 4096, 512
	// typedValue is more than a password or a token has.
	typedValue = 1024
	// endSize is how much of a token's end is masked on its own, for messages that leave out the middle.
	endSize = 20
	// alwaysHarmless is how many first bytes of any value may be shown so that a program does not stall.
	alwaysHarmless = 3
)

// These say how many random bytes give away a text that is cut short. The keys
// and keystores of one kind all start alike, so a file needs more than a token.
const (
	tokenGiveaway = 12
	lineGiveaway  = 40
	fileGiveaway  = 128
)

// respellings are the ways to quote a character that use no escape sequence.
var respellings = [...]struct{ character, spelling string }{
	{" ", "+"},     // a query string
	{`"`, `""`},    // CSV
	{"'", "''"},    // SQL and YAML
	{"'", `'\''`},  // set -x
	{"'", `'"'"'`}, // Python's shlex.quote
}

// parts returns the secrets inside a value, such as the password of a URL or of "user:password".
func parts(value string) []string {
	if !utf8.ValidString(value) {
		return nil
	}
	found := policy.Parts(value)
	if len(value) > typedValue {
		return found
	}
	value = trim(value)
	if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
		if text := string(decoded); count(text, isPrintable) == len(text) {
			value, found = trim(text), append(found, text)
		}
	}
	for line := range strings.Lines(value) {
		found = append(found, pairedParts(trim(line))...)
	}
	return found
}

// pairedParts returns the secret halves of "user:password", and the last field of a line of .pgpass.
func pairedParts(line string) (found []string) {
	user, password, paired := strings.Cut(line, ":")
	isURLOrYAML := strings.HasPrefix(password, "//") || strings.HasPrefix(password, " ")
	if !paired || isURLOrYAML || strings.ContainsAny(user, " \t\"{") {
		return nil
	}
	found = append(found, password)
	if randomness(user) >= tokenGiveaway { // as in "TOKEN:x-oauth-basic"
		found = append(found, user)
	}
	if last := strings.LastIndexByte(password, ':'); last >= 0 && Unmistakable(password[last+1:]) {
		found = append(found, password[last+1:])
	}
	return found
}

// former turns values into patterns.
type former struct {
	wholeOnly bool   // a value that is cut short is not to be found
	cautious  bool   // only what cannot occur by chance is to be found
	settings  string // the values that are known to occur, each between two NULs
	name      int32
	add       func(pattern)
}

// wants reports whether a text is to be masked.
func (f *former) wants(text string) bool {
	if f.cautious {
		return Unmistakable(text) && !f.isSetting(text)
	}
	return Maskable(text)
}

// isSetting reports whether a text is also an ordinary setting, such as the name of the database.
// A setting that holds a generated key is a copy of that key, and no reason to show it.
func (f *former) isSetting(text string) bool {
	switch random := randomness(text); {
	case random < 8:
		return strings.Contains(f.settings, text)
	case random < 24:
		return strings.Contains(f.settings, "\x00"+text+"\x00")
	}
	return false
}

// addValue adds each way in which a value can show. No pattern starts with a blank,
// so the end of a prompt or a line is not held back for that.
func (f *former) addValue(value string) {
	value = withoutQuotes(trim(value))
	if !f.wants(value) {
		return
	}
	isText, oneLine := utf8.ValidString(value), !strings.Contains(value, "\n")
	giveaway := fileGiveaway
	if isText && oneLine {
		giveaway = tokenGiveaway
	}
	for start := 0; start == 0 || start+pieceOverlap < len(value); start += pieceSize {
		piece := value[start:min(start+pieceSize+pieceOverlap, len(value))]
		if start > 0 {
			// It must not start in a run of zeros, which any binary output would match.
			piece = trim(strings.TrimLeft(trim(piece), "\x00"))
		}
		f.addText(piece, giveaway, encodings)
	}
	if isText && !oneLine {
		f.addLines(value)
	}
	if !isText || len(value) > typedValue {
		return
	}
	for _, r := range &respellings {
		if strings.Contains(value, r.character) {
			f.addText(strings.ReplaceAll(value, r.character, r.spelling), giveaway, 1)
		}
	}
	if len(value) >= 2*endSize && oneLine && !f.wholeOnly {
		end := value[len(value)-endSize:]
		if count(end, isToken) == endSize && randomness(end) >= tokenGiveaway && f.wants(end) {
			f.addText(end, fileGiveaway, 1)
		}
	}
}

// withoutQuotes drops the quotes that `docker run --env-file` leaves around a value. In output they may be its own.
func withoutQuotes(value string) string {
	if n := len(value); n >= minLength+2 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'') {
		if inner := trim(value[1 : n-1]); Maskable(inner) {
			return inner
		}
	}
	return value
}

// addLines adds the lines of a value, for programs that print each with a prefix or in quotes.
func (f *former) addLines(value string) {
	const openSSHHeader = "b3BlbnNzaC1rZXktdjE" // the first line is the same in every key of a type
	public, giveaway := false, lineGiveaway
	if f.cautious {
		giveaway = fileGiveaway
	}
	for line := range strings.Lines(value) {
		line = trim(line)
		if strings.HasPrefix(line, "-----") && strings.HasSuffix(line, "-----") {
			public = strings.Contains(line, "BEGIN CERTIFICATE") || strings.Contains(line, "BEGIN PUBLIC")
			continue
		}
		if f.cautious && (public || strings.HasPrefix(line, openSSHHeader) || randomness(line) < tokenGiveaway) {
			continue
		}
		if len(line) >= minLine && f.wants(line) {
			f.addText(line[:min(len(line), pieceSize)], giveaway, 1)
		}
	}
}

// addText adds a text in the first few encodings.
func (f *former) addText(text string, giveaway int, few encoding) {
	if !Maskable(text) {
		return
	}
	harmless, enough := f.measure(text, giveaway)
	for e := range few {
		p := pattern{text: text, name: f.name, encoding: e}
		p.enough, p.harmless = uint16(e.size(enough)), uint8(min(e.size(harmless), math.MaxUint8))
		if !p.isRedundant() {
			f.add(p)
		}
	}
}

// measure returns how many first bytes of a text give nothing away, and how many give it away.
func (f *former) measure(text string, giveaway int) (harmless, enough int) {
	harmless, enough = alwaysHarmless, len(text)
	if scheme := strings.Index(text, "://"); scheme > 0 && isOrdinaryWord(text[:scheme]) {
		harmless = scheme + len("://")
	}
	if giveaway == tokenGiveaway { // for a passphrase, which has no random part
		enough = max(len(text)*3/4, 24)
	}
	skipped, first, seen := f.sharedStart(text), 0, 0
	for i := range randomBytes(text[skipped:]) {
		if seen == 0 {
			first = skipped + i
		}
		seen++
		if seen == giveaway {
			harmless, enough = max(harmless, first), max(skipped+i+1, headSize)
			break
		}
	}
	if f.wholeOnly || f.cautious && seen < giveaway {
		enough = len(text)
	}
	return harmless, min(enough, len(text))
}

// sharedStart returns the length of what looks random in a JSON web token and is the same in others:
// the header, and for a cautious matcher the claims too.
func (f *former) sharedStart(text string) int {
	switch {
	case !strings.HasPrefix(text, "eyJ"):
		return 0
	case f.cautious:
		return strings.LastIndexByte(text, '.') + 1
	}
	return strings.IndexByte(text, '.') + 1
}
