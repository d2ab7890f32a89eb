package credfile

import (
	"bytes"
	"crypto/rand"
	"strings"
	"testing"
)

const (
	privateKey  = "-----BEGIN " + "PRIVATE KEY-----\n"
	certificate = "-----BEGIN CERTIFICATE-----\n"
)

func TestJudge(t *testing.T) {
	word := rand.Text()
	for _, c := range []struct {
		file, content string
		want          bool
	}{
		{"a.pem", certificate + privateKey, true},
		{"A.PEM", "\ufeff" + strings.ReplaceAll(privateKey, "\n", "\r\n"), true},
		{"a.pem", certificate, false},
		{"talk.key", "PK\x03\x04 slides", false},
		{"master.key", word + "\n", true},
		{"der.key", "\x30\x82\x04\xbe\x02\x01\x00\x30\x0d", true},
		{"ssh_host_rsa_key", privateKey, true},
		{"apt-key", "#!/bin/sh\ngrep '" + privateKey, false},
		{".npmrc", "//r.test/:_authToken = \"" + word + "\"\r\n", true},
		{".npmrc", "registry=https://u:" + word + "@r.test/", true},
		{".npmrc", "always-auth=true\n//r.test/:_authToken=${NPM_TOKEN}\n_auth=\n", false},
		{".yarnrc.yml", "npmAuthToken: " + word, true},
		{"service-account.json", `{"private_key": "` + privateKey, true},
		{"keybindings.json", "{}", false},
		{"r/.git/modules/m/config", "url = https://" + word + "@h/r", true},
		{".git/config", "[remote \"o\"]\n\turl = https://user@h/r\n\turl = ssh://git@h:22/r\n\turl = git@h:r\n", false},
		{"app/config", "password = " + word, false},
	} {
		if _, found := Judge(c.file, func() ([]byte, error) { return []byte(c.content), nil }); found != c.want {
			t.Errorf("%s with %q: %v", c.file, c.content, found)
		}
	}
}

func TestScrubGitConfig(t *testing.T) {
	const kept = "[core]\r\n\tbare = false\r\n"
	config := kept + "[url \"https://x:%@h/\"]\n\tinsteadOf = h:\n[http] extraHeader = A: \\\n%\n[github]\n\ttoken = %\n" +
		"[credential]\n\thelper = \"!f() { echo password=%; }; f\""
	config = strings.ReplaceAll(config, "%", rand.Text())
	if got := string(
		ScrubGitConfig([]byte(config)),
	); got != kept+"[url \"https://h/\"]\n\tinsteadOf = h:\n[http]\n[github]\n[credential]\n" {
		t.Errorf("got %q", got)
	}
}

func FuzzScrubGitConfig(f *testing.F) {
	f.Add("[a] token = b\\\nc\nurl = https://a:b@c@d/e\n")
	f.Add("_auth")
	f.Fuzz(func(t *testing.T, text string) {
		holdsRegistryToken([]byte(text))
		// Otherwise a toolchain would refuse its own copy.
		if once := ScrubGitConfig([]byte(text)); !bytes.Equal(ScrubGitConfig(once), once) {
			t.Errorf("%q is not clean", once)
		}
	})
}
