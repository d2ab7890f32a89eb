// Package redact replaces known secret values in a stream of bytes with
// "[redacted NAME]". It never guesses by shape: what is not a known value, in
// one of the forms that programs print, passes unchanged.
package redact

import "strings"

const (
	minLength = 6 // of any value
	minNumber = 8 // of a value that is all digits
)

// trim drops what an editor puts around a value, and a program may drop too: a byte order mark and blanks.
func trim(value string) string { return strings.Trim(strings.TrimPrefix(value, "\ufeff"), " \t\r\n") }

// commonWords are stock values that ordinary logs are full of.
var commonWords = [...]string{
	"administrator", "anonymous", "changeit", "changeme", "clickhouse", "database", "default", "development",
	"disabled", "docker", "elastic", "enabled", "example", "grafana", "keycloak", "localhost", "mariadb",
	"master", "minioadmin", "mongodb", "oracle", "passwd", "password", "placeholder", "postgres", "postgresql",
	"private", "production", "public", "rabbitmq", "redacted", "required", "secret", "staging", "system",
	"testing", "ubuntu", "undefined", "unknown", "unused", "username", "wordpress",
}

// Maskable reports whether masking value would leave other output intact. Blanks
// around it aside, it must have 6 bytes (8 if it is a number), more than one
// kind of byte, and not be a stock word such as "postgres" or "password".
func Maskable(value string) bool {
	value = trim(value)
	switch {
	case len(value) < minLength, strings.Count(value, value[:1]) == len(value):
		return false
	case len(value) < minNumber && strings.Trim(value, "0123456789") == "":
		return false
	}
	for _, word := range &commonWords {
		if len(word) == len(value) && strings.EqualFold(word, value) {
			return false
		}
	}
	return true
}
