package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// isJSON tells a JSON document from dotenv, in which no line starts with a bracket.
func isJSON(text string) bool {
	text = strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

// parseJSON reads an object of names to values. It passes on none of encoding/json's errors, which quote the input.
func parseJSON(text string) ([]Secret, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
	switch {
	case text == "":
		return nil, errors.New("it holds nothing; write a JSON object to it")
	case !utf8.ValidString(text):
		return nil, errors.New("the JSON is not UTF-8")
	case text[0] != '{' || !json.Valid([]byte(text)):
		return nil, errors.New(`expected one whole JSON object, such as {"NAME": "value"}`)
	}
	// The syntax is valid, so no call of the decoder below can fail.
	decoder := json.NewDecoder(strings.NewReader(text))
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
		value, err := jsonText(raw)
		if err != nil {
			return nil, fmt.Errorf("the value of %s %w", name, err)
		}
		if err := all.put(name, value); err != nil {
			return nil, err
		}
	}
	return all.secrets, nil
}

// jsonText returns a valid JSON value as text. A number stays as it was written, with all its digits.
func jsonText(raw json.RawMessage) (text string, err error) {
	switch raw[0] {
	case '{', '[':
		return "", errors.New("is nested; print only the object that holds the secrets, or put that value in quotes")
	case 'n':
		return "", errors.New("is null; give it a value, or leave it out")
	case '"':
		_ = json.Unmarshal(raw, &text)
	default:
		return string(raw), nil
	}
	// encoding/json replaces half a surrogate pair without an error.
	const replacement = string(utf8.RuneError)
	typed := strings.ToLower(string(raw))
	if strings.Count(text, replacement) > strings.Count(typed, replacement)+strings.Count(typed, `\ufffd`) {
		return "", errors.New(`has a \u escape that is no character`)
	}
	return text, nil
}
