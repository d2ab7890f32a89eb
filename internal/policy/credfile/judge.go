// Package credfile finds credential files. Where credpath's verdict on a name
// leaves doubt, as for a *.pem that may be a certificate, it reads the file.
package credfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"entry/internal/policy/credpath"
)

// Rules that a file's content decides.
const (
	RuleGitConfig = "git config with a token"
	ruleToken     = "registry token"
	ruleCloudKey  = "cloud key file"
)

// MaxContent is how much of a file is read to judge it.
const MaxContent = 1 << 20

// Content returns the start of a file. It is called only for a doubtful name.
type Content func() ([]byte, error)

// Head is the Content of an open file.
func Head(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, MaxContent)) }

// OnDisk is the Content of a regular file.
func OnDisk(file string) Content {
	return func() ([]byte, error) {
		f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return Head(f)
	}
}

// Judge reports whether the regular file at a slash-separated path is a
// credential. A doubtful file that cannot be read counts as one.
func Judge(file string, content Content) (rule string, found bool) {
	rule, found = credpath.Match(file)
	if found && rule != credpath.RuleKey {
		return rule, true
	}
	rule, holds := doubt(file)
	if holds == nil {
		return "", false
	}
	data, err := content()
	if errors.Is(err, fs.ErrNotExist) || err == nil && !holds(data) {
		return "", false
	}
	return rule, true
}

// doubt returns the test for a file whose name only suggests a credential.
func doubt(file string) (rule string, holds func([]byte) bool) {
	base := strings.ToLower(path.Base(file))
	switch {
	case isGitConfig(file):
		return RuleGitConfig, func(data []byte) bool { return !bytes.Equal(ScrubGitConfig(data), data) }
	case isRegistryConfig(base):
		return ruleToken, holdsRegistryToken
	case credpath.IsTemplate(base):
		return "", nil
	case mayBeCloudKey(base):
		return ruleCloudKey, func(data []byte) bool {
			return bytes.Contains(data, []byte(`"private_key"`)) && bytes.Contains(data, []byte("PRIVATE KEY-----")) ||
				bytes.Contains(data, []byte(`"authorized_user"`)) && bytes.Contains(data, []byte(`"refresh_token"`))
		}
	case strings.HasSuffix(base, ".key"):
		return credpath.RuleKey, func(data []byte) bool { return HoldsPrivateKey(data) || isRawKey(data) }
	case mayBeKey(base):
		return credpath.RuleKey, HoldsPrivateKey
	}
	return "", nil
}

func isRegistryConfig(base string) bool {
	return base == ".npmrc" || base == "npmrc" || base == ".yarnrc.yml"
}

func mayBeCloudKey(base string) bool {
	name, ok := strings.CutSuffix(base, ".json")
	return ok && (name == "sa" || slices.ContainsFunc([]string{"key", "cred", "account", "adminsdk", "secret"},
		func(word string) bool { return strings.Contains(name, word) }))
}

func mayBeKey(base string) bool {
	switch path.Ext(base) {
	case ".pem", ".key", ".p8", ".pk8", ".asc", ".priv":
		return true
	case "":
		return slices.ContainsFunc([]string{"key", "rsa", "dsa", "ed25519", "identity", "deploy"},
			func(word string) bool { return strings.Contains(base, word) })
	}
	return false
}

// HoldsPrivateKey reports whether a line of data opens an armoured private key.
func HoldsPrivateKey(data []byte) bool {
	for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		line = bytes.TrimSpace(line)
		if bytes.HasPrefix(line, []byte("-----BEGIN ")) && bytes.Contains(line, []byte("PRIVATE KEY")) {
			return true
		}
	}
	return false
}

// isRawKey accepts the unarmoured forms of a *.key: DER that starts with a
// version number, and one long word, as in Rails' master.key.
func isRawKey(data []byte) bool {
	if len(data) > 8 && data[0] == 0x30 && bytes.Contains(data[2:6], []byte{0x02, 0x01}) {
		return true
	}
	word := bytes.TrimSpace(data)
	return len(word) >= 16 && !bytes.ContainsFunc(word, func(r rune) bool { return r <= ' ' || r > '~' })
}

// holdsRegistryToken looks for a literal login in npm's or Yarn's settings. ${NAME} is none.
func holdsRegistryToken(data []byte) bool {
	for line := range strings.Lines(strings.ToLower(string(data))) {
		for _, key := range []string{"_authtoken", "_auth", "_password", "npmauthtoken", "npmauthident"} {
			_, rest, _ := strings.Cut(line, key)
			rest = strings.TrimLeft(rest, " \t\"")
			if value := strings.Trim(rest, "=: \t\r\n\"'"); value != "" && (rest[0] == '=' || rest[0] == ':') && value[0] != '$' {
				return true
			}
		}
		if scrubURLs(line) != line {
			return true
		}
	}
	return false
}
