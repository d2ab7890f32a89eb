package config

import (
	"errors"
	"time"
)

// Fetcher is a command that prints secrets, such as a secret manager's own client.
type Fetcher struct {
	Command []Located
	Grant   []Grant       // with none, it gets all of the container's variables
	Name    string        // if set, the whole output is the value of this one secret
	Refresh time.Duration // 0 for never
	Timeout time.Duration
}

const (
	fetcherKey     = "secrets_command"
	fetcherTimeout = 30 * time.Second
)

// parseFetcher reads a command line, which is all that the flag can say.
func parseFetcher(v Located) (Fetcher, error) {
	words, err := parseWords(v)
	if err == nil && len(words) == 0 {
		err = errors.New("the command is empty")
	}
	return Fetcher{Command: words, Timeout: fetcherTimeout}, err
}

// readFetchers reads the file's list, in which each item is a command line or a mapping.
func readFetchers(s *Settings, n *node) error {
	var fetchers []Fetcher
	for _, item := range n.list() {
		fetcher := Fetcher{Timeout: fetcherTimeout}
		var err error
		switch item.kind {
		case mapping:
			err = readKeys(item, &fetcher, fetcherKeys[:], nil, false)
		case scalar:
			err = read(item, &fetcher, parseFetcher)
		}
		if err != nil {
			return err
		}
		if len(fetcher.Command) == 0 {
			return item.at.Errorf("each item of %s needs a command", fetcherKey)
		}
		fetchers = append(fetchers, fetcher)
	}
	if len(s.Fetchers) == 0 { // a flag or a variable beats the file
		s.Fetchers = fetchers
	}
	return nil
}

var fetcherKeys = [...]key[Fetcher]{
	{"command", listSchema, "a list, or a string that is split into words with no shell",
		func(f *Fetcher, n *node) error { return readCommand(n, &f.Command) }},
	{"grant", listSchema, "the secrets that it gets (default: all of the container's variables)", readFetcherGrants},
	{"name", textSchema, "the secret whose value is the whole output (default: the output is JSON or dotenv)",
		func(f *Fetcher, n *node) error { return read(n, &f.Name, parseName) }},
	{"refresh", textSchema, "the time between fetches (default: fetch once)",
		func(f *Fetcher, n *node) error { return read(n, &f.Refresh, parsePeriod) }},
	{"timeout", textSchema, "how long one fetch may take (default 30s)",
		func(f *Fetcher, n *node) error { return read(n, &f.Timeout, parsePeriod) }},
}

func readFetcherGrants(f *Fetcher, n *node) error {
	var items []Located
	if err := readList(n, &items, located); err != nil {
		return err
	}
	f.Grant = []Grant{} // an empty list grants nothing, which is not the default
	for _, item := range items {
		for _, word := range splitNames(item.Text) {
			grant, err := grantBy(Located{word, item.At}, ByEnv, ByFD, ByFile)
			if err != nil {
				return item.At.Errorf("%w", err)
			}
			f.Grant = append(f.Grant, grant)
		}
	}
	return nil
}

// readCommand reads a list of words, or a string that is split into them.
func readCommand(n *node, words *[]Located) error {
	if n.kind == scalar {
		return read(n, words, parseWords)
	}
	return readList(n, words, located)
}
