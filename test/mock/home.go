package mock

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"entry/test/rig"
)

// homeFiles holds thirty files of a developer's home folder, as their tools write them. A secret goes in each %s.
var homeFiles = map[string]string{
	".aws/credentials":    "[default]\naws_secret_access_key = %s\n",
	".aws/config":         "[default]\nregion = eu-north-1\naws_session_token = %s\n",
	".azure/tokens.json":  `[{"tokenType": "Bearer", "accessToken": "%s"}]`,
	".bashrc":             "alias ll='ls -l'\nexport SENTRY_AUTH_TOKEN=%s\n",
	".cargo/credentials":  "[registry]\ntoken = \"%s\"\n",
	".databrickscfg":      "[DEFAULT]\nhost = https://data.example.com\ntoken = %s\n",
	".docker/config.json": `{"auths": {"registry.example.com": {"identitytoken": "%s"}}}`,
	".env":                "MAIL_PASSWORD=%s\n",
	".gem/credentials":    "---\n:rubygems_api_key: %s\n",
	".git-credentials":    "https://dev:%s@git.example.com\n",
	".kaggle/kaggle.json": `{"username": "dev", "key": "%s"}`,
	".kube/config":        "apiVersion: v1\nusers:\n- name: dev\n  user:\n    token: %s\n",
	".m2/settings.xml":    "<settings><servers><server><password>%s</password></server></servers></settings>\n",
	".my.cnf":             "[client]\nuser=dev\npassword=%s\n",
	".netrc":              "machine files.example.com login dev password %s\n",
	".npmrc":              "fund=false\n//other.example.com/:_authToken=%s\n",
	".pgpass":             "db.example.com:5432:*:dev:%s\n",
	".pypirc":             "[pypi]\nusername = __token__\npassword = %s\n",
	".s3cfg":              "[default]\nsecret_key = %s\n",
	".terraformrc":        "credentials \"app.example.com\" {\n  token = \"%s\"\n}\n",
	".vault-token":        "%s",

	".cache/huggingface/token":      "%s\n",
	".config/composer/auth.json":    `{"http-basic": {"php.example.com": {"username": "dev", "password": "%s"}}}`,
	".config/gh/hosts.yml":          "github.com:\n    user: dev\n    oauth_token: %s\n    git_protocol: https\n",
	".config/rclone/rclone.conf":    "[store]\ntype = s3\nsecret_access_key = %s\n",
	".config/unheard-of/state.toml": "theme = \"dark\"\n[account]\napi_key = \"%s\"\n",
	".gradle/gradle.properties":     "org.gradle.daemon=true\nrepoPassword=%s\n",
	".local/share/tool/auth.json":   `{"provider": {"type": "oauth", "refresh_token": "%s"}}`,

	".config/gcloud/application_default_credentials.json": `{"type": "authorized_user", "client_secret": "%s"}`,
	".gitconfig": "[user]\n\temail = dev@example.com\n[url \"https://dev:%s@git.example.com/\"]\n\tinsteadOf = corp:\n",
}

// FillHome writes a developer's thirty files with secrets into home, and returns their names.
func FillHome(t testing.TB, home string, secretFor func(file string) string) []string {
	t.Helper()
	for file, text := range homeFiles {
		rig.Write(t, home+"/"+file, fmt.Sprintf(text, secretFor("~/"+file)), 0o600)
	}
	return slices.Sorted(maps.Keys(homeFiles))
}
