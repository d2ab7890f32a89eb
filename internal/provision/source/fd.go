package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

// FD reads one line of JSON, an object of name to value, and closes the
// descriptor. It does not wait for the writer to close its end.
func FD(fd int) ([]Secret, error) {
	line, err := readAll(fd, 0, Limit, true)
	release(fd)
	var secrets []Secret
	if err == nil {
		secrets, err = parseJSON(line)
	}
	if err != nil {
		return nil, fmt.Errorf("secrets descriptor %d: %w", fd, err)
	}
	return secrets, nil
}

// release closes fd. A standard stream becomes /dev/null instead, or the next
// file to be opened would take its number and reach every child.
func release(fd int) {
	if fd <= unix.Stderr {
		if null, err := unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0); err == nil {
			_ = unix.Dup3(null, fd, 0)
			fd = null
		}
	}
	_ = unix.Close(fd)
}

// parseJSON passes on none of encoding/json's errors, which quote the input.
func parseJSON(line string) ([]Secret, error) {
	line = strings.TrimSpace(strings.TrimPrefix(line, byteOrderMark))
	switch {
	case line == "":
		return nil, errors.New("it holds nothing; write one line of JSON to it")
	case !utf8.ValidString(line):
		return nil, errors.New("the line is not UTF-8")
	case line[0] != '{' || !json.Valid([]byte(line)):
		return nil, errors.New(`expected a JSON object on one line, such as {"NAME":"value"}`)
	}
	// The syntax is valid, so no call of the decoder below can fail.
	decoder := json.NewDecoder(strings.NewReader(line))
	_, _ = decoder.Token()
	var all set
	for member := 1; decoder.More(); member++ {
		key, _ := decoder.Token()
		name, _ := key.(string)
		if !isName(name) {
			return nil, fmt.Errorf("name %d may hold only letters, digits, _, . and -", member)
		}
		var raw json.RawMessage
		_ = decoder.Decode(&raw)
		var value string
		if raw[0] != '"' || json.Unmarshal(raw, &value) != nil {
			return nil, fmt.Errorf("the value of %s is not a string; put it in quotes", name)
		}
		// encoding/json replaces half a surrogate pair without an error.
		const replacement = string(utf8.RuneError)
		if typed := strings.ToLower(string(raw)); strings.Count(value, replacement) > strings.Count(typed, replacement)+strings.Count(typed, `\ufffd`) {
			return nil, fmt.Errorf(`the value of %s has a \u escape that is no character`, name)
		}
		if err := all.put(name, value); err != nil {
			return nil, err
		}
	}
	return all.secrets, nil
}
