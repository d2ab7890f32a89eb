package detect

import (
	"bytes"
	"path"
	"strings"

	"entry/internal/policy"
	"entry/internal/policy/credpath"
	"entry/internal/policy/secret"
)

// scanBinary judges a file that is no text. It is a credential as a whole, or not at all.
func scanBinary(f file, content []byte) Result {
	rule := binaryRule(f, content)
	if rule == "" {
		return Result{content: secret.New(string(content))}
	}
	whole := Span{End: len(content), Line: 1, Name: f.base, Rule: rule, cutEnd: len(content)}
	return Result{Kind: Credential, Spans: []Span{whole}, content: secret.New(string(content))}
}

// binaryRule needs only the head of a file.
func binaryRule(f file, head []byte) string {
	base := strings.ToLower(f.base)
	switch {
	case f.proof > mustBeKnown, holdsAny(base, "trust", "cacert", "pubring"):
		return ""
	case isPrivateDER(head):
		return policy.PrivateKey.String()
	case f.proof == mustBeKnown:
		return ""
	}
	switch path.Ext(base) {
	case ".p12", ".pfx", ".jks", ".keystore", ".kdbx", ".keytab", ".keyring":
		return credpath.RuleStore
	case ".key", ".pem":
		// Keynote's slides have this extension too. A key is small, and no archive.
		if bytes.HasPrefix(head, []byte("PK")) || len(head) >= headSize {
			return ""
		}
	case ".png", ".jpg", ".gif", ".ico", ".webp", ".pdf", ".gz", ".zip", ".jar", ".class", ".pyc", ".so", ".o", ".a",
		".mo", ".gpg", ".beam", ".wasm":
		return ""
	}
	isProgram := bytes.HasPrefix(head, []byte("\x7fELF"))
	_, isKnownFile := credpath.MatchFile(f.path)
	if !isProgram && (f.isLogin || isKnownFile || f.format == dotenv || strings.Contains(f.path, "/private-keys")) {
		return "a binary file named as a credential"
	}
	return ""
}

// isPrivateDER accepts a sequence that starts with a version number and goes on as PKCS #1, #8 or #12 or
// an elliptic-curve key does. Certificates and public keys start with another sequence.
func isPrivateDER(head []byte) bool {
	if len(head) < 32 || head[0] != 0x30 {
		return false
	}
	body := head[2:]
	if head[1] == 0x81 || head[1] == 0x82 {
		body = body[head[1]-0x80:]
	}
	return startsWithAny(string(body[:4]), "\x02\x01\x00\x02", "\x02\x01\x00\x30", "\x02\x01\x01\x04", "\x02\x01\x03\x30")
}
